// Convolutions whose values are known, or must not change.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <vector>

#include "gemm/plan_kinds.h"
#include "gemm/trials.h"
#include "runtime/stream.h"
#include "stiletto/conv.h"
#include "support/backends.h"
#include "support/errors.h"
#include "support/tensors.h"

namespace stiletto {
namespace {

using enum ConvKind;
using enum DataType;

class ConvValues : public OnEachBackend {
 protected:
  static Tensor filled(DataType type, const Extents& shape, double value, Layout layout = Layout::row_major) {
    const Tensor tensor(type, shape, layout);
    fill(tensor, Distribution::constant(value));
    return tensor.to(device());
  }

  static std::vector<Operation> operations_for(const GemmProblem& problem, std::size_t limit) {
    return of_every_kind(Manifest(problem, {.backend = GetParam()}).operations(), limit);
  }
};
RUN_ON_EACH_BACKEND(ConvValues);

// With 64 channels the tensor cores take it, and the gap is in each row of pixels of a channels-last output.
TEST_P(ConvValues, TheStridesOfTheOutputAreFollowed) {
  for (const std::int64_t channels : {1, 64}) {
    for (const ConvKind kind : {forward, data_gradient}) {
      const Tensor image = filled(f16, {1, channels, 4, 6}, 1, Layout::nhwc);
      const Tensor filter = filled(f16, {channels, channels, 1, 3}, 1.0 / static_cast<double>(channels), Layout::nhwc);
      const Tensor buffer = filled(f32, {1, channels, 4, 8}, -7, Layout::nhwc);
      TensorView output = buffer;
      output.shape[3] = 6;
      conv(kind, image, filter, output, {.padding = {0, 1}});
      std::vector<double> expected;
      for (std::int64_t row = 0; row < 4 * channels; ++row) expected.insert(expected.end(), {2, 3, 3, 3, 3, 2, -7, -7});
      EXPECT_EQ(read_values(buffer.to(Device::host())), expected) << channels << " channels";
    }
  }
}

TEST_P(ConvValues, AFilterLargerThanThePaddedImageIsRefused) {
  const Tensor x = filled(f32, {1, 2, 4, 4}, 1), y = filled(f32, {1, 2, 1, 1}, -7);
  EXPECT_TRUE(fails_with(Status::invalid_argument, {"filter is larger than the padded image", "7", "6"},
                         [&] { conv(forward, x, filled(f32, {2, 2, 3, 7}, 1), y, {.padding = {1, 1}}); }));
  EXPECT_TRUE(fails_with(Status::invalid_argument, {"filter is larger than the padded image", "dilation 2"},
                         [&] { conv(forward, x, filled(f32, {2, 2, 3, 3}, 1), y, {.dilation = {2, 1}}); }));
  EXPECT_THAT(read_values(y), testing::Each(-7));
}

TEST_P(ConvValues, ChannelsThatTheGroupsDoNotDivideAreRefused) {
  const Tensor six = filled(f32, {1, 6, 3}, 1), eight = filled(f32, {1, 8, 3}, 1);
  EXPECT_TRUE(fails_with(Status::invalid_argument, {"x has 6 channels", "4 groups do not divide"},
                         [&] { conv(forward, six, filled(f32, {8, 1, 1}, 1), eight, {.groups = 4}); }));
  EXPECT_TRUE(fails_with(Status::invalid_argument, {"y has 6 channels", "4 groups do not divide"},
                         [&] { conv(weight_gradient, six, eight, filled(f32, {6, 2, 1}, 1), {.groups = 4}); }));
}

TEST_P(ConvValues, AWeightGradientRepeatsItsBits) {
  const GemmProblem problem =
      conv_problem({weight_gradient, {8, 64, 28, 28}, {64, 64, 3, 3}, {.padding = {1, 1}}}, f16, f16, f32);
  Trials trials;
  trials.add({.problem = problem, .numbers = Numbers::gaussian}, operations_for(problem, 6));
  trials.expect_right_and_repeatable();
}

TEST_P(ConvValues, DepthwiseFiltersOverManyChannels) {
  Trials trials;
  for (const auto& [kind, type] : {std::pair(forward, f16), {forward, f64}, {forward, s8}, {data_gradient, f32}}) {
    const ConvWindow window = {.stride = {2, 1}, .padding = {1, 2}, .groups = 75};
    GemmProblem problem =
        conv_problem({kind, {3, 75, 9, 11}, {75, 1, 3, 3}, window}, type, type, type == s8 ? s32 : type);
    if (type == f16) problem.epilogue = "relu(acc + bias)", problem.inputs = {{"bias", f16, InputShape::per_column}};
    trials.add({.problem = problem}, operations_for(problem, 1));
  }
  trials.expect_right_and_repeatable();
}

// Each takes several kernels and a workspace: phases, a split of the pixels, or a padded copy of the image.
TEST(ConvOnGpu, AFirstCallCanBeCaptured) {
  SKIP_WITHOUT_GPU();
  const auto stream = make_stream(0);
  const ConvWindow window = {.stride = {2, 2}, .padding = {1, 1}};
  for (const Convolution& convolution : {Convolution{forward, {4, 3, 40, 40}, {64, 3, 3, 3}, window},
                                         Convolution{data_gradient, {4, 64, 20, 20}, {64, 64, 3, 3}, window},
                                         Convolution{weight_gradient, {8, 64, 40, 40}, {64, 64, 3, 3}, window}}) {
    GemmProblem problem = conv_problem(convolution, f16, f16, f32);
    problem.epilogue = "acc + 103";  // No other test has it, so the kernel is new to this process.
    const GemmCase gemm = {.problem = problem};
    SCOPED_TRACE(describe(gemm));
    GemmTensors tensors(gemm, Device::cuda());
    const GemmArguments& arguments = tensors.arguments();
    const CapturedGraph graph(0, stream.get(), [&] {
      conv(convolution.kind, arguments.a, arguments.b, arguments.d, window,
           {.epilogue = problem.epilogue, .stream = stream.get()});
    });
    synchronize(Device::cuda(), stream.get());
    EXPECT_TRUE(std::isnan(read_values(tensors.result())[0])) << "capturing ran a kernel";
    for (const std::uint64_t seed : {1, 2}) {
      for (const OperandView* operand : {&tensors.originals().a, &tensors.originals().b})
        fill(operand->data, Distribution::whole_numbers(-3, 3), seed);
      tensors.upload_inputs();
      tensors.reset_output();
      graph.replay(stream.get());
      synchronize(Device::cuda(), stream.get());
      const reference::Verdict verdict = tensors.verify(reference::Accumulation::tensor_cores);
      EXPECT_TRUE(verdict.passed) << "replay " << seed << ": " << verdict.summary;
    }
  }
}

}  // namespace
}  // namespace stiletto
