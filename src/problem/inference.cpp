#include "problem/inference.h"

#include "problem/placement.h"
#include "problem/slots.h"

namespace stiletto {
namespace {

// Column-major if that gives the view a contiguous axis that row-major would not. Only speed depends on the choice.
Layout layout_of(const TensorView& view) {
  if (view.shape.rank() < 2 || view.strides.rank() < 2) return Layout::row_major;
  const bool along_rows = view.shape[-1] > 1 && view.strides[-1] == 1;
  const bool along_columns = view.shape[-2] > 1 ? view.strides[-2] == 1 : view.shape[-1] > 1;
  return along_columns && !along_rows ? Layout::column_major : Layout::row_major;
}

Operand operand_of(const OperandView& view) {
  Operand operand{view.data.type, layout_of(view.data)};
  if (view.scales) operand.scales = BlockScales{view.block, layout_of(*view.scales), view.scales->type};
  if (view.zero_points) operand.zero_point_type = view.zero_points->type;
  operand.has_tensor_scale = view.tensor_scale.has_value();
  return operand;
}

EpilogueInput input_of(const std::string& name, const TensorView& view) {
  check_rank(label_of_input(name), view, 0);
  const auto [entries, rows, columns] = extents_of(view);
  if (rows != 1 && columns != 1) return {name, view.type, InputShape::full, layout_of(view)};
  if (rows != 1) return {name, view.type, InputShape::per_row};
  return {name, view.type, columns != 1 ? InputShape::per_column : InputShape::scalar};
}

}  // namespace

GemmProblem infer_problem(const GemmArguments& arguments) {
  check_rank("a", arguments.a.data, 2);
  check_rank("b", arguments.b.data, 2);
  check_rank("d", arguments.d, 2);
  GemmProblem problem{.m = arguments.a.data.shape[-2],
                      .n = arguments.b.data.shape[-1],
                      .k = arguments.a.data.shape[-1],
                      .batch_count = extents_of(arguments.d)[0],
                      .a = operand_of(arguments.a),
                      .b = operand_of(arguments.b),
                      .d = operand_of(arguments.d)};
  if (arguments.c && arguments.beta != 0) problem.c = operand_of(*arguments.c);
  for (const auto& [name, input] : arguments.inputs) {
    const auto* view = std::get_if<TensorView>(&input);
    problem.inputs.push_back(view != nullptr ? input_of(name, *view) : EpilogueInput{name});
  }
  return problem;
}

}  // namespace stiletto
