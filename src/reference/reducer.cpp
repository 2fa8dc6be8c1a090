#include "reference/reducer.h"

#include <algorithm>
#include <utility>

namespace stiletto::reference {
namespace {

// One term that a cast or a comparison makes jump can outweigh all the others' errors, so a rare error must be allowed.
constexpr Doubt doubt_of_a_term = {.share = 2};

}  // namespace

Reducer::Reducer(Scene& scene, epilogue::NodeId node, std::span<const Range> rows)
    : reduce_(std::get<epilogue::Reduce>(scene.call.graph.nodes[node])),
      empty_(reduce_.reduction, scene.call.precision),
      operand_shape_(scene.call.graph.shapes[reduce_.operand]),
      results_(&scene.reduced[node]) {
  Range kept = {0, scene.call.graph.shapes[node].rows};
  if (reduce_.block.rows == 1) {
    kept = rows.empty() ? Range{} : Range{rows.front().first, rows.back().end};
  } else {
    operand_shape_.rows = 0;
    for (const Range& range : rows) operand_shape_.rows += range.size();
  }
  results_->first = kept.first;
  results_->columns = scene.call.graph.shapes[node].columns;
  results_->elements.assign(kept.size() * results_->columns, empty_.result());
}

void Reducer::add_row(Worker& worker, std::int64_t row) {
  const std::int64_t block_row = row / reduce_.block.rows;
  OpenRow& open = open_[block_row];
  open.totals.resize(results_->columns, empty_);
  ++open.rows_seen;

  const std::span<const double> terms = worker.truth.evaluate(reduce_.operand, row);
  std::span<const Interval> steady, likely, worst;
  if (worker.scene.model != nullptr) {
    worker.likely.assume(doubt_of_a_term);
    likely = worker.likely.evaluate(reduce_.operand, row);
    worst = worker.worst.evaluate(reduce_.operand, row);
    steady = reduce_.reduction == epilogue::Reduction::sum ? worker.steady.evaluate(reduce_.operand, row) : likely;
  }
  std::int64_t column = 0;
  for (Total& total : open.totals) {
    const std::int64_t end = column + std::min(reduce_.block.columns, operand_shape_.columns - column);
    for (; column < end; ++column) {
      if (worst.empty()) {
        total.add(terms[column]);
      } else {
        total.add(terms[column], {steady[column], likely[column], worst[column]});
      }
    }
  }
  close_if_complete(block_row);
}

void Reducer::merge(Reducer& other) {
  for (auto& [block_row, theirs] : std::exchange(other.open_, {})) {
    OpenRow& ours = open_[block_row];
    ours.totals.resize(theirs.totals.size(), empty_);
    for (std::size_t i = 0; i < ours.totals.size(); ++i) ours.totals[i].merge(theirs.totals[i]);
    ours.rows_seen += theirs.rows_seen;
    close_if_complete(block_row);
  }
}

void Reducer::close_if_complete(std::int64_t block_row) {
  const OpenRow& open = open_.at(block_row);
  if (open.rows_seen < std::min(reduce_.block.rows, operand_shape_.rows - block_row * reduce_.block.rows)) return;
  std::ranges::transform(open.totals, (*results_)[block_row], &Total::result);
  open_.erase(block_row);
}

}  // namespace stiletto::reference
