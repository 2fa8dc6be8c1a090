#include <fmt/core.h>
#include <gtest/gtest.h>

#include <bit>

#include "codes.h"
#include "numeric/bulk.h"
#include "numeric/conversion.h"
#include "numeric/tf32.cuh"
#include "runtime/kernel.h"
#include "runtime/memory.h"
#include "support/gpu.h"
#include "tensor/transfer_packets.cuh"
#include "tensor/walk.h"

namespace stiletto {
namespace {

struct Case {
  DataType from, to;
  ConversionOptions options = {};

  ConversionPlan plan() const { return plan_conversion(from, to, options); }
};

KernelSource kernel_source(const std::string& body, int compute_capability) {
  return {"convert",
          fmt::format(R"(#include "numeric/tf32.cuh"
#include "tensor/transfer_packets.cuh"
using namespace stiletto;
extern "C" __global__ void convert(const PacketArguments arguments) {{
  {}
}})",
                      body),
          compute_capability};
}

std::string body_of(const Case& test) {
  return fmt::format("transfer_packets<Transform{{Transform::Kind::convert, {}}}>(arguments);",
                     source_of(test.plan().conversion));
}

constexpr const char* split_body = R"(
  for (i64 i = blockIdx.x * blockDim.x + threadIdx.x; i < arguments.count; i += gridDim.x * blockDim.x)
    static_cast<Tf32Parts*>(arguments.to)[i] = split_tf32(static_cast<const float*>(arguments.from)[i]);)";

KernelSource source_for_gpu(const std::string& body) {
  return kernel_source(body, gpu_properties(0).compute_capability);
}

// `to` holds what the memory does beforehand.
std::vector<u8> run_on_gpu(const std::string& body, const ConversionValues& values, const std::vector<u8>& from,
                           std::vector<u8> to, i64 count, int block_elements) {
  const Device gpu = Device::cuda();
  const auto from_memory = allocate(gpu, from.size()), to_memory = allocate(gpu, round_up(to.size(), 4));
  const PacketArguments arguments{from_memory.get(), to_memory.get(), values, count, 0};
  copy_bytes(from.data(), {}, from_memory.get(), gpu, from.size());
  copy_bytes(to.data(), {}, arguments.to, gpu, to.size());
  launch_walk(source_for_gpu(body), 0, divide_up(count, block_elements), nullptr, &arguments);
  copy_bytes(arguments.to, gpu, to.data(), {}, to.size());
  return to;
}

std::vector<u8> convert_on_gpu(const Case& test, const std::vector<u8>& from, const std::vector<u8>& to, i64 count) {
  const ConversionPlan plan = test.plan();
  return run_on_gpu(body_of(test), plan.values, from, to, count,
                    PacketShape({Transform::Kind::convert, plan.conversion}).block_elements());
}

// Every decoder, every encoder with a path of its own, and a sample of the general one.
std::vector<Case> cases() {
  using enum DataType;
  std::vector<Case> all;
  for (const DataType type : real_types())
    all.insert(all.end(), {{type, f32}, {f32, type, {.saturate = true}}, {f32, type, {.saturate = false}}});
  for (const ConversionOptions& rule : every_rule())
    all.insert(all.end(), {{f32, bf16, rule}, {f32, tf32, rule}, {f16, e2m1, rule}});
  all.insert(all.end(), {{bf16, e4m3},
                         {e5m2, f16},
                         {s4, bf16},
                         {u8, b1},
                         {s64, bf16},
                         {f64, e3m2},
                         {u64, s2, {.saturate = false}},
                         {cf32, cf16, {.conjugate = true}},
                         {f32, s8, {.min = -127}}});
  return all;
}

Codes inputs_of(const Case& test) {
  if (format_of(test.from).bits <= 16) return every_code(test.from);
  Codes codes = telling_codes(test.from, 10'002);
  if (test.from == DataType::f32 && bits_of(test.to) <= 16)
    for (const u64 code : boundary_codes(test.from, test.to)) codes.push_back(code);
  return codes;
}

TEST(PacketsOnGpu, GiveTheBitsOfTheHost) {
  SKIP_WITHOUT_GPU();
  std::vector<KernelSource> sources;
  for (const Case& test : cases()) sources.push_back(source_for_gpu(body_of(test)));
  precompile(sources);

  for (const Case& test : cases()) {
    Codes codes = inputs_of(test);
    codes.insert(codes.end(), {1, 0});  // A tail.
    while (codes.size() < 100) codes.insert(codes.end(), {codes[codes.size() / 2], codes[codes.size() / 3]});
    const auto count = std::ssize(codes);
    const std::vector<u8> from = pack(test.from, codes), before(bytes_of(test.to, count + 64), 0xa5);
    std::vector<u8> expected = before;
    convert_run(test.plan(), from.data(), 0, expected.data(), 0, is_complex(test.from) ? count / 2 : count);

    const std::vector<u8> actual = convert_on_gpu(test, from, before, count);
    if (actual == expected) continue;
    const int bits = format_of(test.to).bits;
    i64 i = 0;
    while (load_code(bits, actual.data(), i) == load_code(bits, expected.data(), i)) ++i;
    ADD_FAILURE() << fmt::format("{}: code {} of {} is {:#x} and gave {:#x}, not {:#x}",
                                 describe(test.from, test.to, test.options), i, count, i < count ? codes[i] : 0,
                                 load_code(bits, actual.data(), i), load_code(bits, expected.data(), i));
  }
}

TEST(PacketsOnGpu, TailsSaturateLikeWholePackets) {
  SKIP_WITHOUT_GPU();
  const std::int32_t values[] = {130, -300, 127, -129, 1000};
  const std::int8_t saturated[] = {127, -128, 127, -128, 127};
  for (int count = 1; count <= 20; ++count) {
    std::vector<u8> from(count * sizeof(std::int32_t)), expected(count + 1);
    for (int i = 0; i < count; ++i) {
      store_word(from.data(), i, values[i % 5]);
      store_word(expected.data(), i, saturated[i % 5]);
    }
    const Case test = {DataType::s32, DataType::s8, {.saturate = true}};
    ASSERT_EQ(convert_on_gpu(test, from, std::vector<u8>(count + 1), count), expected) << count << " values";
  }
}

TEST(PacketsOnGpu, SplitTf32LikeTheHost) {
  SKIP_WITHOUT_GPU();
  const Codes codes = telling_codes(DataType::f32, 10'000);
  const std::vector<u8> from = pack(DataType::f32, codes);
  const std::vector<u8> parts =
      run_on_gpu(split_body, {}, from, std::vector<u8>(2 * from.size()), std::ssize(codes), walk_block_threads);
  for (i64 i = 0; i < std::ssize(codes); ++i)
    ASSERT_EQ(load_word<u64>(parts.data(), i), std::bit_cast<u64>(split_tf32(load_word<float>(from.data(), i))))
        << std::hex << codes[i];
}

TEST(Packets, CompileToRegistersAlone) {
  SKIP_WITHOUT_NVRTC();
  using enum DataType;
  std::string body = split_body;
  for (const Case& test : std::vector<Case>{{bf16, e4m3},
                                            {e4m3, e5m2},
                                            {s4, e2m3},
                                            {f32, bf16, {Rounding::stochastic}},
                                            {cf32, cs8, {.conjugate = true, .max = 9}}})
    body += body_of(test);
  for (const int compute_capability : {80, 90})
    EXPECT_EQ(compile(kernel_source(body, compute_capability)).local_bytes, 0) << compute_capability;
}

}  // namespace
}  // namespace stiletto
