#include "stiletto/gemm.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <cmath>

#include "problem/inference.h"
#include "reference/verify.h"
#include "runtime/threads.h"
#include "stiletto/fill.h"
#include "stiletto/operation.h"
#include "stiletto/quantize.h"
#include "support/backends.h"
#include "support/errors.h"

namespace stiletto {
namespace {

using Type = DataType;

// Quantized on the host, so that only GEMM's own kernels are compiled.
class ResidentOperand {
 public:
  ResidentOperand(const QuantizationScheme& scheme, const Extents& shape, std::uint64_t seed, Device device)
      : quantized(scheme, shape, device) {
    const Tensor input(Type::f32, shape);
    fill(input, Distribution::gaussian(0.5, 3), seed);
    const Quantized on_host = quantize(input, scheme);
    copy(on_host.data, quantized.data);
    for (const auto part : {&OperandView::scales, &OperandView::zero_points, &OperandView::tensor_scale})
      if (on_host.*part) copy(*(on_host.*part), *(quantized.*part));
    values = on_host.dequantize();
  }

  Quantized quantized;
  Tensor values;
};

class QuantizedGemm : public OnEachBackend {};
RUN_ON_EACH_BACKEND(QuantizedGemm);

TEST_P(QuantizedGemm, ReadsEverySchemeAsItIs) {
  const QuantizationScheme fp8 = {Type::e4m3, {1, 128}};
  const std::vector<std::pair<QuantizationScheme, QuantizationScheme>> pairs = {
      {parse_scheme("mxfp8"), parse_scheme("mxfp6")},
      {parse_scheme("nvfp4"), parse_scheme("nvfp4")},
      {fp8, parse_scheme("mxfp4")},
      {{Type::s8, Block::per_row()}, {.type = Type::u4, .block = {1, 64}, .zero_points = true}},
      {{Type::e4m3, Block::per_row(), Type::bf16},
       {.type = Type::s4, .block = {5, 50}, .scale_type = Type::f16, .zero_points = true}}};
  // Side by side, so that their kernels compile together.
  parallel_for(std::ssize(pairs), [&](std::int64_t index) {
    SCOPED_TRACE(fmt::format("pair {}", index));
    const std::int64_t m = 33, n = 40, k = index == 4 ? 131 : 200;
    const ResidentOperand a(pairs[index].first, {2, m, k}, 1, device()), b(pairs[index].second, {n, k}, 2, device());
    const Tensor d(Type::f32, {2, m, n}, Layout::row_major, device()), plain(Type::f32, {2, m, n});
    const GemmArguments arguments = {.a = a.quantized, .b = b.quantized.transposed(), .d = d};
    const Operation operation(infer_problem(arguments), {GetParam()});
    operation.prepare();
    operation.run(arguments);
    using reference::Accumulation;
    const reference::Verdict verdict =
        reference::verify(operation.problem(), arguments,
                          operation.kernel().tensor_cores ? Accumulation::tensor_cores : Accumulation::f32);
    EXPECT_TRUE(verdict.passed) << operation.name() << ": " << verdict.summary;

    gemm(a.values, b.values.view().transposed(), plain);
    EXPECT_THAT(read_values(d), testing::Pointwise(testing::DoubleNear(0.01), read_values(plain)));
  });
}

TEST(QuantizedGemmOnHost, ZeroPointsAndTensorScalesHaveTheirMeaning) {
  const Quantized a({.type = Type::u4, .block = {1, 2}, .zero_points = true, .tensor_scale = true}, {1, 3});
  write_values(std::vector{9.0, 2.0, 15.0}, a.data);
  write_values(std::vector{8.0, 5.0}, *a.zero_points);
  write_values(std::vector{2.0, 0.5}, *a.scales);
  write_values(std::vector{3.0}, *a.tensor_scale);
  const Tensor b(Type::f32, {3, 1}), d(Type::f32, {1, 1});
  write_values(std::vector{1.0, 10.0, 100.0}, b);
  for (const Backend backend : {Backend::cpu, Backend::reference}) {
    fill(d, Distribution::constant(0));
    gemm(a, b, d, {.backend = backend});
    EXPECT_EQ(read_values(d)[0], 3 * (2 * 1 - 2 * 6 * 10 + 0.5 * 10 * 100));
  }

  GemmArguments arguments = {.a = a, .b = b, .d = d};
  const Operation operation(infer_problem(arguments), {Backend::cpu});
  arguments.a.zero_points.reset();
  EXPECT_TRUE(fails_with(Status::invalid_argument, {"a.zero_points is missing"}, [&] { operation.run(arguments); }));
}

}  // namespace
}  // namespace stiletto
