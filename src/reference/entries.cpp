#include "reference/entries.h"

#include <algorithm>

#include "reference/resident_tensor.h"
#include "runtime/fail.h"

namespace stiletto::reference {
namespace {

void add_rows(Entry& entry, Range rows) {
  if (rows.size() == 0) return;
  if (!entry.rows.empty() && entry.rows.back().end == rows.first) {
    entry.rows.back().end = rows.end;
  } else {
    entry.rows.push_back(rows);
  }
}

void deal_labelled_rows(const GemmProblem& problem, const TensorView& table, std::vector<Entry>& entries) {
  const ResidentTensor labels(table, {1, problem.m, 1});
  const std::int64_t run = problem.groups->multiple;
  for (std::int64_t row = 0; row < problem.m; row += run) {
    const double label = labels.at(0, row, 0);
    if (label >= 0 && label < static_cast<double>(entries.size()))
      add_rows(entries[static_cast<std::size_t>(label)], {row, row + std::min(run, problem.m - row)});
  }
}

std::int64_t blocks_along(std::int64_t depth, std::int64_t block) {
  return block == Block::whole ? 0 : divide_up(depth, block);
}

}  // namespace

std::vector<Entry> entries_of(const GemmProblem& problem, const GemmArguments& arguments) {
  std::vector<Entry> entries;
  entries.reserve(problem.batch_count);
  const bool has_all_rows = !problem.groups || problem.groups->kind == Grouping::depth_ends;
  for (std::int64_t index = 0; index < problem.batch_count; ++index) {
    entries.push_back({.index = index, .depth = {0, problem.k}});
    if (has_all_rows) add_rows(entries.back(), {0, problem.m});
  }
  if (!problem.groups) return entries;

  const Grouping kind = problem.groups->kind;
  const TensorView table = as_column(arguments.groups, "groups");
  if (kind == Grouping::row_labels) {
    deal_labelled_rows(problem, table, entries);
    return entries;
  }

  const ResidentTensor ends(table, {1, problem.batch_count, 1});
  const std::int64_t length = kind == Grouping::depth_ends ? problem.k : problem.m;
  Range range;
  std::array<std::int64_t, 2> blocks = {};
  for (Entry& entry : entries) {
    range.first = kind == Grouping::row_counts ? 0 : range.end;
    const double end =
        std::clamp(ends.at(0, entry.index, 0), static_cast<double>(range.first), static_cast<double>(length));
    range.end = std::min(round_up(static_cast<std::int64_t>(end), problem.groups->multiple), length);
    if (kind != Grouping::depth_ends) {
      add_rows(entry, range);
      continue;
    }
    entry.depth = range;
    entry.first_blocks = blocks;
    blocks[0] += blocks_along(range.size(), arguments.a.block.columns);
    blocks[1] += blocks_along(range.size(), arguments.b.block.rows);
  }
  return entries;
}

bool shares_rows(const GemmProblem& problem) {
  return problem.groups && (problem.groups->kind == Grouping::row_ends || problem.groups->kind == Grouping::row_labels);
}

TensorView as_column(const std::optional<TensorView>& vector, const char* name) {
  if (!vector)
    fail(Status::invalid_argument, "reference: the problem has {0}, but the arguments do not; set {0}", name);
  TensorView column = *vector;
  if (column.shape.rank() == 1) {
    column.shape = {vector->shape[0], 1};
    column.strides = {vector->strides[0], 0};
  }
  return column;
}

}  // namespace stiletto::reference
