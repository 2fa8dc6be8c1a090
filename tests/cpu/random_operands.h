#pragma once
// Operands of random types, strides and scales, and a check of the engine's outputs on every target.

#include <gtest/gtest.h>

#include <cmath>
#include <numeric>
#include <random>
#include <span>

#include "cpu/engine.h"
#include "cpu/targets.h"
#include "numeric/scalar.h"
#include "numeric/types.h"
#include "runtime/integers.cuh"

namespace stiletto::cpu {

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

inline Array whole_numbers(Random& random, DataType type, const std::array<std::int64_t, 3>& shape,
                           bool may_broadcast = true, int limit = 3, bool is_tidy = false) {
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

inline RandomOperand any_operand(Random& random, const std::array<std::int64_t, 3>& shape,
                                 std::int64_t spare_blocks = 0) {
  RandomOperand operand(random, random.one_of({f32, f32, tf32, f16, bf16, e4m3, e5m2, e3m2, e2m1, s8, u8, s4, u4, u2}),
                        shape, 3, random.between(0, 2) == 0);
  if (random.between(0, 1) == 0)
    operand.add_blocks(random, random.one_of<std::int64_t>({1, 7, 16, 32, 128, 300, Block::whole}), spare_blocks);
  return operand;
}

inline double dot(const std::vector<double>& left, const std::vector<double>& right) {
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
inline Contraction bare(const RandomOperand& a, const RandomOperand& b, const Array& d, DataType sums = f32) {
  const auto [batch_count, m, k] = a.elements.shape;
  const epilogue::Shape shape = {m, b.elements.shape[1]};
  const epilogue::Graph graph = {
      {}, {epilogue::Accumulator{shape}}, {shape}, {{0, d.storage.type}}, sums == f32 ? f32 : f64};
  return {batch_count, m, shape.columns, k, a.source, b.source, false, false, graph, {}, {d.storage}, sums};
}

// On every target, with any number of threads. The outputs start as `blank`, and the first may be C.
inline void expect_outputs(Random& random, const Contraction& contraction, Bindings bindings,
                           const std::vector<Array>& blank, const std::vector<Array>& expected, int c = -1) {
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

}  // namespace stiletto::cpu
