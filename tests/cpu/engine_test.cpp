#include "cpu/engine.h"

#include <gtest/gtest.h>
#include <sys/mman.h>

#include <cmath>
#include <limits>
#include <span>

#include "cpu/planner.h"
#include "cpu/random_operands.h"
#include "cpu/streaming.h"
#include "cpu/targets.h"
#include "numeric/scalar.h"
#include "numeric/types.h"
#include "runtime/integers.cuh"

namespace stiletto::cpu {
namespace {

using namespace epilogue;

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
