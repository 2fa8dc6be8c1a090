#include "stiletto/convert.h"

#include <gmock/gmock.h>

#include <map>

#include "numeric/types.h"
#include "runtime/kernel.h"
#include "runtime/stream.h"
#include "stiletto/error.h"
#include "support/gpu.h"
#include "tensor/compare.h"
#include "tensor/fill.h"
#include "tensor/transfer.h"
#include "tensor/window.h"

namespace stiletto {
namespace {

using enum DataType;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

struct Rule {
  DataType from, to;
  ConversionOptions options = {};
};

struct Move {
  Extents shape;
  Arrangement from = {}, to = {};
};

// Random bits go in, and each element must come out as the scalar conversion gives it.
void expect_converts(const Rule& rule, const Move& move, Device from_device = {}, Device to_device = {}) {
  const Window from(rule.from, move.shape, move.from, from_device, 1), to(rule.to, move.shape, move.to, to_device, 2);
  convert(from.view(), to.view(), rule.options);
  EXPECT_EQ(to.fault([&](i64 index) { return convert(from.initial_element(index), rule.to, rule.options, index); }), "")
      << to_string(move.shape) << " from " << name_of(rule.from) << " " << move.from.text() << " on "
      << to_string(from_device) << " to " << name_of(rule.to) << " " << move.to.text() << " on " << to_string(to_device)
      << ", rounding " << (rule.options.rounding ? name_of(*rule.options.rounding) : "default");
}

const std::vector<Rule> copies = {{b1, b1},     {u2, u2},     {s4, s4},   {e2m3, e2m3}, {e5m2, e5m2},
                                  {bf16, bf16}, {tf32, tf32}, {f64, f64}, {cs2, cs2},   {cf64, cf64}};

const std::vector<Rule> conversions = {
    {bf16, e4m3},
    {f32, bf16},
    {f32, e2m1},
    {f16, e3m2},
    {e4m3, f32},
    {s4, f16},
    {s32, s8},
    {u8, b1},
    {b1, u8},
    {e2m3, f64},
    {f64, f16},
    {s64, ue8m0},
    {f16, cf32},
    {f32, tf32, {.rounding = Rounding::half_ulp_in_place}},
    {bf16, e5m2, {.rounding = Rounding::toward_negative, .saturate = false}},
    {f16, e2m1, {.rounding = Rounding::stochastic, .seed = 7}},
    {cf32, cbf16, {.rounding = Rounding::stochastic, .seed = 8, .conjugate = true}},
    {cs4, cs4, {.conjugate = true}},
    {f16, s8, {.min = -3.5, .max = 100}},
};

// These also meet large and misaligned views, and other devices.
const std::vector<Rule> thorough_rules = {{e2m3, e2m3}, {bf16, e4m3}, {cf64, cf64}, {f32, e2m1}};

// Each ends inside a packet, a tile or a group.
const std::vector<Move> small_moves = {
    {{}},
    {{3, 0, 2}},
    {{5}},
    {{301}},
    {{37}, {.reversed = 0}, {.reversed = 0}},
    {{7, 19}, {.spread = 0}, {.spread = 3, .reversed = 1}},
    {{2, 13, 9}, {Layout::column_major, 1, 1}, {}},
    {{3, 37}, {Layout::column_interleaved_4}, {Layout::column_interleaved_16}},
    {{2, 7, 19}, {Layout::row_interleaved_2, 2}, {Layout::column_interleaved_16, 1, 2}},
    {{2, 3, 5, 7}, {Layout::nchw}, {Layout::nhwc}},
    {{2, 2, 2, 2, 5, 5}, {Layout::row_interleaved_2, 3}, {Layout::column_interleaved_2}},
};

// Several blocks on the GPU, and several tasks on the CPU whose borders fall inside bytes.
const std::vector<Move> large_moves = {{{70'001}},
                                       {{5001}, {.spread = 2}, {.spread = 3}},
                                       {{261, 259}, {}, {Layout::column_major}},
                                       {{2, 3, 70, 66}, {Layout::nhwc}}};

const Move misaligned = {{9, 31}, {.misalignment = 1}, {.misalignment = 3}};

void expect_all_convert(Device device) {
  for (const std::vector<Rule>& rules : {copies, conversions})
    for (const Rule& rule : rules)
      for (const Move& move : small_moves) expect_converts(rule, move, device, device);
  for (const Rule& rule : thorough_rules) {
    expect_converts(rule, misaligned, device, device);
    for (const Move& move : large_moves) expect_converts(rule, move, device, device);
  }
}

// Those of expect_all_convert, and the two that fill and compare.
std::vector<KernelSource> kernels_under_test(int compute_capability) {
  std::map<std::string, KernelSource> sources;
  const auto add = [&](const Rule& rule, const Move& move) {
    const Window from(rule.from, move.shape, move.from, {}), to(rule.to, move.shape, move.to, {});
    const Transfer transfer = Transfer::converting(rule.from, rule.to, rule.options);
    for (const Walk& walk : transfer.walks(from.view(), to.view())) {
      KernelSource source =
          transfer_kernel_source(transfer, from.view().data, to.view().data, walk, compute_capability);
      sources[source.text] = source;
    }
  };
  for (const std::vector<Rule>& rules : {copies, conversions})
    for (const Rule& rule : rules)
      for (const Move& move : small_moves) add(rule, move);
  for (const Rule& rule : thorough_rules) add(rule, misaligned);
  std::vector<KernelSource> all = {fill_kernel_source(compute_capability), compare_kernel_source(compute_capability)};
  for (const auto& [text, source] : sources) all.push_back(source);
  return all;
}

TEST(Convert, MatchesTheScalarConversionInAnyArrangement) { expect_all_convert(Device::host()); }

TEST(Convert, MatchesTheScalarConversionOnTheGpu) {
  SKIP_WITHOUT_GPU();
  precompile(kernels_under_test(gpu_properties(0).compute_capability));
  expect_all_convert(Device::cuda());
}

TEST(Convert, JoinsAnyTwoTypes) {
  for (const TypeRow& from : type_rows)
    for (const TypeRow& to : type_rows)
      if (is_complex(to.type) || !is_complex(from.type))
        expect_converts({from.type, to.type}, {{3, 21}, {Layout::column_major}});
}

TEST(ConvertOnGpu, CrossesBetweenDevices) {
  SKIP_WITHOUT_GPU();
  for (const Rule& rule : thorough_rules)
    for (const Move& move : small_moves) {
      expect_converts(rule, move, Device::host(), Device::cuda());
      expect_converts(rule, move, Device::cuda(), Device::host());
    }
}

TEST(ConvertOnGpu, CoversManyWavesOfBlocks) {
  SKIP_WITHOUT_GPU();
  const Extents shape = {gpu_properties(0).sm_count * 40 + 1, 4099};
  const Tensor from(bf16, shape, Layout::row_major, Device::cuda()), expected(e4m3, shape);
  fill(from, Distribution::gaussian(0, 200));
  convert(from.to(Device::host()), expected);
  for (const Layout layout : {Layout::row_major, Layout::column_major}) {
    const Tensor to(e4m3, shape, layout, Device::cuda());
    convert(from, to);
    const Comparison comparison = compare(to, expected, Tolerance::bitwise());
    EXPECT_TRUE(comparison.passed()) << name_of(layout) << ": " << to_string(comparison);
  }
}

TEST(ConvertOnGpu, IsCapturedInAGraphEvenWithOverlap) {
  SKIP_WITHOUT_GPU();
  const Tensor square(bf16, {2, 2}, Layout::row_major, Device::cuda());
  const auto stream = make_stream(0);
  write_values(std::vector<double>{0, 0, 0, 0}, square);
  const CapturedGraph graph(0, stream.get(), [&] { convert(square.view().transposed(), square, {}, stream.get()); });
  write_values(std::vector<double>{1, 2, 3, 4}, square);
  graph.replay(stream.get());
  synchronize(Device::cuda(), stream.get());
  EXPECT_THAT(read_values(square), ElementsAre(1, 3, 2, 4));
}

TEST(Convert, SaturatesWhateverTheLengthOnHostAndGpu) {
  const std::vector<double> values = {130, -300, 127, -129, 1000}, expected = {127, -128, 127, -128, 127};
  for (const Device device : devices())
    for (int count = 1; count <= 5; ++count) {
      const Tensor from(s32, {count}, Layout::row_major, device), to(s8, {count}, Layout::row_major, device);
      write_values(std::span(values).first(count), from);
      convert(from, to, {.saturate = true});
      EXPECT_EQ(read_values(to), std::vector(expected.begin(), expected.begin() + count)) << to_string(device);
    }
}

TEST(Convert, PacksBooleansAndUnpacksThem) {
  const std::uint8_t booleans[] = {1, 0, 0, 255, 2, 0, 0, 0, 0, 1};
  std::uint8_t bits[] = {0, 0xf0}, back[10];
  convert(packed_view(booleans, u8, {10}), packed_view(bits, b1, {10}));
  EXPECT_THAT(bits, ElementsAre(0x19, 0xf2));
  convert(packed_view(bits, b1, {10}), packed_view(back, u8, {10}));
  EXPECT_THAT(back, ElementsAre(1, 0, 0, 1, 1, 0, 0, 0, 0, 1));
}

TEST(Convert, WidensInPlaceOnHostAndGpu) {
  for (const Device device : devices()) {
    const Tensor wide(f32, {3}, Layout::row_major, device);
    const TensorView narrow = packed_view(wide.view().data, e4m3, {3}, Layout::row_major, device);
    write_values(std::vector<double>{1, 2, 3}, narrow);
    convert(narrow, wide);
    EXPECT_THAT(read_values(wide), ElementsAre(1, 2, 3)) << to_string(device);
  }
}

TEST(Convert, RefusesToLoseAnything) {
  const Tensor complex(cf32, {2}), real(f32, {2}), longer(f32, {3});
  EXPECT_THAT([&] { convert(complex, real); }, ThrowsMessage<Error>(HasSubstr("imaginary")));
  EXPECT_THAT([&] { convert(longer, real); }, ThrowsMessage<Error>(HasSubstr("[3] but to has shape [2]")));
  EXPECT_THAT([&] { convert(real, {longer.view().data, f32, {2}, {0}}); }, ThrowsMessage<Error>(HasSubstr("overlaps")));
}

TEST(Copy, JoinsAnyTwoLayoutsOnHostAndGpu) {
  std::vector<Layout> layouts;
  for (int layout = 0; layout <= static_cast<int>(Layout::c64rsk64); ++layout) layouts.push_back(Layout{layout});
  std::erase_if(layouts, [](Layout layout) { return layout == Layout::ncdhw || layout == Layout::ndhwc; });
  for (const Device device : devices()) {
    for (const Layout from : layouts)
      for (const Layout to : layouts) expect_converts({s4, s4}, {{2, 35, 3, 5}, {from}, {to}}, device, device);
    expect_converts({bf16, bf16}, {{2, 3, 4, 5, 6}, {Layout::ncdhw}, {Layout::ndhwc}}, device, device);
  }
}

TEST(SplitTf32, PartsAreTf32AndAddUpEvenInPlaceOnHostAndGpu) {
  for (const Device device : devices()) {
    const Tensor values(f32, {33, 17}, Layout::row_major, device), small(tf32, {33, 17}, Layout::column_major, device);
    fill(values, Distribution::gaussian(0, 1e5));
    const std::vector<double> whole = read_values(values);
    TensorView large = values;
    large.type = tf32;
    split_tf32(values, large, small);
    const std::vector<double> large_parts = read_values(values), small_parts = read_values(small);
    for (std::size_t i = 0; i < whole.size(); ++i) {
      ASSERT_EQ(large_parts[i], decode(tf32, encode(tf32, whole[i]))) << to_string(device) << " at " << i;
      ASSERT_EQ(small_parts[i], decode(tf32, encode(tf32, whole[i] - large_parts[i]))) << to_string(device);
    }
    EXPECT_THAT([&] { split_tf32(values, values, small); }, ThrowsMessage<Error>(HasSubstr("make it tf32[33, 17]")));
    EXPECT_THAT([&] { split_tf32(values, small, small); }, ThrowsMessage<Error>(HasSubstr("same memory")));
    const auto two_from = [&](const TensorView& view, int first) {
      return packed_view(static_cast<float*>(view.data) + first, view.type, {2}, Layout::row_major, device);
    };
    EXPECT_THAT([&] { split_tf32(two_from(values, 0), two_from(small, 0), two_from(small, 1)); },
                ThrowsMessage<Error>(HasSubstr("same memory")));
  }
}

TEST(TensorKernels, CompileWithoutLocalMemory) {
  SKIP_WITHOUT_NVRTC();
  const std::vector<KernelSource> sources = kernels_under_test(90);
  for (const std::string name : {"fill", "compare", "bf16_to_e4m3_packets", "f16_to_e2m1_tiles"}) {
    const auto source = std::ranges::find(sources, "stiletto_" + name, &KernelSource::name);
    ASSERT_NE(source, sources.end()) << name;
    EXPECT_EQ(compile(*source).local_bytes, 0) << name;
  }
}

}  // namespace
}  // namespace stiletto
