#include <gtest/gtest.h>

#include <cmath>
#include <cstdint>
#include <vector>

#include "reference/verify.h"
#include "stiletto/fill.h"
#include "support/gpu.h"
#include "tensor/views.h"

namespace stiletto::reference {
namespace {

using enum ConvKind;
using Values = std::vector<double>;

// One convolution's three tensors, any of which may be worked out from the other two.
struct Layer {
  Tensor x, w, y;
  ConvWindow window = {};

  const TensorView& result(ConvKind kind) const { return kind == forward ? y : kind == data_gradient ? x : w; }

  GemmArguments arguments(ConvKind kind) const {
    return {.a = kind == forward ? x : y, .b = kind == weight_gradient ? x : w, .d = result(kind)};
  }

  GemmProblem problem(ConvKind kind) const {
    const GemmArguments views = arguments(kind);
    const Extents& d = views.d.shape;
    const std::int64_t n = kind == weight_gradient ? element_count(d) / d[0] : d[1];
    const std::int64_t k =
        kind == weight_gradient ? element_count(y.view().shape) / d[0] : element_count(w.view().shape) / n;
    return {.m = element_count(d) / n,
            .n = n,
            .k = k,
            .a = {views.a.data.type},
            .b = {views.b.data.type},
            .d = {views.d.type},
            .convolution = Convolution{kind, x.view().shape, w.view().shape, window}};
  }

  Values compute(ConvKind kind) const {
    gemm(problem(kind), arguments(kind));
    return read_values(result(kind));
  }

  Verdict check(ConvKind kind, Accumulation accumulation = Accumulation::tensor_cores) const {
    return verify(problem(kind), arguments(kind), accumulation);
  }
};

Tensor holding(const Extents& shape, const Values& values, DataType type = DataType::f32) {
  const Tensor tensor(type, shape);
  write_values(values, tensor);
  return tensor;
}

Tensor drawn(const Extents& shape, Layout layout, const Distribution& values, DataType type = DataType::f32) {
  const Tensor tensor(type, shape, layout);
  fill(tensor, values, element_count(shape));
  return tensor;
}

// With everything different along each axis, and three groups.
Layer awkward_layer(const Distribution& values) {
  return {drawn({2, 6, 4, 9, 11}, Layout::ndhwc, values),
          drawn({9, 2, 2, 3, 4}, Layout::ncdhw, values),
          drawn({2, 9, 4, 4, 4}, Layout::ncdhw, values),
          {.stride = {1, 2, 3}, .padding = {1, 0, 2}, .padding_after = {0, 3, 1}, .dilation = {1, 2, 1}, .groups = 3}};
}

TEST(ReferenceConvolution, GivesTheValuesOfASmallCase) {
  const auto layer = [](bool flips) {
    return Layer{holding({1, 1, 5}, {1, 2, 3, 4, 5}),
                 holding({1, 1, 2}, {1, 10}),
                 holding({1, 1, 2}, {1, 100}),
                 {.stride = {2}, .padding = {1}, .padding_after = {0}, .dilation = {2}, .flips_filter = flips}};
  };
  EXPECT_EQ(layer(false).compute(forward), (Values{20, 42}));
  EXPECT_EQ(layer(true).compute(forward), (Values{2, 24}));
  EXPECT_EQ(layer(false).compute(data_gradient), (Values{0, 110, 0, 1000, 0}));
  EXPECT_EQ(layer(true).compute(data_gradient), (Values{0, 1001, 0, 100, 0}));
  EXPECT_EQ(layer(false).compute(weight_gradient), (Values{200, 402}));
  EXPECT_EQ(layer(true).compute(weight_gradient), (Values{402, 200}));
}

TEST(ReferenceConvolution, KeepsGroupsAndAxesApart) {
  const Layer layer = {holding({1, 2, 2, 3}, {1, 2, 3, 4, 5, 6, 7, 8, 9, 0, 1, 2}),
                       holding({2, 1, 2, 2}, {1, 10, 100, 1000, 1000, 100, 10, 1}),
                       Tensor(DataType::f32, {1, 2, 1, 2}, Layout::nc32hw32),
                       {.groups = 2}};
  EXPECT_EQ(layer.compute(forward), (Values{5421, 6532, 7801, 8912}));
}

TEST(ReferenceConvolution, MultipliesComplexNumbers) {
  const Layer layer = {holding({1, 1, 2}, {1, 2, 0, 1}, DataType::cf32),
                       holding({1, 1, 2}, {3, 4, 0, 10}, DataType::cf32), Tensor(DataType::cf32, {1, 1, 1})};
  EXPECT_EQ(layer.compute(forward), (Values{-15, 10}));
  EXPECT_TRUE(layer.check(forward).passed);
}

// The sum of dy * y, of dx * x and of dw * w is the same sum of triple products.
TEST(ReferenceConvolution, HasGradientsThatAreAdjointToIt) {
  for (const bool flips : {false, true}) {
    Values totals;
    for (const ConvKind kind : {forward, data_gradient, weight_gradient}) {
      Layer layer = awkward_layer(Distribution::whole_numbers(-5, 5));
      layer.window.flips_filter = flips;
      const Values weights = read_values(layer.result(kind)), results = layer.compute(kind);
      double& total = totals.emplace_back();
      for (std::size_t index = 0; index < results.size(); ++index) total += weights[index] * results[index];
    }
    EXPECT_NE(totals[0], 0);
    EXPECT_EQ(totals, Values(3, totals[0]));
  }
}

TEST(ReferenceConvolution, ShowsTheEpilogueRowsOfPixels) {
  const Layer layer = {holding({2, 1, 2}, {1, 2, 3, 4}), holding({2, 1, 1}, {1, -1}), Tensor(DataType::f32, {2, 2, 2})};
  GemmProblem problem = layer.problem(forward);
  problem.epilogue = "acc + bias + each_image + 1000 * row()";
  problem.inputs = {{"bias", DataType::f32, InputShape::per_column}, {"each_image", DataType::f32, InputShape::full}};
  const Tensor bias = holding({1, 2, 1}, {10, 20}), each_image = holding({2, 2, 1}, {100, 200, 300, 400});
  GemmArguments arguments = layer.arguments(forward);
  arguments.inputs = {{"bias", bias.view()}, {"each_image", each_image.view()}};
  gemm(problem, arguments);
  EXPECT_EQ(read_values(layer.y), (Values{111, 1112, 219, 1218, 2313, 3314, 2417, 3416}));
  EXPECT_TRUE(verify(problem, arguments, Accumulation::f32).passed);
}

TEST(VerifyConvolution, FindsAWrongGeometryOrADroppedTap) {
  for (const ConvKind kind : {forward, data_gradient, weight_gradient}) {
    SCOPED_TRACE(static_cast<int>(kind));
    const Layer right = awkward_layer(Distribution::gaussian(0, 1));
    const auto passes = [&](const Layer& engine) {
      engine.compute(kind);
      return right.check(kind).passed;
    };
    EXPECT_TRUE(passes(right));

    Layer flipped = right, shifted = right, dropped = right;
    flipped.window.flips_filter = true;
    EXPECT_FALSE(passes(flipped));
    shifted.window.padding[2] = 1;
    shifted.window.padding_after[2] = 2;
    EXPECT_FALSE(passes(shifted));

    // A weight gradient drops a pixel.
    Tensor& operand = kind == weight_gradient ? dropped.y : dropped.w;
    Values values = read_values(operand);
    values[21] = 0;
    operand = holding(operand.view().shape, values);
    EXPECT_FALSE(passes(dropped));
  }
}

// Each sum has 2^19 terms.
TEST(VerifyConvolution, SeesOneImageOfALongWeightGradient) {
  constexpr std::int64_t images = 128, width = 4096, channels = 2;
  const Distribution gaussian = Distribution::gaussian(0, 1);
  const Layer layer = {drawn({images, 4 * channels, width}, Layout::row_major, gaussian, DataType::f16),
                       Tensor(DataType::f32, {channels, 4 * channels, 1}),
                       drawn({images, channels, width}, Layout::row_major, gaussian, DataType::f16)};
  const Values x = read_values(layer.x), dy = read_values(layer.y);
  // One after another in F32, with a truncation after every 16 as on tensor cores; or with a rounding after each.
  const auto passes = [&](std::int64_t summed_images, Accumulation accumulation) {
    const bool truncates = accumulation == Accumulation::tensor_cores;
    Values dw;
    for (std::int64_t index = 0; index < channels * 4 * channels; ++index) {
      double sum = 0;
      for (std::int64_t image = 0; image < summed_images; ++image) {
        const double* a = &dy[(image * channels + index / (4 * channels)) * width];
        const double* b = &x[(image * 4 * channels + index % (4 * channels)) * width];
        for (std::int64_t pixel = 0; pixel < width; ++pixel) {
          sum += a[pixel] * b[pixel];
          if (truncates && pixel % 16 != 15) continue;
          const auto nearest = static_cast<float>(sum);
          sum = truncates && std::abs(nearest) > std::abs(sum) ? std::nextafter(nearest, 0.0F) : nearest;
        }
      }
      dw.push_back(sum);
    }
    write_values(dw, layer.w);
    return layer.check(weight_gradient, accumulation).passed;
  };
  EXPECT_TRUE(passes(images, Accumulation::f32));
  EXPECT_TRUE(passes(images, Accumulation::tensor_cores));
  EXPECT_FALSE(passes(images - 1, Accumulation::tensor_cores));
}

// The weight gradient of the second is summed in slices.
TEST(ReferenceConvolution, IsTheSameOnGpu) {
  SKIP_WITHOUT_GPU();
  const Distribution whole = Distribution::whole_numbers(-5, 5);
  const Layer wide = {drawn({3, 4, 70, 70}, Layout::nhwc, whole),
                      drawn({130, 2, 3, 2}, Layout::nchw, whole),
                      drawn({3, 130, 68, 69}, Layout::nhwc, whole),
                      {.groups = 2}};
  for (const Layer& layer : {awkward_layer(whole), wide}) {
    for (const ConvKind kind : {weight_gradient, forward, data_gradient}) {
      const Layer on_gpu = {layer.x.to(Device::cuda()), layer.w.to(Device::cuda()), layer.y.to(Device::cuda()),
                            layer.window};
      EXPECT_TRUE(on_gpu.compute(kind) == layer.compute(kind)) << "kind " << static_cast<int>(kind);
      EXPECT_TRUE(on_gpu.check(kind).passed);
      fill(layer.result(kind), whole, 1);
    }
  }
}

}  // namespace
}  // namespace stiletto::reference
