#include <gtest/gtest.h>

#include <limits>

#include "cpu/random_operands.h"

namespace stiletto::cpu {
namespace {

using namespace epilogue;

// Numbers for a table of groups, which may fall, or lie outside their axis.
Array wild_numbers(Random& random, std::int64_t count, int limit, bool rises) {
  Array table(random, random.one_of({s32, s64}), {1, count, 1}, false);
  table.assign([&](auto, auto index, auto) {
    if (random.between(0, 11) == 0) return random.one_of({-1, limit + 1, std::numeric_limits<int>::max()});
    return random.between(0, rises ? static_cast<int>(limit * (index + 1) / count) : limit);
  });
  return table;
}

// The end that the table means, after an earlier one.
std::int64_t end_of(double given, std::int64_t before, std::int64_t multiple, std::int64_t extent) {
  return std::clamp(round_up(std::max<std::int64_t>(static_cast<std::int64_t>(given), 0), multiple), before, extent);
}

// D = acc; and unless it is to be fused, the sum of each row and each group's largest in each column.
void expect_groups_of_rows(Random& random, Grouping kind, int m, bool is_fused) {
  const int groups = random.between(1, 5), n = random.between(1, 40), k = random.between(0, 80);
  const std::int64_t multiple = random.one_of({1, 1, 4, 10});
  const bool shares = kind != Grouping::row_counts, is_mapped = shares && random.between(0, 1) == 0;
  const int entries = shares ? 1 : groups, a_rows = is_mapped ? 9 : m, d_rows = is_mapped ? m + 2 : m;
  Array table = kind == Grouping::row_labels ? wild_numbers(random, m, groups - 1, false)
                                             : wild_numbers(random, groups, m, shares);
  Array gather = wild_numbers(random, m, a_rows - 1, false), scatter = gather;
  scatter.assign([&](auto, auto row, auto) { return row % 7 == 3 ? d_rows : d_rows - 1 - row; });
  RandomOperand a = any_operand(random, {entries, a_rows, k}), b = any_operand(random, {groups, n, k});
  std::vector<Array> blank = {{random, f32, {entries, d_rows, n}, false},
                              {random, f32, {entries, d_rows, 1}, false},
                              {random, f32, {groups, 1, n}, false}};

  std::vector<Array> expected = blank;
  expected[2].assign([](auto...) { return -INFINITY; });
  for (std::int64_t group = 0, end = 0; group < groups; ++group) {
    const std::int64_t first = shares ? end : 0, entry = shares ? 0 : group;
    if (kind != Grouping::row_labels) end = end_of(table.at(0, group, 0), first, multiple, m);
    std::vector<std::vector<double>> weights;
    for (int column = 0; column < n; ++column) weights.push_back(b.values(group, column, {0, k}));
    for (std::int64_t row = 0; row < m; ++row) {
      const double label = kind == Grouping::row_labels ? table.at(0, row - row % multiple, 0) : -1;
      if (static_cast<std::int64_t>(label) != group && (row < first || row >= end)) continue;
      const auto from = is_mapped ? static_cast<std::int64_t>(gather.at(0, row, 0)) : row;
      const auto to = is_mapped ? static_cast<std::int64_t>(scatter.at(0, row, 0)) : row;
      const auto values = from >= 0 && from < a_rows ? a.values(entry, from, {0, k}) : std::vector<double>(k);
      double total = 0;
      for (int column = 0; column < n; ++column) {
        const double sum = dot(values, weights[column]);
        total += sum;
        if (to < d_rows) expected[0].set(entry, to, column, sum);
        expected[2].set(group, 0, column, std::max(sum, expected[2].at(group, 0, column)));
      }
      if (to < d_rows) expected[1].set(entry, to, 0, total);
    }
  }

  Contraction contraction = {groups, m, n, k, a.source, b.source};
  contraction.epilogue = {{}, {Accumulator{{m, n}}}, {{m, n}}, {{0, f32}}};
  if (!is_fused)
    contraction.epilogue = {{},
                            {Accumulator{{m, n}}, Reduce{Reduction::sum, 0, Block::per_row()},
                             Reduce{Reduction::max, 0, Block::per_column()}},
                            {{m, n}, {m, 1}, {1, n}},
                            {{0, f32}, {1, f32}, {2, f32}}};
  if (is_fused) blank = {blank.front()};
  for (const Array& output : blank) contraction.outputs.push_back(output.storage);
  contraction.groups = {kind, table.storage, multiple};
  if (is_mapped) {
    contraction.gather = {gather.storage, a_rows};
    contraction.groups->scatter = {scatter.storage, d_rows};
  }
  expect_outputs(random, contraction, {a.bind(), b.bind(), {}, {}, table.data(), gather.data(), scatter.data()}, blank,
                 expected);
}

TEST(CpuGroups, EachHasOnlyItsOwnRowsWhateverTheTablesHold) {
  Random random(10);
  for (int round = 0; round < 120 && !HasFailure(); ++round)
    expect_groups_of_rows(random, random.one_of({Grouping::row_ends, Grouping::row_labels, Grouping::row_counts}),
                          round < 6 ? 600 : random.one_of({0, 1, 1, 9, 30, 70}), round % 3 == 0);
}

TEST(CpuGroups, ScaleBlocksStartAnewInEachGroupOfK) {
  Random random(11);
  for (int round = 0; round < 40 && !HasFailure(); ++round) {
    const int groups = random.between(1, 4), m = random.between(1, 20), n = random.between(1, 20);
    const int k = random.between(0, round < 8 ? 700 : 70), multiple = random.one_of({1, 1, 16});
    Array table = wild_numbers(random, groups, k, true);
    RandomOperand a = any_operand(random, {1, m, k}, groups), b = any_operand(random, {1, n, k}, groups);
    const Array blank(random, f32, {groups, m, n}, false);
    Array d = blank;
    std::vector<std::int64_t> earlier;
    for (Range depth; std::ssize(earlier) < groups; earlier.push_back(depth.count)) {
      const std::int64_t group = std::ssize(earlier);
      depth = Range::between(depth.end(), end_of(table.at(0, group, 0), depth.end(), multiple, k));
      for (int row = 0; row < m; ++row) {
        const std::vector<double> values = a.values(0, row, depth, earlier);
        for (int column = 0; column < n; ++column)
          d.set(group, row, column, dot(values, b.values(0, column, depth, earlier)));
      }
    }
    Contraction contraction = bare(a, b, blank);
    contraction.batch_count = groups;
    contraction.groups = {Grouping::depth_ends, table.storage, multiple};
    expect_outputs(random, contraction, {a.bind(), b.bind(), {}, {}, table.data()}, {blank}, {d});
  }
}

}  // namespace
}  // namespace stiletto::cpu
