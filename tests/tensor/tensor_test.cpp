#include "stiletto/tensor.h"

#include <gmock/gmock.h>

#include <cmath>

#include "stiletto/error.h"
#include "support/gpu.h"
#include "tensor/fill.h"
#include "tensor/views.h"
#include "tensor/walk.h"

namespace stiletto {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

std::vector<Device> devices() {
  if (gpu_count() == 0) return {Device::host()};
  return {Device::host(), Device::cuda()};
}

// A [2, 3, 4] view inside a buffer of -7 that starts on an odd address.
struct Window {
  static constexpr std::int64_t buffer_elements = 200, middle = 100;

  Window(DataType type, const Extents& strides, Device device)
      : memory(type, {buffer_elements + 1}, Layout::row_major, device),
        buffer(packed_view(static_cast<char*>(memory.view().data) + 1, type, {buffer_elements}, {}, device)),
        view{static_cast<char*>(buffer.data) + middle * bits_of(type) / 8, type, {2, 3, 4}, strides, device} {
    fill(buffer, Distribution::constant(-7));
  }

  std::vector<double> buffer_holding(const std::vector<double>& values) const {
    std::vector<double> expected(buffer_elements, -7);
    for (int i = 0; i < 24; ++i)
      expected[middle + i / 12 * view.strides[0] + i / 4 % 3 * view.strides[1] + i % 4 * view.strides[2]] = values[i];
    return expected;
  }

  Tensor memory;
  TensorView buffer, view;
};

const std::vector<Extents>& stride_cases() {
  static const std::vector<Extents> cases = {{12, 4, 1}, {12, 1, 3}, {40, 9, 2}, {-30, 1, -5}, {40, 4, 3}};
  return cases;
}

TEST(Views, PackedStridesFollowTheLayout) {
  EXPECT_THAT(std::vector<Extents>({packed_strides({2, 3, 4}), packed_strides({2, 3, 4}, Layout::column_major),
                                    packed_strides({5}, Layout::column_major)}),
              ElementsAre(Extents{12, 4, 1}, Extents{12, 1, 3}, Extents{1}));
}

TEST(Views, ByteSpanCoversNegativeStrides) {
  const ByteSpan span = byte_span({nullptr, DataType::f16, {3, 4}, {-10, 2}});
  EXPECT_EQ(span.begin, -40);
  EXPECT_EQ(span.end, 14);
  EXPECT_EQ(byte_span({nullptr, DataType::f16, {3, 0}, {10, 2}}).size(), 0);
}

TEST(Views, SelfOverlapIsExact) {
  EXPECT_TRUE(overlaps_itself({nullptr, DataType::f32, {2, 3}, {0, 1}}));
  EXPECT_TRUE(overlaps_itself({nullptr, DataType::f32, {3, 4}, {3, 2}}));
  EXPECT_FALSE(overlaps_itself({nullptr, DataType::f32, {3, 3}, {3, 2}}));
  EXPECT_FALSE(overlaps_itself({nullptr, DataType::f32, {1, 3}, {0, -1}}));
}

TEST(Tensor, BadArgumentsAreNamed) {
  constexpr std::int64_t huge = std::int64_t{1} << 31;
  const Tensor two(DataType::f32, {2}), three(DataType::f32, {3});
  EXPECT_THAT([] { Tensor(DataType::f32, {2, -1}); }, ThrowsMessage<Error>(HasSubstr("[2, -1]")));
  EXPECT_THAT([] { Tensor(DataType::f32, {huge, huge, huge}); }, ThrowsMessage<Error>(HasSubstr("64 bits")));
  EXPECT_THAT([] { Tensor(DataType::f32, {huge, huge}); }, ThrowsMessage<Error>(HasSubstr("addressed")));
  EXPECT_THAT([&] { copy(two, three); }, ThrowsMessage<Error>(HasSubstr("f32[2] but to is f32[3]")));
  EXPECT_THAT([&] { copy({nullptr, DataType::f32, {2}, {1}}, two); }, ThrowsMessage<Error>(HasSubstr("null")));
  EXPECT_THAT([&] { write_values({}, two); }, ThrowsMessage<Error>(HasSubstr("0 values")));
  EXPECT_THAT([&] { fill(two, Distribution::uniform(2, 1)); }, ThrowsMessage<Error>(HasSubstr("2 to 1")));
}

TEST(Copy, WritesTheElementsAndNothingBetweenThem) {
  std::vector<double> values(24);
  for (int i = 0; i < 24; ++i) values[i] = std::ldexp(4 + i % 4, i / 4 - 3);
  for (const DataType type : {DataType::e5m2, DataType::bf16, DataType::f32, DataType::f64})
    for (const Device from_device : devices())
      for (const Device to_device : devices())
        for (const Extents& from_strides : stride_cases())
          for (const Extents& to_strides : stride_cases()) {
            const Window from(type, from_strides, from_device), to(type, to_strides, to_device);
            write_values(values, from.view);
            copy(from.view, to.view);
            ASSERT_EQ(read_values(to.buffer), to.buffer_holding(values))
                << name_of(type) << " from " << to_string(from_device) << to_string(from_strides) << " to "
                << to_string(to_device) << to_string(to_strides);
          }
}

TEST(Copy, TransposesInPlace) {
  for (const Device device : devices()) {
    const Tensor square(DataType::f32, {2, 2}, Layout::row_major, device);
    write_values(std::vector<double>{1, 2, 3, 4}, square);
    copy(square.view().transposed(), square);
    EXPECT_THAT(read_values(square.to(Device::host())), ElementsAre(1, 3, 2, 4)) << to_string(device);
  }
}

TEST(Fill, DependsOnCoordinatesAlone) {
  const Distribution distribution = Distribution::gaussian(0, 1);
  const Tensor packed(DataType::f16, {2, 3, 4});
  fill(packed, distribution, 5);
  for (const Device device : devices())
    for (const Extents& strides : stride_cases()) {
      const Window window(DataType::f16, strides, device);
      fill(window.view, distribution, 5);
      EXPECT_EQ(read_values(window.buffer), window.buffer_holding(read_values(packed)))
          << to_string(device) << to_string(strides);
    }
}

TEST(Fill, FollowsItsDistribution) {
  constexpr int count = 100'000;
  const Tensor tensor(DataType::f64, {count});
  const auto share_below = [&](double limit) {
    int below = 0;
    for (const double value : read_values(tensor)) below += value < limit ? 1 : 0;
    return 1.0 * below / count;
  };
  fill(tensor, Distribution::gaussian(3, 2), 1);
  for (const double z : {-3.0, -1.5, -0.5, 0.0, 1.0, 2.5})
    EXPECT_NEAR(share_below(3 + 2 * z), std::erfc(-z / std::sqrt(2)) / 2, 0.005) << z;
  fill(tensor, Distribution::uniform(-1, 3), 2);
  EXPECT_EQ(share_below(-1), 0);
  EXPECT_NEAR(share_below(0), 0.25, 0.005);
  EXPECT_EQ(share_below(3), 1);
  fill(tensor, Distribution::whole_numbers(-1, 1), 3);
  EXPECT_EQ(share_below(-0.999), share_below(0));
  EXPECT_NEAR(share_below(0), 0.25, 0.005);
}

TEST(Fill, GivesTheSameBitsOnTheGpu) {
  SKIP_WITHOUT_GPU();
  for (const DataType type : {DataType::f64, DataType::f32, DataType::bf16, DataType::e4m3})
    for (const Distribution& distribution :
         {Distribution::gaussian(0.1, 3), Distribution::uniform(-0.3, 7), Distribution::whole_numbers(-4, 4)}) {
      const Tensor host(type, {301, 257}), gpu(type, {301, 257}, Layout::column_major, Device::cuda());
      fill(host, distribution, 9);
      fill(gpu, distribution, 9);
      EXPECT_EQ(read_values(gpu), read_values(host)) << name_of(type) << " from " << distribution.first;
    }
}

TEST(TensorKernels, CompileWithoutLocalMemory) {
  SKIP_WITHOUT_NVRTC();
  for (const KernelSource& source : {copy_kernel_source(90), fill_kernel_source(90)})
    EXPECT_EQ(compile(source).local_bytes, 0) << source.name;
}

}  // namespace
}  // namespace stiletto
