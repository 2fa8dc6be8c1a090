#include "problem/inference.h"

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "epilogue/usage.h"
#include "problem/axes.h"
#include "problem/caller.h"
#include "problem/convolution.h"
#include "problem/images.h"
#include "problem/slots.h"
#include "runtime/fail.h"
#include "tensor/views.h"

namespace stiletto {
namespace {

Operand operand_of(const TensorView& view, const Pieces& pieces = {}) {
  return {.type = view.type,
          .layout = layout_of(view),
          .is_planar = is_planar(pieces),
          .has_pointers = has_pointers(pieces)};
}

Operand operand_of(const OperandView& view) {
  Operand operand = operand_of(view.data, view.pieces);
  operand.form = view.form;
  operand.is_sparse = view.positions.has_value();
  operand.is_reordered = view.order.has_value();
  if (view.scales) operand.scales = BlockScales{view.block, layout_of(*view.scales), view.scales->type};
  if (view.zero_points) operand.zero_point_type = view.zero_points->type;
  operand.has_tensor_scale = view.tensor_scale.has_value();
  return operand;
}

struct NamedTensor {
  const std::string& name;
  const TensorView& view;
  bool is_table, is_index;
  std::optional<Axes> of_image = {};  // If it has the rank of a convolution's D.

  Axes axes() const {
    if (of_image) return *of_image;
    const bool runs_down = view.shape.rank() == 1 ? is_table || is_index : is_index && view.shape[-1] != 1;
    return axes_of(view, runs_down ? Without::columns : Without::none);
  }

  EpilogueInput declared(std::int64_t n) const {
    const auto [entries, rows, columns] = axes().extents;
    const std::int64_t other_width = columns == n ? 0 : columns;
    if (is_table) return {name, view.type, InputShape::table, layout_of(view), rows, other_width};
    if (columns == 1) return {name, view.type, rows != 1 || is_index ? InputShape::per_row : InputShape::scalar};
    if (rows == 1) return {name, view.type, InputShape::per_column, Layout::row_major, 0, other_width};
    return {name, view.type, InputShape::full, of_image ? Layout::row_major : layout_of(view), 0, other_width};
  }
};

bool is_image(const TensorView& view, const Passed& arguments) {
  return view.shape.rank() >= 3 && view.shape.rank() == arguments.a.data.shape.rank();
}

std::vector<NamedTensor> tensors_of(const Passed& arguments, const epilogue::Usage& usage, const GemmProblem& sized) {
  std::vector<NamedTensor> tensors;
  for (const auto& [name, input] : arguments.inputs) {
    const auto* view = std::get_if<TensorView>(&input);
    if (view == nullptr) continue;
    if (sized.convolution && is_image(*view, arguments)) {
      const bool pixel_rows = has_pixel_rows(sized.convolution->kind);
      auto [rows, columns] = matrix_shape(view->shape, pixel_rows);
      if (!pixel_rows && columns != 1) columns = sized.n;  // Some of its axes may be broadcast.
      tensors.push_back({name, *view, false, usage.indices.contains(name), Axes{{1, rows, columns}}});
      continue;
    }
    check_rank(label_of_input(name), *view, 0);
    tensors.push_back(
        {name, *view, usage.tables.contains(name), usage.indices.contains(name) && view->shape.rank() > 0});
  }
  return tensors;
}

std::int64_t length_of(const char* name, const TensorView& vector) {
  if (vector.shape.rank() != 1)
    fail(Status::invalid_argument, "{} has shape {}, but it must be a vector", name, to_string(vector.shape));
  return vector.shape[0];
}

std::int64_t batch_count_of(const Passed& arguments, const std::vector<NamedTensor>& tensors) {
  for (std::size_t output = 0; output < arguments.output_count(); ++output)
    if (const Extents& shape = arguments.output(output).shape; shape.rank() == 3) return shape[0];
  std::int64_t count = 1;
  arguments.for_each_source([&](const TensorView& view) {
    if (count == 1 && view.shape.rank() == 3) count = view.shape[0];
  });
  for (const NamedTensor& tensor : tensors)
    if (count == 1) count = tensor.axes().extents[0];
  return count;
}

void take_sizes_from_product(const Passed& arguments, GemmProblem& problem) {
  check_rank("a", arguments.a.data, 2);
  check_rank("b", arguments.b.data, 2);
  problem.m = arguments.a.data.shape[-2];
  problem.n = arguments.b.data.shape[-1];
  problem.k = arguments.a.positions ? arguments.b.data.shape[-2] : arguments.a.data.shape[-1];
  // Or else D would be blamed.
  if (!arguments.b.positions && arguments.b.data.shape[-2] != problem.k && problem.n == problem.k)
    fail(Status::invalid_argument, "b has shape {}, but a has {} columns; for a weight of [n, k] pass its transposed()",
         to_string(arguments.b.data.shape), problem.k);
}

// The shape of dx or dw, whose first two axes the operands give.
Extents shape_of_gradient(const char* name, const Passed& arguments, std::int64_t first, std::int64_t second) {
  for (std::size_t index = 0; index < arguments.output_count(); ++index) {
    if (!is_image(arguments.output(index), arguments)) continue;
    Extents shape = arguments.output(index).shape;
    shape[0] = first;
    shape[1] = second;
    return shape;
  }
  fail(Status::invalid_argument, "{} has shape {}, but only it can say how large a gradient is; give it {} axes", name,
       to_string(arguments.d.shape), arguments.a.data.shape.rank());
}

Convolution convolution_of(const Passed& arguments, ConvKind kind, const ConvWindow& window) {
  const Extents &a = arguments.a.data.shape, &b = arguments.b.data.shape;
  if (kind == ConvKind::forward) return {kind, a, b, window};
  const TensorNames names = tensor_names(kind);
  if (a.rank() < 3 || a.rank() > 5 || b.rank() != a.rank())
    fail(Status::invalid_argument, "{} has shape {} and {} {}; give both 3, 4 or 5 axes", names.a, to_string(a),
         names.b, to_string(b));
  // The geometry refuses what these bounds keep out.
  const std::int64_t groups = std::clamp<std::int64_t>(window.groups, 1, std::int64_t{1} << 31);
  const std::int64_t channels = std::clamp<std::int64_t>(b[1], -1, std::int64_t{1} << 31);
  if (kind == ConvKind::data_gradient)
    return {kind, shape_of_gradient(names.d, arguments, a[0], channels * groups), b, window};
  return {kind, b, shape_of_gradient(names.d, arguments, a[1], channels / groups), window};
}

// What lies as a matrix counts as channels last.
void take_layouts_of_images(const Passed& arguments, GemmProblem& problem) {
  const auto layout = [&](const TensorView& view) {
    return is_image(view, arguments) ? image_layout_of(view) : channels_last(problem.convolution->x.rank());
  };
  problem.a.layout = layout(arguments.a.data);
  problem.b.layout = layout(arguments.b.data);
  problem.d.layout = layout(arguments.d);
  if (problem.c) problem.c->layout = layout(*arguments.c);
  for (std::size_t index = 0; index < problem.extra_outputs.size(); ++index)
    if (is_image(arguments.extra_outputs[index], arguments)) problem.extra_outputs[index].layout = Layout::row_major;
}

// The rows of the first output that has one for each row of the product. Only the graph says which that is.
std::int64_t scattered_rows(const Passed& arguments, const GemmProblem& unscattered) {
  if (arguments.output_count() == 1 && arguments.d.shape.rank() == 0) return unscattered.m;
  const std::vector<OutputDescription> outputs = outputs_of(unscattered);
  for (std::size_t index = 0; index < std::min(outputs.size(), arguments.output_count()); ++index) {
    const Extents& shape = arguments.output(index).shape;
    if (!outputs[index].has_batch_axis && shape.rank() > 0) return shape[shape.rank() == 1 ? 0 : -2];
  }
  return unscattered.m;
}

void take_groups(const Passed& arguments, Groups groups, GemmProblem& problem) {
  if (!arguments.groups) {
    if (arguments.gather || arguments.scatter || groups != Groups{})
      fail(Status::invalid_argument,
           "gather, scatter, grouping, group_multiple or expected_rows is set, but groups is missing; pass it, with "
           "one end for a single group");
    return;
  }
  groups.type = arguments.groups->type;
  const std::int64_t length = length_of("groups", *arguments.groups);
  if (groups.kind != Grouping::row_labels) {
    problem.batch_count = length;
  } else if (arguments.b.data.shape.rank() == 3 && arguments.b.data.shape[0] != 1) {
    problem.batch_count = arguments.b.data.shape[0];
  }
  if (arguments.gather) {
    groups.gather = {problem.m, arguments.gather->type};
    problem.m = length_of("gather", *arguments.gather);
  }
  problem.groups = groups;
}

void take_sizes_from_inputs(const std::vector<NamedTensor>& tensors, const TensorView& output, GemmProblem& problem) {
  std::optional<std::int64_t> m, n;
  const auto meet = [](std::optional<std::int64_t>& size, std::int64_t length) {
    if (size.value_or(1) == 1 || (length != 1 && length > size)) size = length;
  };
  for (const NamedTensor& tensor : tensors) {
    const auto [entries, rows, columns] = tensor.axes().extents;
    if (!tensor.is_table && (tensor.is_index || tensor.view.shape.rank() > 1)) meet(m, rows);
    if (!tensor.is_index && tensor.view.shape.rank() > 0) meet(n, columns);
  }
  const bool is_matrix = output.shape.rank() > 1;
  problem.m = m.value_or(is_matrix ? output.shape[-2] : 1);
  problem.n = n.value_or(is_matrix ? output.shape[-1] : 1);
}

GemmProblem infer(const Passed& arguments, std::string_view text, bool has_product, const Stated& stated) {
  const epilogue::Usage usage = epilogue::usage_of(text);
  GemmProblem inferred = on_behalf_of(caller_of(has_product, stated.conv_kind.has_value()), [&] {
    GemmProblem problem{.d = operand_of(arguments.d, arguments.d_pieces),
                        .epilogue = std::string(text),
                        .has_product = has_product,
                        .fast_accumulation = stated.fast_accumulation,
                        .batch_invariant = stated.batch_invariant,
                        .math = stated.math,
                        .adds_transpose = stated.adds_transpose};
    problem.d.form = stated.d_form;
    if (stated.conv_kind) {
      problem.convolution = convolution_of(arguments, *stated.conv_kind, stated.window);
      take_sizes_from_convolution(problem);
    }
    const std::vector<NamedTensor> tensors = tensors_of(arguments, usage, problem);
    if (!problem.convolution) problem.batch_count = batch_count_of(arguments, tensors);
    if (has_product) {
      if (!problem.convolution) take_sizes_from_product(arguments, problem);
      problem.a = operand_of(arguments.a);
      problem.b = operand_of(arguments.b);
      if (arguments.c && arguments.beta != 0.0) problem.c = operand_of(*arguments.c, arguments.c_pieces);
      take_groups(arguments,
                  {.kind = stated.grouping, .multiple = stated.group_multiple, .expected_rows = stated.expected_rows},
                  problem);
    } else {
      take_sizes_from_inputs(tensors, arguments.d, problem);
    }
    auto tensor = tensors.begin();
    for (const auto& [name, input] : arguments.inputs)
      problem.inputs.push_back(std::holds_alternative<double>(input) ? EpilogueInput{name}
                                                                     : tensor++->declared(problem.n));
    for (const TensorView& output : arguments.extra_outputs) problem.extra_outputs.push_back(operand_of(output));
    if (problem.convolution) take_layouts_of_images(arguments, problem);
    return problem;
  });
  if (inferred.groups && arguments.scatter)
    inferred.groups->scatter = {scattered_rows(arguments, inferred), arguments.scatter->type};
  return inferred;
}

}  // namespace

GemmProblem infer_problem(const Passed& arguments, std::string_view epilogue, const Stated& stated) {
  return infer(arguments, epilogue, true, stated);
}

GemmProblem infer_problem_without_product(const Passed& arguments, std::string_view epilogue) {
  return infer(arguments, epilogue, false, {});
}

}  // namespace stiletto
