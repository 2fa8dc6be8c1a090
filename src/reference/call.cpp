#include "reference/call.h"

#include <variant>

#include "epilogue/parser.h"
#include "epilogue/usage.h"
#include "runtime/fail.h"
#include "tensor/views.h"

namespace stiletto::reference {
namespace {

// The same memory with the axes of `shape`. Axes of length 1 may be missing from the view, or be there in addition.
std::optional<TensorView> with_axes(const TensorView& view, const Extents& shape) {
  TensorView result = view;
  result.shape = shape;
  result.strides = {0, 0, 0};
  int next = 0;
  const auto skip_ones = [&] {
    while (next < view.shape.rank() && view.shape[next] == 1) ++next;
  };
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (shape[axis] == 1) continue;
    skip_ones();
    if (next == view.shape.rank() || view.shape[next] != shape[axis]) return std::nullopt;
    result.strides[axis] = view.strides[next++];
  }
  skip_ones();
  return next == view.shape.rank() ? std::optional(result) : std::nullopt;
}

// An index may be passed as [M], which NumPy would take for a row.
TensorView as_declared(const TensorView& view, const EpilogueInput& input, std::int64_t batch_count) {
  if (input.columns != 1 || view.shape.rank() == 0 || view.shape[-1] == 1) return view;
  return with_axes(view, {1, input.rows, 1}).value_or(with_axes(view, {batch_count, input.rows, 1}).value_or(view));
}

}  // namespace

Call::Call(const GemmProblem& problem, const GemmArguments& arguments)
    : graph(epilogue::parse(problem)), alpha(arguments.alpha.real()), beta(arguments.c ? arguments.beta.real() : 0) {
  const std::int64_t batch_count = problem.batch_count;
  if (arguments.c && beta != 0) c = HostTensor(*arguments.c, {batch_count, problem.m, problem.n});
  const auto defaults = epilogue::usage_of(problem.epilogue).defaults;
  for (const EpilogueInput& input : graph.inputs) {
    const auto given = arguments.inputs.find(input.name);
    if (given == arguments.inputs.end()) {
      if (!defaults.contains(input.name))
        fail(Status::invalid_argument, "reference: the epilogue reads '{}', but inputs has no such name; add it",
             input.name);
      inputs.push_back({.value = defaults.at(input.name)});
    } else if (const auto* view = std::get_if<TensorView>(&given->second)) {
      inputs.push_back({HostTensor(as_declared(*view, input, batch_count), {batch_count, input.rows, input.columns})});
    } else {
      inputs.push_back({.value = std::get<double>(given->second)});
    }
  }

  if (graph.outputs.size() != arguments.extra_outputs.size() + 1)
    fail(Status::invalid_argument,
         "reference: the epilogue has {} outputs after D, but extra_outputs has {}; pass each",
         graph.outputs.size() - 1, arguments.extra_outputs.size());
  for (const epilogue::Output& output : graph.outputs) {
    const TensorView& view = outputs.empty() ? arguments.d : arguments.extra_outputs[outputs.size() - 1];
    const Extents shape = {batch_count, graph.shapes[output.node].rows, graph.shapes[output.node].columns};
    const bool is_empty = element_count(shape) == 0 && element_count(view.shape) == 0;
    const std::optional<TensorView> shaped = is_empty ? packed_view(nullptr, view.type, shape) : with_axes(view, shape);
    if (!shaped || view.type != output.type)
      fail(Status::invalid_argument, "reference: output {} is {}{}, but the epilogue gives {}{}; pass such a tensor",
           outputs.size(), name_of(view.type), to_string(view.shape), name_of(output.type), to_string(shape));
    outputs.push_back(*shaped);
  }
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
    graph.nodes[scales] = epilogue::Load{static_cast<int>(inputs.size())};
    inputs.push_back({HostTensor(outputs[index], outputs[index].shape)});
  }
}

}  // namespace stiletto::reference
