#include "reference/reducer.h"

#include <algorithm>
#include <utility>

namespace stiletto::reference {
namespace {

// One term that a cast or a comparison makes jump can outweigh all the others' errors, so a rare error must be allowed.
constexpr Doubt doubt_of_a_term = {.share = 2};

}  // namespace

Reducer::Reducer(Scene& scene, epilogue::NodeId node, std::int64_t first_row, std::int64_t end_row)
    : reduce_(std::get<epilogue::Reduce>(scene.call.graph.nodes[node])),
      operand_shape_(scene.call.graph.shapes[reduce_.operand]),
      results_(&scene.reduced[node]) {
  const auto [rows, columns] = scene.call.graph.shapes[node];
  const bool keeps_rows = rows == operand_shape_.rows;
  results_->first = keeps_rows ? first_row : 0;
  results_->columns = columns;
  results_->elements.assign((keeps_rows ? end_row - first_row : rows) * columns, Total(reduce_.reduction).result());
}

void Reducer::add_row(Worker& worker, std::int64_t row) {
  const std::int64_t block_row = row / reduce_.block.rows;
  OpenRow& open = open_[block_row];
  open.totals.resize(results_->columns, Total(reduce_.reduction));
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
    ours.totals.resize(theirs.totals.size(), Total(reduce_.reduction));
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
