#include "profiler/row_sample.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <variant>
#include <vector>

#include "epilogue/parser.h"
#include "problem/grouping.h"
#include "runtime/integers.cuh"

namespace stiletto::profiler {
namespace {

// Whether each row would come out the same in any place, and without the others.
bool rows_stand_alone(const epilogue::Graph& graph) {
  const epilogue::Match stands_alone = {
      [](const epilogue::Index& index) { return index.axis != epilogue::Axis::row; },
      [](const epilogue::Random& /*random*/) { return false; },
      [&](const epilogue::Reduce& reduce) { return reduce.block.rows == 1 || graph.shapes[reduce.operand].rows == 1; },
      [&](const epilogue::Lookup& lookup) { return graph.inputs[lookup.index].shape == InputShape::per_row; },
      [](const auto& /*other*/) { return true; }};
  return std::ranges::all_of(graph.nodes, [&](const epilogue::Node& node) { return std::visit(stands_alone, node); });
}

bool can_skip_rows(const GemmProblem& problem, const GemmArguments& arguments) {
  const auto is_plain = [](const Operand& operand) {
    return operand.form.structure == Structure::general && !operand.is_planar && !operand.has_pointers &&
           (operand.layout == Layout::row_major || operand.layout == Layout::column_major);
  };
  const std::int64_t block_rows = problem.a.scales ? problem.a.scales->block.rows : 1;
  const std::optional<Groups>& groups = problem.groups;
  return is_plain(problem.a) && is_plain(problem.d) && (!problem.c || is_plain(*problem.c)) &&
         (block_rows == 1 || block_rows == Block::whole) && !problem.a.zero_point_type && !arguments.gather &&
         !arguments.scatter && (!groups || groups->kind != Grouping::row_labels);
}

// Each group keeps those of its rows that are in the sample.
void sample_groups(RowSample& sample, const TensorView& groups, std::int64_t first, std::int64_t step) {
  std::vector<double> ends = read_values(groups);
  for (double& end : ends) end = std::ceil((end - static_cast<double>(first)) / static_cast<double>(step));
  sample.ends = Tensor(groups.type, groups.shape, Layout::row_major, groups.device);
  write_values(ends, sample.ends);
  sample.arguments.groups = sample.ends;
  sample.problem.groups = {sample.problem.groups.value().kind, groups.type};
}

// The views that have a row for each of the result's.
std::vector<TensorView*> views_by_row(const GemmProblem& problem, GemmArguments& arguments) {
  std::vector<TensorView*> views = {&arguments.a.data, &arguments.d};
  if (arguments.a.scales) views.push_back(&*arguments.a.scales);
  if (arguments.a.positions) views.push_back(&*arguments.a.positions);
  if (arguments.c) views.push_back(&*arguments.c);
  for (TensorView& output : arguments.extra_outputs) views.push_back(&output);
  for (const EpilogueInput& input : problem.inputs)
    if (input.shape == InputShape::per_row || input.shape == InputShape::full)
      views.push_back(&std::get<TensorView>(arguments.inputs.at(input.name)));
  std::erase_if(views, [](const TensorView* view) {
    return view->shape.rank() < 2 || (view->shape.rank() < 4 && view->shape[-2] == 1);
  });
  return views;
}

// The first and the last image of a batch, if all that has their pixels has the axis of images too.
RowSample sample_images(const GemmProblem& problem, const Convolution& convolution, const GemmArguments& arguments) {
  const std::int64_t images = convolution.x[0];
  RowSample sample = {problem, arguments};
  std::vector<TensorView*> views = views_by_row(problem, sample.arguments);
  const auto is_of_images = [&](const TensorView* view) { return view->shape.rank() == convolution.x.rank(); };
  if (images <= 2 || convolution.kind == ConvKind::weight_gradient || !std::ranges::all_of(views, is_of_images) ||
      !rows_stand_alone(epilogue::parse(problem)))
    return sample;
  sample.problem.m = problem.m / images * 2;
  sample.problem.convolution.value().x[0] = 2;
  for (TensorView* view : views) {
    view->shape[0] = 2;
    view->strides[0] *= images - 1;
  }
  return sample;
}

}  // namespace

RowSample sample_rows(const GemmProblem& problem, const GemmArguments& arguments) {
  if (problem.convolution) return sample_images(problem, *problem.convolution, arguments);
  // An odd step meets every place within a tile.
  constexpr std::int64_t least_rows = 128, longest_step = 31;
  const std::int64_t step = std::min((problem.m / least_rows - 1) | 1, longest_step);
  RowSample sample = {problem, arguments};
  if (step <= 1 || !can_skip_rows(problem, arguments) || !rows_stand_alone(epilogue::parse(problem))) return sample;

  sample.problem.m = divide_up(problem.m, step);
  for (TensorView* view : views_by_row(problem, sample.arguments)) {
    const std::int64_t skipped_bits = (problem.m - 1) % step * view->strides[-2] * bits_of(view->type);
    if (skipped_bits % 8 != 0) return {problem, arguments};  // A view cannot start within a byte.
    view->data = static_cast<std::byte*>(view->data) + skipped_bits / 8;
    view->shape[-2] = sample.problem.m;
    view->strides[-2] *= step;
  }
  if (arguments.groups && !divides_depth(problem))
    sample_groups(sample, *arguments.groups, (problem.m - 1) % step, step);
  return sample;
}

}  // namespace stiletto::profiler
