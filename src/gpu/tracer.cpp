#include "gpu/tracer.h"

#include <algorithm>
#include <bit>

#include "runtime/integers.cuh"

namespace stiletto::gpu {
namespace {

using namespace epilogue;

constexpr std::size_t max_steps = 2048;

// A lane holds pairs of neighbours, and the same places in every group of eight columns.
bool suits_lanes(std::int64_t run) { return run == 1 || (run >= 8 && run <= 128 && std::has_single_bit(u64(run))); }

bool suits_chunks(std::int64_t block) { return block >= 16 && block <= 256 && std::has_single_bit(u64(block)); }

bool is_plain(const View& view) { return view.period == 0 && !view.is_of_blocks && !view.is_broadcast; }

bool holds_whole(const View& view, std::int64_t run) { return view.first % run == 0 && view.count % run == 0; }

View broadcast(const View& view) {
  return {.shift = view.shift, .is_of_blocks = view.is_of_blocks, .is_broadcast = true};
}

}  // namespace

std::int64_t scaled_up(std::int64_t columns, int shift) {
  return shift >= 0 ? columns << shift : divide_up(columns, std::int64_t{1} << -shift);
}

bool Tracer::all_span(std::int64_t columns) const {
  return std::ranges::all_of(known_, [&](const auto& entry) {
    const View& view = entry.first.second;
    return view.is_broadcast || view.count == scaled_up(columns, view.shift);
  });
}

int Tracer::trace(NodeId node, const View& view) {
  if (!obstacle.empty() || seam) return 0;
  if (const auto entry = known_.find({node, view}); entry != known_.end()) return entry->second;
  if (steps.size() > max_steps) return refuse("it has too many steps");
  const int step = trace_new(node, view);
  known_.emplace(std::pair(node, view), step);
  return step;
}

int Tracer::trace_new(NodeId id, const View& view) {
  const std::int64_t columns = graph_.shapes[id].columns;
  const auto pointwise = [&](const auto& /*kind*/) {
    Node node = graph_.nodes[id];
    const bool varies = !std::holds_alternative<Constant>(node) && !view.is_broadcast;
    if (operands_of(node).empty() && view.is_of_blocks && varies && columns > 1)
      return refuse("an input has a column for each block");
    for (NodeId& operand : operands_of(node)) operand = trace_operand(operand, columns, view);
    return add(std::move(node), view);
  };
  return std::visit(Match{[&](const Accumulator& sums) {
                            return is_plain(view) ? add(sums, view) : refuse("a sum is needed in other tiles");
                          },
                          [&](const Take& take) { return trace_take(take, view); },
                          [&](const Join& join) { return trace_join(join, view); },
                          [&](const Reduce& reduce) { return trace_reduce(reduce, view); },
                          [&](const Spread& spread) { return trace_spread(spread, view); }, pointwise},
                    graph_.nodes[id]);
}

int Tracer::trace_operand(NodeId operand, std::int64_t columns, const View& view) {
  const bool is_narrower = graph_.shapes[operand].columns != columns;
  const bool is_leaf_of_blocks = view.is_of_blocks && columns == 1 && operands_of(graph_.nodes[operand]).empty();
  return trace(operand, is_narrower || is_leaf_of_blocks ? broadcast(view) : view);
}

int Tracer::trace_take(const Take& take, const View& view) {
  if (view.is_of_blocks || view.is_broadcast) return refuse("it cuts the results of blocks, or repeats one column");
  View source = view;
  if (take.run >= take.count) {
    source.first += take.first;
    return trace(take.operand, source);
  }
  if (view.period != 0) return refuse("it moves columns under `tile`");
  if (take.stride == 0) {
    source.first = take.first, source.period = take.run, source.phase = view.first % take.run;
    return trace(take.operand, source);
  }
  if (take.stride != 2 * take.run || take.first % take.run != 0 || take.first > take.run || !suits_lanes(take.run) ||
      !holds_whole(view, take.run))
    return refuse("it pairs columns that no lane holds together");
  Take step = take;
  step.operand = trace(take.operand, {2 * view.first, 2 * view.count, view.shift + 1});
  return add(step, view);
}

int Tracer::trace_join(const Join& join, const View& view) {
  if (!is_plain(view)) return refuse("it joins the results of blocks, or repeats joined columns");
  const auto [left, right] = join.runs;
  if (left + right >= join.count) {
    if (view.first >= left) return trace(join.operands[1], {view.first - left, view.count, view.shift});
    if (view.first + view.count <= left) return trace(join.operands[0], view);
    const std::int64_t before = left - view.first;
    if (view.shift > 0 && before % (1 << view.shift) != 0) return refuse("a concatenation divides a pair or a block");
    seam = view.shift > 0 ? before >> view.shift : before << -view.shift;
    return 0;
  }
  if (left != right || !suits_lanes(left) || !holds_whole(view, 2 * left))
    return refuse("it joins columns that no lane holds together");
  Join step = join;
  for (NodeId& operand : step.operands) operand = trace(operand, {view.first / 2, view.count / 2, view.shift - 1});
  return add(step, view);
}

int Tracer::trace_reduce(const Reduce& reduce, const View& view) {
  const std::int64_t block = reduce.block.columns;
  if (!view.is_of_blocks || view.is_broadcast || reduce.block.rows != 1 || !suits_chunks(block))
    return refuse("a reduction that spans several chunks feeds later nodes, or has blocks that fit none");
  const std::int64_t first = view.first * block, left = graph_.shapes[reduce.operand].columns - first;
  Reduce step = reduce;
  step.operand =
      trace(reduce.operand, {first, std::min(view.count * block, left), view.shift + std::countr_zero(u64(block))});
  return add(step, view);
}

int Tracer::trace_spread(const Spread& spread, const View& view) {
  const Shape source = graph_.shapes[spread.operand];
  const std::int64_t block = spread.block.columns;
  if (source.rows != 1 && source.rows != spread.shape.rows) return refuse("it has blocks of several rows");
  if (!suits_chunks(block)) {
    if (source.columns != spread.shape.columns && source.columns != 1) return refuse("it has blocks that fit no chunk");
    return trace_operand(spread.operand, spread.shape.columns, view);
  }
  const std::int64_t end = view.first + view.count;
  if (!is_plain(view) || view.first % block != 0 || (end % block != 0 && end != spread.shape.columns))
    return refuse("a cut divides a block");
  Spread step = spread;
  step.operand = trace_operand(spread.operand, source.columns,
                               {.first = view.first / block,
                                .count = divide_up(view.count, block),
                                .shift = view.shift - std::countr_zero(u64(block)),
                                .is_of_blocks = true});
  return add(step, view);
}

int Tracer::add(Node node, const View& view) {
  steps.push_back({std::move(node), view});
  return static_cast<int>(steps.size()) - 1;
}

int Tracer::refuse(std::string_view reason) {
  if (obstacle.empty()) obstacle = reason;
  return 0;
}

}  // namespace stiletto::gpu
