#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string_view>

#include "epilogue/builder.h"
#include "epilogue/functions.h"
#include "epilogue/syntax.h"
#include "epilogue/value_builder.h"

namespace stiletto::epilogue {

// What the free names of a text refer to.
struct Environment {
  Shape shape;  // M x N.
  bool has_product = false;
  std::span<const EpilogueInput> inputs = {};  // With their rows and columns, in the builder's order.
  bool has_complex_product = false;
  Confines confines = {};
};

// Gives syntax its meaning, as nodes of a graph. One translator is one scope: the user's text, or a function's body.
class Translator {
 public:
  Translator(GraphBuilder& builder, Source source, Environment environment)
      : builder_(builder), source_(source), environment_(environment) {}

  void assign(const Assignment& assignment);
  // A tuple within a tuple gives its elements, so that `return quantize(x, e4m3), y` has three.
  Values values_of(const Expression& expression);
  // The same, where they are to be computed with.
  Values ordinary_values_of(const Expression& expression);
  Value value_of(const Expression& expression);
  std::int64_t whole_number(const Expression& expression) {
    return whole_number(value_of(expression), expression.start);
  }
  std::int64_t whole_number(const Value& value, std::string_view place) const;

  // Whether this is a name that the text has not assigned to, and that the language does not define.
  bool is_free_name(const Expression& expression) const;
  std::optional<int> input_named(const Expression& expression) const;
  const EpilogueInput& input(int position) const { return environment_.inputs[position]; }

  // Throws if the graph has outgrown its limit.
  void check_size(std::string_view place) const;

  const Source& source() const { return source_; }
  Shape shape() const { return environment_.shape; }
  bool has_complex_product() const { return environment_.has_complex_product; }
  Confines confines() const { return environment_.confines; }
  ValueBuilder builder_at(std::string_view place) const { return {builder_, source_, place, environment_.confines}; }

 private:
  Values translate(const Expression& expression);
  Values look_up(const Expression& expression);
  // What a node that reads the accumulator or an input stands for.
  Value from_memory(NodeId node, bool holds_pairs, AxisOrigin rows, AxisOrigin columns);
  Value load(int position, std::string_view place);
  Values tuple(const Expression& expression);
  Value binary(std::string_view symbol, const Value& left, const Value& right);
  Value arithmetic(const Expression& run);
  Value comparison(const Expression& run);
  Value power(const Expression& expression);
  Values call(const Expression& expression);
  Value expand(const Expression& call, const Function& function, const Values& arguments);

  // subscripts.cpp
  Value subscript(const Expression& expression);
  Value table_rows(const Expression& table, const Expression& index);
  Value element(const Expression& tuple, const Expression& position);
  Value with_axis(Value value, Axis axis, const Expression& item);
  Value without_axis(Value value, Axis axis, const Expression& item);
  Value columns(const Value& value, const Expression& slice);

  GraphBuilder& builder_;
  Source source_;
  Environment environment_;
  std::map<std::string_view, Values> variables_;
};

// Whether the language itself gives this name a meaning.
bool is_built_in(std::string_view name);

}  // namespace stiletto::epilogue
