// Faults that GEMM libraries are known to have had. Each test runs on every operation of the manifest.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <cmath>
#include <cstdint>
#include <functional>
#include <limits>
#include <vector>

#include "library/precompile.h"
#include "problem/inference.h"
#include "reference/verify.h"
#include "runtime/memory.h"
#include "stiletto/stiletto.h"
#include "support/backends.h"
#include "support/guarded_tensor.h"

namespace stiletto {
namespace {

using enum DataType;
using Formula = std::function<double(std::int64_t row, std::int64_t column)>;

constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

Formula all(double value) {
  return [value](std::int64_t, std::int64_t) { return value; };
}

TensorView first_columns(TensorView view, std::int64_t count) {
  view.shape[-1] = count;
  return view;
}

testing::AssertionResult holds(const TensorView& view, const Formula& right) {
  const std::vector<double> values = read_values(view);
  for (std::int64_t row = 0, i = 0; row < view.shape[0]; ++row)
    for (std::int64_t column = 0; column < view.shape[1]; ++column, ++i)
      if (values[i] != right(row, column))
        return testing::AssertionFailure()
               << fmt::format("[{}, {}] is {}, not {}", row, column, values[i], right(row, column));
  return testing::AssertionSuccess();
}

// B is written N x K, as weights are, and passed transposed.
class ExactValues : public OnEachBackend {
 protected:
  static Tensor matrix(DataType type, std::int64_t rows, std::int64_t columns, const Formula& formula = all(1)) {
    std::vector<double> values;
    for (std::int64_t row = 0; row < rows; ++row)
      for (std::int64_t column = 0; column < columns; ++column) values.push_back(formula(row, column));
    const Tensor tensor(type, {rows, columns});
    write_values(values, tensor);
    return tensor.to(device());
  }

  static std::vector<Operation> operations_for(const GemmArguments& arguments, const std::string& epilogue = "") {
    GemmProblem problem = infer_problem(arguments);
    problem.epilogue = epilogue;
    const std::vector<Operation> operations = Manifest(problem, {.backend = GetParam()}).operations();
    EXPECT_FALSE(operations.empty());
    precompile(operations, std::vector(operations.size(), arguments));
    return operations;
  }

  static void poison_packed(const TensorView& view) {
    fill_bytes(view.data, view.device, poison, byte_span(view).size());
  }

  // Makes an F32 D of its own.
  static void expect_result(GemmArguments arguments, const Formula& right, const std::string& epilogue = "") {
    const Tensor d(f32, {arguments.a.data.shape[0], arguments.b.data.shape[1]}, Layout::row_major, device());
    arguments.d = d;
    for (const Operation& operation : operations_for(arguments, epilogue)) {
      poison_packed(d);
      operation.run(arguments);
      EXPECT_TRUE(holds(d, right)) << operation.name();
    }
  }

  // Ones of E4M3, with a scale for each block of 128 x 128 that depends only on the band of rows.
  static void expect_banded_result(std::int64_t m, std::int64_t n, std::int64_t k, const std::vector<double>& a_bands,
                                   const std::vector<double>& b_bands, const std::vector<std::vector<double>>& right) {
    const auto scales = [&](const std::vector<double>& bands) {
      return matrix(f32, std::ssize(bands), k / 128, [&](std::int64_t band, std::int64_t) { return bands[band]; });
    };
    const Tensor a = matrix(e4m3, m, k), b = matrix(e4m3, n, k), a_scales = scales(a_bands), b_scales = scales(b_bands);
    expect_result(
        {.a = {a, a_scales, {128, 128}}, .b = {b.view().transposed(), b_scales.view().transposed(), {128, 128}}},
        [&](std::int64_t row, std::int64_t column) { return right[row / 128][column / 128]; });
  }
};
RUN_ON_EACH_BACKEND(ExactValues);

TEST_P(ExactValues, APartialBlockHasAScaleOfItsOwn) {
  expect_banded_result(130, 192, 256, {1, 2}, {1, 4}, {{256, 1024}, {512, 2048}});
}

TEST_P(ExactValues, AScaleStaysInItsBandOfRows) {
  expect_banded_result(256, 256, 128, {3, 5}, {1, 0.5}, {{384, 192}, {640, 320}});
}

TEST_P(ExactValues, ScalesAreNotRoundedToPowersOfTwo) { expect_banded_result(128, 128, 128, {0.75}, {1.5}, {{144}}); }

TEST_P(ExactValues, AViewKeepsItsRowStride) {
  const Formula ones_then_nan = [](std::int64_t, std::int64_t column) { return column < 128 ? 1 : not_a_number; };
  for (const DataType type : {bf16, e4m3}) {
    for (const bool pads_a : {true, false}) {
      const Tensor a = matrix(type, 4, pads_a ? 256 : 128, ones_then_nan);
      const Tensor b = matrix(type, 16, pads_a ? 128 : 256, ones_then_nan);
      const Tensor sevens = matrix(f32, 4, 32, all(-7)), buffer = matrix(f32, 4, 32);
      const GemmArguments arguments = {
          .a = first_columns(a, 128), .b = first_columns(b, 128).transposed(), .d = first_columns(buffer, 16)};
      for (const Operation& operation : operations_for(arguments)) {
        copy(sevens, buffer);
        operation.run(arguments);
        EXPECT_TRUE(holds(buffer, [](std::int64_t, std::int64_t column) { return column < 16 ? 128 : -7; }))
            << operation.name() << (pads_a ? ", A padded" : ", B padded");
      }
    }
  }
}

TEST_P(ExactValues, RowsMayLieBeyond32BitOffsets) {
  constexpr std::int64_t stride = std::int64_t{1} << 30;
  // Of these 2 GiB the host only ever maps three pages.
  const std::shared_ptr<void> memory = allocate(device(), 2 * stride + 16);
  for (std::int64_t row = 0; row < 3; ++row)
    copy(matrix(e4m3, 1, 16, all(static_cast<double>(row + 1))),
         packed_view(static_cast<char*>(memory.get()) + row * stride, e4m3, {1, 16}, Layout::row_major, device()));
  const Tensor b = matrix(e4m3, 16, 16);
  expect_result({.a = TensorView{memory.get(), e4m3, {3, 16}, {stride, 1}, device()}, .b = b.view().transposed()},
                [](std::int64_t row, std::int64_t) { return 16 * (row + 1); });
}

TEST_P(ExactValues, AResultMayHaveOverTwoBillionElements) {
  constexpr std::int64_t m = 65600, n = 32768;
  if (!device().is_cuda() || gpu_properties(0).memory_bytes < 4 * m * n) GTEST_SKIP() << "it needs a GPU with 8 GB";
  const Tensor a = matrix(e4m3, m, 16), b = matrix(e4m3, n, 16), d(bf16, {m, n}, Layout::row_major, device());
  const GemmArguments arguments = {.a = a, .b = b.view().transposed(), .d = d};

  // Four gigabytes would take long to fetch, so the reference adds up each row where it is.
  const Tensor ones = matrix(bf16, n, 1), totals(f64, {m, 1}, Layout::row_major, device());
  const GemmArguments totalling = {.a = d, .b = ones, .d = totals};
  const TensorView last_row =
      packed_view(static_cast<std::uint16_t*>(d.view().data) + (m - 1) * n, bf16, {1, n}, Layout::row_major, device());
  for (const Operation& operation : operations_for(arguments)) {
    poison_packed(d);
    operation.run(arguments);
    reference::gemm(infer_problem(totalling), totalling);
    EXPECT_TRUE(holds(totals, all(16 * n))) << "the rows' totals after " << operation.name();
    EXPECT_TRUE(holds(last_row, all(16))) << "the last row after " << operation.name();
  }
}

TEST_P(ExactValues, VectorsBroadcastAlongTheirOwnAxes) {
  for (const auto& [m, n] : {std::pair{64, 192}, {192, 64}}) {
    const Tensor a = matrix(bf16, m, 32), b = matrix(bf16, n, 32);
    const Tensor u = matrix(f32, 1, n, [](std::int64_t, std::int64_t column) { return column; });
    const Tensor v = matrix(f32, m, 1, [](std::int64_t row, std::int64_t) { return 1000 * row; });
    const TensorView u_vector = packed_view(u.view().data, f32, {n}, Layout::row_major, device());
    expect_result(
        {.a = a, .b = b.view().transposed(), .inputs = {{"u", u_vector}, {"v", v.view()}}},
        [](std::int64_t row, std::int64_t column) { return 32 + column + 1000 * row; }, "acc + u + v");
  }
}

}  // namespace
}  // namespace stiletto
