#include <gtest/gtest.h>

#include <algorithm>
#include <limits>
#include <random>
#include <set>

#include "problem/calls.h"
#include "problem/lowering.h"
#include "support/errors.h"
#include "tensor/overlap.h"

namespace stiletto {
namespace {

TensorView& bias_of(GemmArguments& arguments) { return std::get<TensorView>(arguments.inputs["bias"]); }

TEST(Arguments, EachFaultIsNamed) {
  struct Fault {
    void (*spoil)(GemmArguments&);
    const char* phrase;
  };
  const Fault faults[] = {
      {[](GemmArguments& x) { x.d = {}; }, "d has shape [], but it must be [rows, columns]"},
      {[](GemmArguments& x) { x.a.data.shape = {1, 2, 130, 300}; }, "a has shape [1, 2, 130, 300]"},
      {[](GemmArguments& x) { x.a.data.strides = {1}; }, "gemm: a has shape [2, 130, 300] but strides [1]"},
      {[](GemmArguments& x) { x.b.data = x.b.data.transposed(); }, "must end in [300, 192]"},
      {[](GemmArguments& x) { x.a.data.shape[1] = -130; }, "must end in [130, 300]"},
      {[](GemmArguments& x) { x.c->shape[1] = 1; }, "c has shape [2, 1, 192]"},
      {[](GemmArguments& x) { x.a.data.shape[0] = 3; }, "the batch count is 2"},
      {[](GemmArguments& x) { x.d.shape[0] = 1; }, "d has shape [1, 130, 192], but the batch count is 2"},
      {[](GemmArguments& x) { x.b.scales->shape[1] = 2; }, "128 x 32, counting partial ones, it must end in [3, 6]"},
      {[](GemmArguments& x) { x.b.block.columns = 33; }, "b.block is 128 x 33, but the problem's is 128 x 32"},
      {[](GemmArguments& x) { x.a.scales.reset(); }, "a.scales is missing"},
      {[](GemmArguments& x) { x.a.data.type = DataType::e5m2; }, "a has type fe5m2, but the problem says fe4m3"},
      {[](GemmArguments& x) { x.b.scales->device = Device::cuda(1); }, "b.scales is on cuda:1"},
      {[](GemmArguments& x) { x.b.data.data = nullptr; }, "null"},
      {[](GemmArguments& x) { x.a.scales->data = address(20, 2); }, "aligned to 4 bytes"},
      {[](GemmArguments& x) { x.a.data.strides[1] = 1L << 58; }, "gemm: a: "},
      {[](GemmArguments& x) { x.d.strides[0] = std::numeric_limits<std::int64_t>::min(); }, "gemm: d: "},
      {[](GemmArguments& x) { x.alpha = 1e39; }, "alpha is 1e+39, which would overflow f32"},
      {[](GemmArguments& x) { x.beta = -1e300; }, "beta is -1e+300"},
      {[](GemmArguments& x) { x.inputs["alpha"] = 1e39; }, "the input 'alpha' is 1e+39"},
      {[](GemmArguments& x) { x.c.reset(); }, "beta is 1, but c is missing"},
      {[](GemmArguments& x) { x.inputs.erase("bias"); }, "the input 'bias' is missing"},
      {[](GemmArguments& x) { x.inputs["bais"] = 1.0; }, "no input 'bais'; did you mean 'bias'?"},
      {[](GemmArguments& x) { x.inputs["bias"] = 1.0; }, "'bias' is a number"},
      {[](GemmArguments& x) { x.inputs["alpha"] = bias_of(x); }, "'alpha' is a tensor"},
      {[](GemmArguments& x) { bias_of(x).shape[0] = 130; }, "must broadcast to [1, 192]"},
      {[](GemmArguments& x) { x.d.strides[1] = 191; }, "overlaps itself"},
      {[](GemmArguments& x) { x.d.strides[0] = 0; }, "overlaps itself"},
      {[](GemmArguments& x) { x.d.data = x.a.data.data; }, "d overlaps a;"},
      {[](GemmArguments& x) { x.b.scales->data = x.d.data; }, "d overlaps b.scales"},
      {[](GemmArguments& x) { bias_of(x).data = x.d.data; }, "d overlaps the input 'bias'"},
      {[](GemmArguments& x) { x.c->data = static_cast<char*>(x.d.data) + 2; }, "d overlaps c"},
      {[](GemmArguments& x) { x.c = packed_view(x.d.data, DataType::bf16, {130, 192}); }, "d overlaps c"},
      {[](GemmArguments& x) { x.c = packed_view(x.d.data, DataType::bf16, x.d.shape, Layout::column_major); },
       "d overlaps c"},
  };
  for (const auto& [spoil, phrase] : faults) {
    GemmArguments arguments = packed_arguments(rich_problem());
    spoil(arguments);
    EXPECT_TRUE(fails_with(Status::invalid_argument, {phrase}, [&] { lower(rich_problem(), arguments); })) << phrase;
  }
}

TEST(Arguments, NothingThatTheProblemLacksIsIgnored) {
  const GemmArguments arguments = packed_arguments(rich_problem());
  GemmProblem problem = rich_problem();
  problem.c.reset();
  EXPECT_TRUE(fails_with(Status::invalid_argument, {"the problem has no c"}, [&] { lower(problem, arguments); }));
  problem.b.scales.reset();
  EXPECT_TRUE(fails_with(Status::invalid_argument, {"b.scales is given"}, [&] { lower(problem, arguments); }));
}

TEST(Arguments, DMayBeC) {
  GemmArguments arguments = packed_arguments(rich_problem());
  arguments.c = arguments.d;
  EXPECT_EQ(lower(rich_problem(), arguments).contraction, lower(rich_problem()));
}

TEST(Arguments, EmptyTensorsMayBeNull) {
  const GemmProblem problem{.m = 3, .n = 4, .k = 0};
  GemmArguments arguments = packed_arguments(problem);
  arguments.a.data.data = arguments.b.data.data = nullptr;
  EXPECT_EQ(lower(problem, arguments).contraction, lower(problem));
}

TEST(Arguments, ColumnRangesOfOneBufferDoNotOverlap) {
  constexpr std::int64_t rows = 1 << 24;
  const GemmProblem problem{.m = rows, .n = 16, .k = 48, .batch_count = 4};
  GemmArguments arguments = packed_arguments(problem);
  arguments.a.data.strides = arguments.d.strides = {rows * 64, 64, 1};
  arguments.d.data = static_cast<float*>(arguments.a.data.data) + 48;
  EXPECT_NO_THROW(lower(problem, arguments));
  arguments.d.data = static_cast<float*>(arguments.a.data.data) + 49;
  EXPECT_TRUE(fails_with(Status::invalid_argument, {"d overlaps a"}, [&] { lower(problem, arguments); }));
}

TEST(Arguments, TheWorkspaceMayOverlapNoTensor) {
  const Lowering lowering(rich_problem());
  const GemmArguments arguments = packed_arguments(rich_problem());
  char* const before_b = static_cast<char*>(arguments.b.data.data) - 100;
  EXPECT_NO_THROW(lowering.bind(arguments, Device::host(), {before_b, 100}));
  EXPECT_TRUE(fails_with(Status::invalid_argument, {"the workspace overlaps b"},
                         [&] { lowering.bind(arguments, Device::host(), {before_b, 101}); }));
}

TEST(Overlap, ColumnRangesOfPackedElementsMeetOnlyInASharedByte) {
  const TensorView left{address(1), DataType::e2m1, {5, 7}, {32, 1}};
  EXPECT_EQ(overlap(left, {address(1, 4), DataType::b1, {5, 96}, {128, 1}}), Overlap::no);
  EXPECT_EQ(overlap(left, {address(1, 4), DataType::b1, {5, 97}, {128, 1}}), Overlap::yes);
  EXPECT_EQ(overlap(left, {address(1, 3), DataType::e2m1, {5, 2}, {32, 1}}), Overlap::yes);
  EXPECT_EQ(overlap(left, {address(1, 4), DataType::e2m1, {5, 2}, {33, 1}}), Overlap::undecided);
}

std::set<std::intptr_t> bytes_of(const TensorView& view) {
  const int size = bits_of(view.type) / 8;
  std::set<std::intptr_t> bytes;
  for (int byte = 0; byte < size; ++byte) bytes.insert(reinterpret_cast<std::intptr_t>(view.data) + byte);
  for (int axis = 0; axis < view.shape.rank(); ++axis) {
    std::set<std::intptr_t> spread;
    for (std::int64_t index = 0; index < view.shape[axis]; ++index)
      for (const std::intptr_t byte : bytes) spread.insert(byte + index * view.strides[axis] * size);
    bytes = spread;
  }
  return bytes;
}

TEST(Overlap, AgreesWithListingEveryByte) {
  std::mt19937 random(1);
  const auto between = [&](int low, int high) { return low + static_cast<int>(random() % (high - low + 1)); };
  const auto random_view = [&] {
    const DataType types[] = {DataType::e4m3, DataType::f16, DataType::f32};
    const int width = between(0, 2);
    return TensorView{address(1, between(0, 20) << width),
                      types[width],
                      {between(1, 2), between(1, 4), between(0, 5)},
                      {between(-40, 40), between(-12, 12), between(-4, 4)}};
  };
  int overlapping = 0;
  for (int round = 0; round < 5000; ++round) {
    const TensorView first = random_view();
    const TensorView second = random_view();
    const std::set<std::intptr_t> bytes = bytes_of(first);
    const bool shared = std::ranges::any_of(bytes_of(second), [&](std::intptr_t byte) { return bytes.contains(byte); });
    ASSERT_EQ(overlap(first, second), shared ? Overlap::yes : Overlap::no) << round;
    overlapping += shared ? 1 : 0;
  }
  EXPECT_GT(overlapping, 1000);
}

}  // namespace
}  // namespace stiletto
