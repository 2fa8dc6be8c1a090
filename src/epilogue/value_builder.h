#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "epilogue/builder.h"
#include "epilogue/diagnostic.h"
#include "epilogue/value.h"

namespace stiletto::epilogue {

// What of a problem narrows the language.
struct Confines {
  bool has_groups_of_rows = false;
  bool writes_triangle = false;
};

// The rules for shapes. It makes nodes whose operands fit, and blames one place in the text for those that do not.
class ValueBuilder {
 public:
  ValueBuilder(GraphBuilder& graph, Source source, std::string_view place, Confines confines)
      : graph_(&graph), source_(source), place_(place), confines_(confines) {}

  GraphBuilder& graph() const { return *graph_; }
  Shape shape(const Value& value) const { return graph_->shape(value.node); }
  std::int64_t width(const Value& value) const { return shape(value).columns; }
  std::optional<double> number(const Value& value) const;

  Value constant(double number) const { return {graph_->constant(number)}; }
  // The same, for a number that the text gives, and that the graph's precision must hold.
  Value literal(double number) const;
  Value complex(const Value& real, const Value& imaginary) const;
  Value imaginary_part(const Value& value) const;
  Value index(Axis axis, std::int64_t count) const;
  Value apply(Primitive primitive, Values operands) const;
  Value reduce(Reduction reduction, const Value& value, Block block, bool keeps_axes) const;
  Value spread(const Value& value, Block block, Shape target) const;
  // Makes an axis that only broadcasts as long as `target` has it.
  Value stretch(const Value& value, Shape target) const;
  Value take(const Value& value, std::int64_t first, std::int64_t run, std::int64_t stride, std::int64_t count) const;
  Value cut(const Value& value, std::int64_t first, std::int64_t count) const;
  // Runs of `run` columns from two values of one width in turn; by default all of one, then all of the other.
  Value interleave(const Value& first, const Value& second, std::optional<std::int64_t> run) const;
  Value concatenate(const Value& first, const Value& second) const;

  void check_real(const Value& value) const;

 private:
  template <class MakeNode>
  Value each_part(const Value& value, MakeNode make_node) const;
  void check_elementwise() const;
  void check_block(Block block) const;
  // Spreads the results of blocks where they meet what the blocks were cut from, and checks that the lengths
  // broadcast. Returns all that is known of a result but its node.
  Value align(Values& values, std::span<const Axis> axes) const;
  bool needs_spreading(const Value& value, const Values& others, Axis axis) const;
  Value join(Value result, const Values& parts, std::array<std::int64_t, 2> runs) const;

  GraphBuilder* graph_;
  Source source_;
  std::string_view place_;
  Confines confines_;
};

}  // namespace stiletto::epilogue
