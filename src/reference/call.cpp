#include "reference/call.h"

#include <variant>

#include "epilogue/parser.h"
#include "epilogue/rows.h"
#include "epilogue/usage.h"
#include "numeric/types.h"
#include "runtime/fail.h"
#include "tensor/views.h"

namespace stiletto::reference {
namespace {

// The same memory with the axes of `shape`. Axes of length 1 may be missing from the view, or be there in addition.
std::optional<TensorView> with_axes(const TensorView& view, const Extents& shape) {
  TensorView result = view;
  result.shape = shape;
  result.strides = {0, 0, 0};
  result.interleave = {};
  int next = 0;
  const auto skip_ones = [&] {
    while (next < view.shape.rank() && view.shape[next] == 1) ++next;
  };
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] == 1) continue;
    skip_ones();
    if (next == view.shape.rank() || view.shape[next] != shape[axis]) return std::nullopt;
    if (next == view.interleave.axis) result.interleave = {axis, view.interleave.group};
    result.strides[axis] = view.strides[next++];
  }
  skip_ones();
  return next == view.shape.rank() ? std::optional(result) : std::nullopt;
}

// An index may be passed as [M], which NumPy would take for a row.
TensorView as_declared(const TensorView& view, const Extents& shape) {
  if (shape[2] != 1 || view.shape.rank() == 0 || view.shape[-1] == 1) return view;
  return with_axes(view, {1, shape[1], 1}).value_or(with_axes(view, shape).value_or(view));
}

int parts_of(DataType type) { return is_complex(type) ? 2 : 1; }

}  // namespace

Call::Call(const GemmProblem& problem, const GemmArguments& arguments)
    : graph(epilogue::parse(problem)),
      precision(graph.precision == DataType::f64 ? double_precision : single_precision),
      follows_rows(epilogue::has_rows(graph, problem.m)),
      alpha(problem.adds_transpose ? 1 : arguments.alpha),
      beta(arguments.c ? arguments.beta : 0),
      d_form(problem.d.form),
      problem_(problem) {
  for (const epilogue::Node& node : graph.nodes)
    if (const auto* sums = std::get_if<epilogue::Accumulator>(&node); sums && sums->shape.columns > problem.n)
      parts = 2;
  if (arguments.c && beta != 0.0) c = {*arguments.c, {problem.batch_count, problem.m, problem.n}, arguments.c_pieces};
  if (problem.groups && problem.groups->scatter)
    scatter_ = {as_column(arguments.scatter, "scatter"), {1, problem.m, 1}};
  for (const EpilogueInput& input : graph.inputs) add_input(input, arguments.inputs);

  if (graph.outputs.size() != arguments.extra_outputs.size() + 1)
    fail(Status::invalid_argument,
         "reference: the epilogue has {} outputs after D, but extra_outputs has {}; pass each",
         graph.outputs.size() - 1, arguments.extra_outputs.size());
  outputs.push_back(output_of(0, arguments.d, arguments.d_pieces));
  for (const TensorView& view : arguments.extra_outputs) outputs.push_back(output_of(outputs.size(), view, {}));
}

void Call::add_input(const EpilogueInput& input, const Inputs& given) {
  const auto found = given.find(input.name);
  if (found == given.end()) {
    const auto defaults = epilogue::usage_of(problem_.epilogue).defaults;
    if (!defaults.contains(input.name))
      fail(Status::invalid_argument, "reference: the epilogue reads '{}', but inputs has no such name; add it",
           input.name);
    inputs.push_back({.value = defaults.at(input.name)});
  } else if (const auto* view = std::get_if<TensorView>(&found->second)) {
    const Extents shape = {problem_.batch_count, input.rows, input.columns / parts_of(view->type)};
    inputs.push_back({{as_declared(*view, shape), shape}});
  } else {
    inputs.push_back({.value = std::get<double>(found->second)});
  }
}

Call::Output Call::output_of(std::size_t index, const TensorView& view, const Pieces& pieces) const {
  const epilogue::Output& output = graph.outputs[index];
  const auto [rows, columns] = graph.shapes[output.node];
  const bool is_shared = shares_rows(problem_) && follows_rows[output.node];
  const Extents shape = {is_shared ? 1 : problem_.batch_count,
                         is_shared && scatter_ ? problem_.groups->scatter->rows : rows,
                         columns / (output.is_complex ? 2 : 1)};
  const bool is_empty = element_count(shape) == 0 && element_count(view.shape) == 0;
  const std::optional<TensorView> shaped = is_empty ? packed_view(nullptr, view.type, shape) : with_axes(view, shape);
  if (!shaped || format_of(view.type) != format_of(output.type) || is_complex(view.type) != output.is_complex)
    fail(Status::invalid_argument, "reference: output {} is {}{}, but the epilogue gives {}{}{}; pass such a tensor",
         index, name_of(view.type), to_string(view.shape), output.is_complex ? "complex " : "", name_of(output.type),
         to_string(shape));
  return {*shaped, pieces, is_shared};
}

std::optional<Call::Place> Call::place_of(std::size_t output, std::int64_t entry, std::int64_t row) const {
  if (!outputs[output].is_shared) return Place{entry, row};
  const double index = scatter_ ? scatter_->at(0, row, 0) : static_cast<double>(row);
  if (index < 0 || index >= static_cast<double>(outputs[output].view.shape[1])) return std::nullopt;
  return Place{0, static_cast<std::int64_t>(index)};
}

Range Call::written_columns(std::size_t output, std::int64_t row) const {
  const std::int64_t columns = outputs[output].view.shape[2], width = parts_of(outputs[output].view.type);
  if (d_form.structure == Structure::general) return {0, columns * width};
  if (d_form.triangle == Triangle::lower) return {0, std::min(row + 1, columns) * width};
  return {std::min(row, columns) * width, columns * width};
}

void Call::take_scales_as_stored() {
  const epilogue::Graph parsed = graph;
  for (std::size_t index = 1; index < outputs.size(); ++index) {
    if (!parsed.outputs[index - 1].scale_block) continue;
    // The scales' own output keeps their definition, in a node that nothing else reads.
    const epilogue::NodeId scales = parsed.outputs[index].node;
    graph.outputs[index].node = static_cast<epilogue::NodeId>(graph.nodes.size());
    graph.nodes.push_back(parsed.nodes[scales]);
    graph.shapes.push_back(parsed.shapes[scales]);
    follows_rows.push_back(follows_rows[scales]);
    graph.nodes[scales] = epilogue::Load{static_cast<int>(inputs.size())};
    inputs.push_back({.elements = outputs[index].on_host(), .output = index});
  }
}

}  // namespace stiletto::reference
