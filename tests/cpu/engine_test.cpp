#include "cpu/engine.h"

#include <gtest/gtest.h>
#include <sys/mman.h>

#include <cmath>
#include <limits>
#include <numeric>
#include <random>
#include <span>

#include "cpu/planner.h"
#include "cpu/streaming.h"
#include "cpu/targets.h"
#include "numeric/scalar.h"
#include "numeric/types.h"
#include "runtime/integers.cuh"

namespace stiletto::cpu {
namespace {

using namespace epilogue;
using enum DataType;

class Random {
 public:
  explicit Random(unsigned seed) : engine_(seed) {}

  int between(int least, int most) { return least + static_cast<int>(engine_() % (most - least + 1)); }
  template <class Value>
  Value one_of(std::initializer_list<Value> values) {
    return values.begin()[engine_() % values.size()];
  }

 private:
  std::mt19937 engine_;
};

// A batch of matrices with random strides. All memory around its elements is NaN, or all ones. A tidy one has rows
// that are contiguous and start on whole bytes.
struct Array {
  Array(Random& random, DataType type, const std::array<std::int64_t, 3>& extents, bool may_broadcast = true,
        bool is_tidy = false)
      : shape(extents) {
    const int inner = is_tidy ? 2 : random.between(1, 2);
    std::array<std::int64_t, 3> strides = {};
    std::int64_t span = is_tidy ? 1 : random.one_of({1, 1, 1, 2});
    for (const int axis : {inner, 3 - inner, 0}) {
      strides[axis] = is_tidy && axis == 2 ? 1 : span * random.one_of({1, 1, 1, 1, 1, 1, -1, may_broadcast ? 0 : 1});
      if (strides[axis] < 0) first += round_up(span * shape[axis], 8);
      span = round_up(span * (shape[axis] + 1) + random.between(0, 3), is_tidy ? 8 : 1);
    }
    storage = {type, shape[0] == 1 ? 0 : strides[0], strides[1], strides[2], 1};
    bytes.assign(divide_up((span + first) * bits_of(type), 8), 0xff);
  }

  void* data() { return bytes.data() + first * bits_of(storage.type) / 8; }
  std::int64_t offset(std::int64_t batch, std::int64_t row, std::int64_t column) const {
    return first + batch * storage.batch_stride + row * storage.row_stride + column * storage.column_stride;
  }
  double at(std::int64_t batch, std::int64_t row, std::int64_t column) const {
    return load_element(storage.type, bytes.data(), offset(batch, row, column));
  }
  void set(std::int64_t batch, std::int64_t row, std::int64_t column, double value) {
    store_element(storage.type, bytes.data(), offset(batch, row, column), value);
  }
  template <class Function>
  void assign(Function value_at) {
    for (std::int64_t batch = 0; batch < shape[0]; ++batch)
      for (std::int64_t row = 0; row < shape[1]; ++row)
        for (std::int64_t column = 0; column < shape[2]; ++column)
          set(batch, row, column, value_at(batch, row, column));
  }

  std::array<std::int64_t, 3> shape;
  Storage storage;
  std::int64_t first = 8;
  std::vector<std::uint8_t> bytes;
};

Array whole_numbers(Random& random, DataType type, const std::array<std::int64_t, 3>& shape, bool may_broadcast = true,
                    int limit = 3, bool is_tidy = false) {
  Array array(random, type, shape, may_broadcast, is_tidy);
  array.assign([&](auto...) { return random.between(format_of(type).is_signed ? -limit : 0, limit); });
  return array;
}

struct RandomOperand {
  RandomOperand(Random& random, DataType type, const std::array<std::int64_t, 3>& shape, int limit = 3,
                bool is_tidy = false)
      : elements(whole_numbers(random, type, shape, true, limit, is_tidy)), source{elements.storage} {}

  // Under groups of K there are more blocks than K alone needs.
  void add_blocks(Random& random, std::int64_t depth, std::int64_t spare_blocks = 0) {
    const auto block_rows = random.one_of<std::int64_t>({1, 1, 3, 32, 128, Block::whole});
    const std::array shape = {elements.shape[0], divide_up(elements.shape[1], block_rows),
                              divide_up(elements.shape[2], depth) + spare_blocks};
    if (random.between(0, 5) > 0) {
      scales = whole_numbers(random, random.one_of({f32, f16, bf16, ue4m3, ue8m0}), shape);
      if (scales->storage.type == ue8m0) scales->assign([&](auto...) { return random.one_of({1, 2, 4}); });
      source.scales = Scales{scales->storage, block_rows, depth};
    }
    if (format_of(elements.storage.type).is_float() || random.between(0, 1) == 0) return;
    zero_points = whole_numbers(random, random.one_of({u4, s8, s32}), shape);
    source.zero_points = Scales{zero_points->storage, block_rows, depth};
  }

  Bindings::Operand bind() {
    return {elements.data(), scales ? scales->data() : nullptr, zero_points ? zero_points->data() : nullptr};
  }

  // Of the elements in `depth`, whose blocks follow those of the groups that had the depths `earlier`.
  std::vector<double> values(std::int64_t batch, std::int64_t row, Range depth,
                             const std::vector<std::int64_t>& earlier = {}) const {
    const auto in_block = [&](const Array& array, const Scales& blocks, std::int64_t l) {
      std::int64_t block = l / blocks.block_depth;
      for (const std::int64_t length : earlier)
        if (blocks.block_depth != Block::whole) block += divide_up(length, blocks.block_depth);
      return array.at(batch, row / blocks.block_rows, block);
    };
    std::vector<double> all;
    for (std::int64_t l = 0; l < depth.count; ++l)
      all.push_back((elements.at(batch, row, depth.first + l) -
                     (zero_points ? in_block(*zero_points, *source.zero_points, l) : 0)) *
                    (scales ? in_block(*scales, *source.scales, l) : 1));
    return all;
  }

  Array elements;
  std::optional<Array> scales, zero_points;
  Source source;
};

RandomOperand any_operand(Random& random, const std::array<std::int64_t, 3>& shape, std::int64_t spare_blocks = 0) {
  RandomOperand operand(random, random.one_of({f32, f32, tf32, f16, bf16, e4m3, e5m2, e3m2, e2m1, s8, u8, s4, u4, u2}),
                        shape, 3, random.between(0, 2) == 0);
  if (random.between(0, 1) == 0)
    operand.add_blocks(random, random.one_of<std::int64_t>({1, 7, 16, 32, 128, 300, Block::whole}), spare_blocks);
  return operand;
}

double dot(const std::vector<double>& left, const std::vector<double>& right) {
  const double *x = left.data(), *y = right.data(), *end = x + left.size();
  double total = 0;
  while (x != end) total += *x++ * *y++;
  return total;
}

// Calls visit(batch, row, column, sum).
template <class Visit>
void for_each_sum(const RandomOperand& a, const RandomOperand& b, Visit visit) {
  const auto [batch_count, m, k] = a.elements.shape;
  for (std::int64_t batch = 0; batch < batch_count; ++batch) {
    std::vector<std::vector<double>> rows;
    for (std::int64_t row = 0; row < m; ++row) rows.push_back(a.values(batch, row, {0, k}));
    for (std::int64_t column = 0; column < b.elements.shape[1]; ++column) {
      const std::vector<double> weights = b.values(batch, column, {0, k});
      for (std::int64_t row = 0; row < m; ++row) visit(batch, row, column, dot(rows[row], weights));
    }
  }
}

// It stores the sums as they are.
Contraction bare(const RandomOperand& a, const RandomOperand& b, const Array& d, DataType sums = f32) {
  const auto [batch_count, m, k] = a.elements.shape;
  const Shape shape = {m, b.elements.shape[1]};
  const Graph graph = {{}, {Accumulator{shape}}, {shape}, {{0, d.storage.type}}, sums == f32 ? f32 : f64};
  return {batch_count, m, shape.columns, k, a.source, b.source, false, false, graph, {}, {d.storage}, sums};
}

// On every target, with any number of threads. The outputs start as `blank`, and the first may be C.
void expect_outputs(Random& random, const Contraction& contraction, Bindings bindings, const std::vector<Array>& blank,
                    const std::vector<Array>& expected, int c = -1) {
  const Engine engine(contraction);
  std::vector<double> workspace(divide_up(engine.workspace_bytes(), sizeof(double)), NAN);
  for (const Kernels* kernels : all_kernels()) {
    std::vector<Array> outputs = blank;
    bindings.outputs.clear();
    for (Array& output : outputs) bindings.outputs.push_back(output.data());
    if (c >= 0) bindings.inputs[c].data = outputs.front().data();
    engine.run(*kernels, bindings, workspace.data(), random.between(1, 7));
    for (std::size_t index = 0; index < outputs.size(); ++index)
      ASSERT_TRUE(outputs[index].bytes == expected[index].bytes)
          << kernels->target << ", output " << index << ": " << contraction.batch_count << " of " << contraction.m
          << "x" << contraction.n << "x" << contraction.k << " in " << name_of(contraction.a.storage.type) << " and "
          << name_of(contraction.b.storage.type);
  }
}

// D = alpha * acc + D, in place, and E = bf16(acc) - extra. Whole numbers make every sum exact.
void expect_exact(Random& random, std::int64_t batch_count, std::int64_t m, std::int64_t n, std::int64_t k) {
  RandomOperand a = any_operand(random, {batch_count, m, k}), b = any_operand(random, {batch_count, n, k});
  const DataType d_type = random.one_of({f32, f16, bf16});
  const Array c = whole_numbers(random, d_type, {batch_count, m, n}, false);
  const Array blank(random, f32, {batch_count, m, n}, false);
  Array extra = whole_numbers(random, f16, {batch_count, m, n});
  Contraction contraction = bare(a, b, c, random.one_of({f32, f32, f64}));
  contraction.epilogue = {
      .inputs = {{"alpha"}, {"c", d_type, InputShape::full}, {"extra", f16, InputShape::full}},
      .nodes = {Accumulator{{m, n}}, Load{0}, Apply{Primitive::multiply, {1, 0}}, Load{1},
                Apply{Primitive::add, {2, 3}}, Cast{bf16, {0}}, Load{2}, Apply{Primitive::subtract, {5, 6}}},
      .shapes = {{m, n}, {}, {m, n}, {m, n}, {m, n}, {m, n}, {m, n}, {m, n}},
      .outputs = {{4, d_type}, {7, f32}},
      .precision = contraction.sums};
  contraction.inputs = {{}, c.storage, extra.storage};
  contraction.outputs = {c.storage, blank.storage};

  Array d = c, e = blank;
  for_each_sum(a, b, [&](auto batch, auto row, auto column, double sum) {
    d.set(batch, row, column, 0.5 * sum + c.at(batch, row, column));
    e.set(batch, row, column, decode(bf16, encode(bf16, sum)) - extra.at(batch, row, column));
  });
  expect_outputs(random, contraction, {a.bind(), b.bind(), {{.value = 0.5}, {}, {extra.data()}}}, {c, blank}, {d, e},
                 1);
}

TEST(CpuEngine, WholeNumbersAreExactForAnyTypesStridesAndScales) {
  Random random(1);
  for (int round = 0; round < 150 && !HasFailure(); ++round) {
    const int batch_count = random.between(0, 3), m = random.between(0, 40), n = random.between(0, 40);
    expect_exact(random, batch_count, m, n, random.between(0, 40));
  }
}

TEST(CpuEngine, ProblemsMaySpanManyTilesAndBlocks) {
  Random random(2);
  for (int round = 0; round < 5; ++round) {
    expect_exact(random, 1, max_tile_rows + 5, 9, 5);
    expect_exact(random, 1, 9, max_tile_rows + 5, 5);
    expect_exact(random, 2, 19, 35, 2 * block_depth + 9);
    expect_exact(random, 1, 3, 290, block_depth + 9);
    expect_exact(random, 1, 300, 1, block_depth + 1);
  }
  expect_exact(random, 1, band_rows + 5, 270, block_depth + 3);
}

void expect_bare(Random& random, RandomOperand& a, RandomOperand& b, DataType sums) {
  const Array blank(random, sums, {a.elements.shape[0], a.elements.shape[1], b.elements.shape[1]}, false);
  Array d = blank;
  for_each_sum(a, b, [&](auto batch, auto row, auto column, double sum) {
    d.set(batch, row, column, sums == s32 ? static_cast<std::int32_t>(static_cast<std::int64_t>(sum)) : sum);
  });
  expect_outputs(random, bare(a, b, blank, sums), {a.bind(), b.bind()}, {blank}, {d});
}

TEST(CpuEngine, IntegersAreExactAndWrap) {
  Random random(4);
  for (int round = 0; round < 40 && !HasFailure(); ++round) {
    const auto operand = [&](int rows, int k) {
      return RandomOperand(random, random.one_of({s8, s8, u8, u8, s4, u4, s2, b1}), {1, rows, k}, 255, round % 2 == 0);
    };
    const int k = random.between(0, round < 30 ? 70 : 1100);
    RandomOperand a = operand(random.between(1, 30), k), b = operand(random.between(1, 40), k);
    expect_bare(random, a, b, s32);
  }
  for (const bool is_tidy : {false, true}) {
    RandomOperand large(random, u8, {1, 1, 40'001}, 0, is_tidy);
    large.elements.assign([](auto...) { return 255; });
    expect_bare(random, large, large, s32);
  }
}

TEST(CpuEngine, BitsAreCountedUnderAndOrXor) {
  Random random(5);
  for (const int k : {0, 1, 31, 77, 256, 32 * block_depth + 45}) {
    const int m = k > 1000 ? 3 : 13, n = k > 1000 ? 2 : 35;
    RandomOperand a(random, b1, {1, m, k}, 1, true), b(random, b1, {1, n, k}, 1);
    expect_bare(random, a, b, s32);

    const Array blank(random, s32, {1, m, n}, false);
    Array d = blank;
    const std::vector<double> ones(k, 1);
    for_each_sum(a, b, [&](auto batch, auto row, auto column, double both) {
      d.set(batch, row, column,
            dot(a.values(0, row, {0, k}), ones) + dot(b.values(0, column, {0, k}), ones) - 2 * both);
    });
    Contraction contraction = bare(a, b, blank, s32);
    contraction.math = Math::xor_count;
    expect_outputs(random, contraction, {a.bind(), b.bind()}, {blank}, {d});
  }
}

TEST(CpuEngine, F64KeepsAllItsBits) {
  Random random(6);
  RandomOperand a(random, f64, {1, 15, 300}, 1 << 28), b(random, f64, {1, 21, 300}, 1 << 15);
  expect_bare(random, a, b, f64);
}

TEST(CpuStreaming, FewRowsAreExactForEveryKernelAndBlock) {
  Random random(7);
  for (const DataType type : {f32, f16, bf16, e4m3, e5m2, e2m1, s8, u8, s4, u4})
    for (const std::int64_t depth : {0L, 16L, 32L, 128L, 4096L, Block::whole}) {
      const int k = depth == 4096 ? 4100 : random.between(130, 400), few = random.one_of({1, 1, 2, 5, 7});
      const int many = depth == 4096 ? 8 : random.one_of({9, 70});
      RandomOperand a(random, random.one_of({f32, bf16}), {1, few, k}, 2);
      RandomOperand b(random, type, {1, many, k}, type == u8 ? 200 : 15, true);
      if (depth > 0) b.add_blocks(random, depth);
      for (const Kernels* kernels : all_kernels())
        ASSERT_TRUE(kernels->dots == nullptr || depth < 128 || Streaming::of(*kernels, b.source, k, f32))
            << name_of(type);
      expect_bare(random, a, b, f32);
      if (depth == 128) expect_bare(random, b, a, f32);
    }
}

TEST(CpuStreaming, EveryCodeMeetsOrdinaryAndExtremeActivations) {
  constexpr int k = 128;
  Random random(8);
  for (const DataType type : {e4m3, e5m2, e2m1, s8, u8, s4, u4})
    for (const double size : {1.0, 0x1p-133, 0x1p110}) {
      const int codes = 1 << bits_of(type);
      RandomOperand a(random, f32, {1, 1, k}, 0, true), b(random, type, {1, codes, k}, 0, true);
      b.elements.storage.row_stride = b.source.storage.row_stride = k;
      a.elements.assign([&](auto...) { return size; });
      b.elements.assign([&](auto, auto row, auto l) { return l == row % k ? decode(type, row) : 0; });
      for (int code = 0; bits_of(type) == 8 && code < codes; ++code)
        b.elements.bytes[b.elements.offset(0, code, code % k)] = code;  // Encoding would saturate an infinity.
      for (const Kernels* kernels : all_kernels()) {
        Array d(random, f32, {1, 1, codes}, false);
        Engine(bare(a, b, d)).run(*kernels, {a.bind(), b.bind(), {}, {d.data()}}, nullptr, 1);
        for (int code = 0; code < codes; ++code) {
          const double expected = decode(type, code) * size, found = d.at(0, 0, code);
          ASSERT_TRUE(found == expected || (std::isnan(found) && std::isnan(expected)))
              << kernels->target << ": code " << code << " of " << name_of(type) << " times " << size << " is "
              << found;
        }
      }
    }
}

TEST(CpuEngine, TrianglesAreSkippedAndNeverWritten) {
  Random random(9);
  for (int round = 0; round < 16 && !HasFailure(); ++round) {
    const Triangle triangle = round % 2 == 0 ? Triangle::lower : Triangle::upper;
    const auto is_kept = [&](auto row, auto column) { return round % 2 == 0 ? column <= row : column >= row; };
    const int shift = round / 2 % 2, order = round < 4 ? 270 >> shift : random.between(1, 60);
    RandomOperand a(random, f32, {1, order, order << shift}), b(random, f32, {1, 20, order << shift});
    a.elements = Array(random, f32, a.elements.shape, false);
    a.elements.assign([&](auto, auto row, auto l) { return is_kept(row, l >> shift) ? random.between(1, 3) : 0; });
    a.source = {.storage = a.elements.storage, .form = {Structure::triangular, triangle}, .depth_shift = shift};
    expect_bare(random, a, b, f32);
    expect_bare(random, b, a, f64);

    RandomOperand left(random, f16, {1, order, 5}), right(random, f16, {1, order << shift, 5});
    const Array blank(random, f32, {1, order, order << shift}, false);
    Array d = blank;
    for_each_sum(left, right, [&](auto batch, auto row, auto column, double sum) {
      if (is_kept(row, column >> shift)) d.set(batch, row, column, sum);
    });
    Contraction contraction = bare(left, right, blank);
    contraction.written = {triangle, shift};
    expect_outputs(random, contraction, {left.bind(), right.bind()}, {blank}, {d});
  }
}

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

// Calls visit(number, digits, rest) with each number below `count`, read as positions or taps.
template <class Visit>
void for_each_place(const Windows& windows, std::int64_t Windows::Axis::* base, std::int64_t count, Visit visit) {
  const std::int64_t width = windows.axes[2].*base, height = windows.axes[1].*base;
  for (std::int64_t i = 0; i < count; ++i)
    visit(i, std::array<std::int64_t, 3>{0, i / width % height, i % width}, i / width / height);
}

TEST(CpuWindows, TheyMultiplyLikeTheMatrixThatTheyStandFor) {
  Random random(12);
  for (int round = 0; round < 60 && !HasFailure(); ++round) {
    const DataType type = random.one_of({f32, f32, bf16, f64, s8, u4, b1});
    const DataType sums = type == f64 ? f64 : format_of(type).is_float() ? f32 : s32;
    const int entries = random.between(1, 2), n = random.one_of({1, 5, 20});
    Windows windows = {.images = random.between(1, 2), .channels = random.one_of({1, 3, 9, 45})};
    for (Windows::Axis& axis : std::span(windows.axes).last(2))
      axis = {random.between(1, 9),     0,
              random.between(1, 9),     random.between(1, 2),
              random.between(-2, 2),    random.between(1, 3),
              random.one_of({1, 2, -1})};
    Windows::Axis &height = windows.axes[1], &width = windows.axes[2];
    RandomOperand image(random, type, {entries, windows.images * height.extent * width.extent, windows.channels});
    width.stride = image.source.storage.row_stride;
    height.stride = width.stride * width.extent;
    windows.image_stride = height.stride * height.extent;
    windows.channel_stride = image.source.storage.column_stride;

    const std::int64_t m = windows.images * height.positions * width.positions, taps = height.taps * width.taps;
    const std::int64_t channels = windows.channels, k = taps * channels;
    RandomOperand unfolded(random, type, {entries, m, k}), filter(random, type, {entries, n, k});
    unfolded.elements = Array(random, type, {entries, m, k}, false);
    for_each_place(windows, &Windows::Axis::positions, m, [&](auto row, auto position, auto number) {
      for_each_place(windows, &Windows::Axis::taps, taps, [&](auto index, auto tap, auto) {
        const auto place = [&](int i) {
          return windows.axes[i].origin + position[i] * windows.axes[i].step + tap[i] * windows.axes[i].dilation;
        };
        const std::int64_t rows = windows.axes[1].extent, columns = windows.axes[2].extent;
        const bool is_inside = place(1) >= 0 && place(1) < rows && place(2) >= 0 && place(2) < columns;
        for (int entry = 0; entry < entries; ++entry)
          for (std::int64_t c = 0; c < channels; ++c)
            unfolded.elements.set(
                entry, row, index * channels + c,
                is_inside ? image.elements.at(entry, (number * rows + place(1)) * columns + place(2), c) : 0);
      });
    });

    // Forward, to every other row. The filter is stored with its taps last, or as a plain matrix.
    RandomOperand stored = filter;
    const std::int64_t step = stored.source.storage.column_stride;
    stored.source.tap_strides = {0, width.taps * channels * step, channels * step};
    if (round % 2 == 0) {
      stored.source.tap_strides = {0, width.taps * step, step};
      stored.source.storage.column_stride = taps * step;
      filter.elements.assign([&](auto entry, auto row, auto l) {
        return stored.elements.at(entry, row, l % channels * taps + l / channels);
      });
    }
    const int apart = round % 3 == 0 ? 2 : 1;
    const Array blank(random, sums, {entries, m * apart, n}, false);
    Array d = blank;
    for_each_sum(unfolded, filter,
                 [&](auto entry, auto row, auto column, double sum) { d.set(entry, row * apart, column, sum); });
    Contraction forward = bare(unfolded, stored, blank, sums);
    forward.a = image.source;
    forward.a.windows = windows;
    if (apart > 1) forward.spread = {2 * height.positions * width.positions, {0, 2 * width.positions, 2}};
    expect_outputs(random, forward, {image.bind(), stored.bind()}, {blank}, {d});

    RandomOperand gradient(random, type, {entries, n, m}), turned = unfolded;
    std::swap(turned.elements.shape[1], turned.elements.shape[2]);
    std::swap(turned.elements.storage.row_stride, turned.elements.storage.column_stride);
    const Array blank_filter(random, sums, {entries, n, k}, false);
    d = blank_filter;
    for_each_sum(gradient, turned,
                 [&](auto entry, auto row, auto column, double sum) { d.set(entry, row, column, sum); });
    Contraction backward = bare(gradient, turned, blank_filter, sums);
    backward.b = image.source;
    windows.pixels_run_along_k = true;
    backward.b.windows = windows;
    expect_outputs(random, backward, {gradient.bind(), image.bind()}, {blank_filter}, {d});
  }
}

// Row-major F32 throughout.
Contraction plain(std::int64_t m, std::int64_t n, std::int64_t k) {
  const Source source = {{f32, 0, k, 1}};
  return {1,
          m,
          n,
          k,
          source,
          source,
          false,
          false,
          {{}, {Accumulator{{m, n}}}, {{m, n}}, {{0, f32}}},
          {},
          {{f32, 0, n, 1}}};
}

TEST(CpuEngine, BitsNeverDependOnThreadsAndUnderBatchInvarianceNotOnOtherRows) {
  constexpr std::size_t m = 80, n = 170, k = 600;
  Random random(3);
  std::vector<float> a(m * k), b(n * k);
  for (std::vector<float>* operand : {&a, &b})
    for (float& value : *operand) value = static_cast<float>(random.between(-1000, 1000)) / 997;
  for (const Kernels* kernels : all_kernels())
    for (const Storage& weights : {Storage{f32, 0, k, 1}, Storage{f32, 0, 1, n}}) {
      const auto result = [&](std::size_t rows, int threads, bool is_invariant) {
        Contraction contraction = plain(static_cast<std::int64_t>(rows), n, k);
        contraction.b.storage = weights;
        contraction.batch_invariant = is_invariant;
        std::vector<float> d(rows * n);
        Engine(contraction).run(*kernels, {{a.data()}, {b.data()}, {}, {d.data()}}, nullptr, threads);
        return d;
      };
      const std::vector<float> all = result(m, 1, true);
      for (const std::size_t rows : {m, 1UL, 7UL, 16UL, 37UL}) {
        const int threads = random.one_of({2, 5, 64});
        SCOPED_TRACE(testing::Message() << kernels->target << ": " << rows << " rows on " << threads << " threads");
        EXPECT_TRUE(result(rows, threads, false) == result(rows, 1, false));
        const std::vector<float> d = result(rows, threads, true);
        EXPECT_TRUE(std::equal(d.begin(), d.end(), all.begin()));
      }
    }
}

TEST(CpuEngine, OffsetsHaveSixtyFourBits) {
  constexpr std::int64_t stride = (1LL << 32) + 1;
  constexpr std::size_t bytes = (2 * stride + 1) * sizeof(float);
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) GTEST_SKIP() << "the system does not lend " << bytes << " bytes of addresses";
  auto* column = static_cast<float*>(memory);
  for (int row = 0; row < 3; ++row) column[row * stride] = static_cast<float>(row + 1);
  Contraction contraction = plain(3, 3, 1);
  contraction.a.storage.row_stride = contraction.b.storage.row_stride = stride;
  std::vector<float> d(9);
  plan(contraction).plans.at(0)->run({{column}, {column}, {}, {d.data()}}, nullptr, nullptr);
  munmap(memory, bytes);
  EXPECT_EQ(d, std::vector<float>({1, 2, 3, 2, 4, 6, 3, 6, 9}));
}

}  // namespace
}  // namespace stiletto::cpu
