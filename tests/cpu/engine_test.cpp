#include "cpu/engine.h"

#include <gtest/gtest.h>
#include <sys/mman.h>

#include <cmath>
#include <random>

#include "cpu/planner.h"
#include "cpu/product.h"
#include "cpu/targets.h"
#include "numeric/scalar.h"
#include "runtime/integers.cuh"

namespace stiletto::cpu {
namespace {

using namespace epilogue;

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

// A batch of matrices with random strides. All memory around its elements is NaN.
struct Array {
  Array(Random& random, DataType type, const std::array<std::int64_t, 3>& extents, bool may_broadcast = true)
      : shape(extents) {
    const int inner = random.between(1, 2);
    std::array<std::int64_t, 3> strides = {};
    std::int64_t span = random.one_of({1, 1, 1, 2});
    for (const int axis : {inner, 3 - inner, 0}) {
      strides[axis] = span * random.one_of({1, 1, 1, 1, 1, 1, -1, may_broadcast ? 0 : 1});
      if (strides[axis] < 0) first += span * shape[axis];
      span = span * (shape[axis] + 1) + random.between(0, 3);
    }
    storage = {type, strides[0], strides[1], strides[2], bits_of(type) / 8};
    bytes.assign((span + first) * bits_of(type) / 8, 0xff);
  }

  void* data() { return bytes.data() + first * bits_of(storage.type) / 8; }
  std::int64_t offset(std::int64_t batch, std::int64_t row, std::int64_t column) const {
    return first + batch * storage.batch_stride + row * storage.row_stride + column * storage.column_stride;
  }
  double at(std::int64_t batch, std::int64_t row, std::int64_t column) const {
    return load_element(storage.type, bytes.data(), offset(batch, row, column));
  }
  template <class Function>
  void assign(Function value_at) {
    for (std::int64_t batch = 0; batch < shape[0]; ++batch)
      for (std::int64_t row = 0; row < shape[1]; ++row)
        for (std::int64_t column = 0; column < shape[2]; ++column)
          store_element(storage.type, bytes.data(), offset(batch, row, column), value_at(batch, row, column));
  }

  std::array<std::int64_t, 3> shape;
  Storage storage;
  std::int64_t first = 3;
  std::vector<std::uint8_t> bytes;
};

Array whole_numbers(Random& random, DataType type, const std::array<std::int64_t, 3>& shape, bool may_broadcast) {
  Array array(random, type, shape, may_broadcast);
  array.assign([&](auto...) { return random.between(-3, 3); });
  return array;
}

struct RandomOperand {
  RandomOperand(Random& random, std::int64_t batch_count, std::int64_t rows, std::int64_t k)
      : elements(whole_numbers(
            random, random.one_of({DataType::f32, DataType::f16, DataType::bf16, DataType::e4m3, DataType::e5m2}),
            {batch_count, rows, k}, true)),
        source{elements.storage} {
    if (random.between(0, 1) == 0) return;
    const auto block_rows = random.one_of<std::int64_t>({1, 3, 32, 128, Block::whole});
    const auto depth = random.one_of<std::int64_t>({1, 7, 32, 128, 300, Block::whole});
    scales =
        whole_numbers(random, DataType::f32, {batch_count, divide_up(rows, block_rows), divide_up(k, depth)}, true);
    source.scales = Scales{scales->storage, block_rows, depth};
  }

  Bindings::Operand bind() { return {elements.data(), scales ? scales->data() : nullptr}; }

  // Scaled, with the last axis varying fastest.
  std::vector<double> values() const {
    std::vector<double> all;
    for (std::int64_t batch = 0; batch < elements.shape[0]; ++batch)
      for (std::int64_t row = 0; row < elements.shape[1]; ++row)
        for (std::int64_t l = 0; l < elements.shape[2]; ++l)
          all.push_back(
              elements.at(batch, row, l) *
              (scales ? scales->at(batch, row / source.scales->block_rows, l / source.scales->block_depth) : 1));
    return all;
  }

  Array elements;
  std::optional<Array> scales;
  Source source;
};

// D = alpha * acc + D, in place, and E = bf16(acc) - extra. Whole numbers make every sum exact.
void expect_exact(Random& random, std::int64_t batch_count, std::int64_t m, std::int64_t n, std::int64_t k) {
  RandomOperand a(random, batch_count, m, k), b(random, batch_count, n, k);
  const DataType d_type = random.one_of({DataType::f32, DataType::f16, DataType::bf16});
  const Array c = whole_numbers(random, d_type, {batch_count, m, n}, false);
  const Array blank(random, DataType::f32, {batch_count, m, n}, false);
  Array extra = whole_numbers(random, DataType::f16, {batch_count, m, n}, true);
  const Graph graph = {
      .inputs = {{"alpha"}, {"c", d_type, InputShape::full}, {"extra", DataType::f16, InputShape::full}},
      .nodes = {Accumulator{{m, n}}, Load{0}, Apply{Primitive::multiply, {1, 0}}, Load{1},
                Apply{Primitive::add, {2, 3}}, Cast{DataType::bf16, {0}}, Load{2}, Apply{Primitive::subtract, {5, 6}}},
      .shapes = {{m, n}, {}, {m, n}, {m, n}, {m, n}, {m, n}, {m, n}, {m, n}},
      .outputs = {{4, d_type}, {7, DataType::f32}}};
  const Contraction contraction = {batch_count,
                                   m,
                                   n,
                                   k,
                                   a.source,
                                   b.source,
                                   false,
                                   false,
                                   graph,
                                   {{}, c.storage, extra.storage},
                                   {c.storage, blank.storage}};

  const std::vector<double> a_values = a.values(), b_values = b.values();
  const auto sum = [&](std::int64_t batch, std::int64_t row, std::int64_t column) {
    const double *left = a_values.data() + (batch * m + row) * k, *right = b_values.data() + (batch * n + column) * k;
    double total = 0;
    for (std::int64_t l = 0; l < k; ++l) total += left[l] * right[l];
    return total;
  };
  Array expected_d = c, expected_e = blank;
  expected_d.assign([&](auto... at) { return 0.5 * sum(at...) + c.at(at...); });
  expected_e.assign(
      [&](auto... at) { return decode(DataType::bf16, encode(DataType::bf16, sum(at...))) - extra.at(at...); });

  for (const Kernels* kernels : all_kernels()) {
    Array d = c, e = blank;
    Engine(contraction)
        .run(*kernels, {a.bind(), b.bind(), {{.value = 0.5}, {d.data()}, {extra.data()}}, {d.data(), e.data()}},
             nullptr, random.between(1, 7));
    ASSERT_TRUE(d.bytes == expected_d.bytes && e.bytes == expected_e.bytes)
        << kernels->target << ": " << batch_count << " of " << m << "x" << n << "x" << k;
  }
}

TEST(CpuEngine, WholeNumbersAreExactForAnyStridesAndScales) {
  Random random(1);
  for (int round = 0; round < 150 && !HasFailure(); ++round) {
    const int batch_count = random.between(0, 3), m = random.between(0, 40), n = random.between(0, 40);
    expect_exact(random, batch_count, m, n, random.between(0, 40));
  }
}

TEST(CpuEngine, ProblemsMaySpanManyTilesAndBlocks) {
  Random random(2);
  for (int round = 0; round < 6; ++round) {
    expect_exact(random, 1, 801, 9, 5);
    expect_exact(random, 1, 9, 801, 5);
    expect_exact(random, 2, 13, 35, 2 * block_depth + 9);
    expect_exact(random, 1, 300, 1, block_depth + 1);
  }
  expect_exact(random, 1, max_tile_rows + 5, max_tile_columns + 3, 9);
}

// Row-major F32 throughout.
Contraction plain(std::int64_t m, std::int64_t n, std::int64_t k) {
  const Source source = {{DataType::f32, 0, k, 1}};
  return {1,
          m,
          n,
          k,
          source,
          source,
          false,
          false,
          {{}, {Accumulator{{m, n}}}, {{m, n}}, {{0, DataType::f32}}},
          {},
          {{DataType::f32, 0, n, 1}}};
}

TEST(CpuEngine, BitsDependNeitherOnThreadsNorOnOtherRows) {
  constexpr std::size_t m = 150, n = 170, k = 600;
  Random random(3);
  std::vector<float> a(m * k), b(n * k), expected(m * n);
  for (std::vector<float>* operand : {&a, &b})
    for (float& value : *operand) value = static_cast<float>(random.between(-1000, 1000)) / 997;
  Engine(plain(m, n, k)).run(best_kernels(), {{a.data()}, {b.data()}, {}, {expected.data()}}, nullptr, 1);

  for (const auto& [rows, threads] : {std::pair<int, int>{m, 2}, {m, 5}, {m, 64}, {1, 1}, {31, 3}}) {
    std::vector<float> d(rows * n);
    Engine(plain(rows, n, k)).run(best_kernels(), {{a.data()}, {b.data()}, {}, {d.data()}}, nullptr, threads);
    EXPECT_TRUE(std::equal(d.begin(), d.end(), expected.begin())) << rows << " rows on " << threads << " threads";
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

TEST(CpuPlanner, RejectsOperandsThatF32CannotHold) {
  Contraction contraction = plain(1, 1, 1);
  contraction.b.storage.type = DataType::f64;
  const Offers offers = plan(contraction);
  EXPECT_TRUE(offers.plans.empty());
  EXPECT_EQ(offers.rejections.size(), 1);
}

}  // namespace
}  // namespace stiletto::cpu
