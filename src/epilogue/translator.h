#pragma once

#include <map>
#include <span>
#include <string_view>
#include <vector>

#include "epilogue/builder.h"
#include "epilogue/functions.h"
#include "epilogue/syntax.h"

namespace stiletto::epilogue {

// Gives syntax its meaning, as nodes of a graph. One translator is one scope: the user's text, or a function's body.
class Translator {
 public:
  // The scope of `text`. The builder must have declared exactly `inputs`.
  Translator(GraphBuilder& builder, std::string_view text, std::span<const EpilogueInput> inputs)
      : builder_(builder), text_(text), inputs_(inputs) {}

  void assign(const Assignment& assignment);
  NodeId value_of(const Expression& expression);

 private:
  NodeId look_up(std::string_view name);
  NodeId binary(std::string_view symbol, NodeId left, NodeId right);
  NodeId arithmetic(const Expression& run);
  NodeId comparison(const Expression& run);
  NodeId power(const Expression& expression);
  NodeId call(const Expression& expression);
  std::vector<NodeId> arguments_of(const Expression& call, const Function& function);
  NodeId expand(const Function& function, const Program& body, const std::vector<NodeId>& arguments);

  GraphBuilder& builder_;
  std::string_view text_;
  std::span<const EpilogueInput> inputs_;
  std::map<std::string_view, NodeId> variables_;
};

}  // namespace stiletto::epilogue
