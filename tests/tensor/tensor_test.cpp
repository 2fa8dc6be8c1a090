#include "stiletto/tensor.h"

#include <gmock/gmock.h>

#include "stiletto/stiletto.h"
#include "tensor/window.h"

namespace stiletto {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Layout, NamesParseAndPrint) {
  for (const char* name :
       {"row",  "column", "nk2",  "nk4",   "nk16", "nk32",  "nk64",     "tk2",      "tk4",      "tk16",
        "tk32", "tk64",   "nhwc", "ndhwc", "nchw", "ncdhw", "nc32hw32", "nc64hw64", "c32rsk32", "c64rsk64"})
    EXPECT_EQ(name_of(parse_layout(name)), name);
  EXPECT_THAT((std::vector{parse_layout("t"), parse_layout("n"), parse_layout("col")}),
              ElementsAre(Layout::row_major, Layout::column_major, Layout::column_major));
  EXPECT_THAT([] { parse_layout("nk8"); }, ThrowsMessage<Error>(HasSubstr("'nk8' is not a layout; use one of row,")));
}

// `offset` takes the coordinates of a shape of five axes; a shorter shape stands at its end.
void expect_offsets(const std::string& layout, const Extents& shape,
                    const std::function<i64(i64, i64, i64, i64, i64)>& offset) {
  const TensorView view = packed_view(nullptr, DataType::u8, shape, parse_layout(layout));
  for (i64 index = 0; index < element_count(shape); ++index) {
    i64 at[5] = {}, rest = index;
    for (int axis = -1; axis >= -shape.rank(); rest /= shape[axis--]) at[5 + axis] = rest % shape[axis];
    ASSERT_EQ(offset_of(view, index), offset(at[0], at[1], at[2], at[3], at[4])) << layout << " at " << index;
  }
}

TEST(Layout, MatricesLieAsDefined) {
  expect_offsets("row", {2, 3, 5}, [](i64, i64, i64 b, i64 r, i64 c) { return b * 15 + r * 5 + c; });
  expect_offsets("column", {2, 3, 5}, [](i64, i64, i64 b, i64 r, i64 c) { return b * 15 + c * 3 + r; });
  expect_offsets("column", {5}, [](i64, i64, i64, i64, i64 i) { return i; });
  for (const i64 g : {2, 4, 16, 32, 64}) {
    const i64 entry = 3 * round_up(i64{67}, g);
    expect_offsets("nk" + std::to_string(g), {2, 3, 67},
                   [&](i64, i64, i64 b, i64 r, i64 c) { return b * entry + c / g * 3 * g + r * g + c % g; });
    expect_offsets("tk" + std::to_string(g), {2, 67, 3},
                   [&](i64, i64, i64 b, i64 r, i64 c) { return b * entry + r / g * 3 * g + c * g + r % g; });
  }
}

TEST(Layout, ImagesAndFiltersLieAsDefined) {
  const Extents image = {2, 70, 3, 5}, volume = {2, 7, 4, 3, 5};
  expect_offsets("nchw", image, [](i64, i64 n, i64 c, i64 h, i64 w) { return ((n * 70 + c) * 3 + h) * 5 + w; });
  expect_offsets("nhwc", image, [](i64, i64 n, i64 c, i64 h, i64 w) { return ((n * 3 + h) * 5 + w) * 70 + c; });
  expect_offsets("ncdhw", volume,
                 [](i64 n, i64 c, i64 d, i64 h, i64 w) { return (((n * 7 + c) * 4 + d) * 3 + h) * 5 + w; });
  expect_offsets("ndhwc", volume,
                 [](i64 n, i64 c, i64 d, i64 h, i64 w) { return (((n * 4 + d) * 3 + h) * 5 + w) * 7 + c; });
  for (const i64 g : {32, 64}) {
    expect_offsets(g == 32 ? "nc32hw32" : "nc64hw64", image, [&](i64, i64 n, i64 c, i64 h, i64 w) {
      return (((n * divide_up(70, g) + c / g) * 3 + h) * 5 + w) * g + c % g;
    });
    expect_offsets(g == 32 ? "c32rsk32" : "c64rsk64", image,
                   [&](i64, i64 k, i64 c, i64 r, i64 s) { return (((c / g * 3 + r) * 5 + s) * 2 + k) * g + c % g; });
  }
}

TEST(Views, TransposingCarriesTheInterleaveAlong) {
  const TensorView view = packed_view(nullptr, DataType::u8, {2, 3, 9}, Layout::column_interleaved_4).transposed();
  const TensorView expected = packed_view(nullptr, DataType::u8, {2, 9, 3}, Layout::row_interleaved_4);
  EXPECT_EQ(view.strides, expected.strides);
  EXPECT_EQ(view.interleave, expected.interleave);
}

TEST(Views, ByteSpanCoversNegativeStridesAndRoundsUp) {
  const ByteSpan span = byte_span({nullptr, DataType::f16, {3, 4}, {-10, 2}});
  EXPECT_EQ(span.begin, -40);
  EXPECT_EQ(span.end, 14);
  EXPECT_EQ(byte_span({nullptr, DataType::f16, {3, 0}, {10, 2}}).size(), 0);
  EXPECT_EQ(byte_span(packed_view(nullptr, DataType::e2m3, {3, 3})).size(), 7);
  EXPECT_EQ(byte_span(packed_view(nullptr, DataType::s4, {3, 5}, Layout::column_interleaved_4)).size(), 12);
}

TEST(Views, SelfOverlapIsExact) {
  EXPECT_TRUE(overlaps_itself({nullptr, DataType::f32, {2, 3}, {0, 1}}));
  EXPECT_TRUE(overlaps_itself({nullptr, DataType::f32, {3, 4}, {3, 2}}));
  EXPECT_TRUE(overlaps_itself({nullptr, DataType::f32, {2, 8}, {3, 16}, {}, {1, 4}}));
  EXPECT_FALSE(overlaps_itself({nullptr, DataType::f32, {3, 3}, {3, 2}}));
  EXPECT_FALSE(overlaps_itself({nullptr, DataType::f32, {1, 3}, {0, -1}}));
}

TEST(Tensor, PaddingIsZeroAndTravelsAlongOnHostAndGpu) {
  for (const Device device : devices()) {
    const Tensor tensor(DataType::u4, {2, 3}, Layout::column_interleaved_4, device);
    write_values(std::vector<double>{1, 2, 3, 4, 5, 6}, tensor);
    const Tensor host = tensor.to(Device::host());
    EXPECT_THAT(read_values(packed_view(host.view().data, DataType::u8, {4})), ElementsAre(0x21, 3, 0x54, 6));
  }
}

TEST(Tensor, ComplexValuesComeInPairsOnHostAndGpu) {
  for (const Device device : devices()) {
    const Tensor tensor(DataType::cs4, {2, 2}, Layout::column_major, device);
    write_values(std::vector<double>{1, -1, 2, -2, 3, -3, 40, -40}, tensor);
    EXPECT_THAT(read_values(tensor.view().transposed()), ElementsAre(1, -1, 3, -3, 2, -2, 7, -8));
  }
}

TEST(Tensor, ReadingMoreValuesThanMemoryHoldsIsAnError) {
  float one = 1;
  const TensorView broadcast{&one, DataType::f32, {1 << 25, 1 << 25}, {0, 0}};
  EXPECT_THAT([&] { read_values(broadcast); }, testing::ThrowsMessage<Error>(testing::HasSubstr("do not fit")));
}

TEST(Tensor, BadArgumentsAreNamed) {
  constexpr std::int64_t huge = std::int64_t{1} << 31;
  const Tensor two(DataType::f32, {2}), three(DataType::f32, {3});
  const auto says = [](const char* text) { return ThrowsMessage<Error>(HasSubstr(text)); };
  EXPECT_THAT([] { Tensor(DataType::f32, {2, -1}); }, says("[2, -1]"));
  EXPECT_THAT([] { Tensor(DataType::f32, {huge, huge, huge}); }, says("64 bits"));
  EXPECT_THAT([] { Tensor(DataType::f32, {huge, huge}); }, says("addressed"));
  EXPECT_THAT([] { Tensor(DataType::b1, {huge, huge, 1}, Layout::column_interleaved_64); }, says("nk64 pads"));
  EXPECT_THAT([] { Tensor(DataType::f32, {2, 2}, Layout::nhwc); }, says("nhwc is for 4 axes"));
  EXPECT_THAT([] { Tensor(DataType::f32, {2}, Layout::row_interleaved_2); }, says("2 axes or more"));
  EXPECT_THAT([&] { copy(two, three); }, says("f32[2] but to is f32[3]"));
  EXPECT_THAT([&] { copy({nullptr, DataType::f32, {2}, {1}}, two); }, says("null"));
  EXPECT_THAT([&] { copy({two.view().data, DataType::f32, {2}, {1}, {}, {0, 3}}, two); }, says("power of two"));
  EXPECT_THAT([&] { copy({two.view().data, DataType::f32, {2}, {1}, {}, {1, 2}}, two); }, says("axis 1"));
  EXPECT_THAT([&] { write_values({}, two); }, says("0 values"));
}

TEST(Gemm, TakesInterleavedMatricesButNoInterleavedScales) {
  const Tensor identity(DataType::f32, {4, 4}), d(DataType::f32, {4, 4});
  const Tensor woven(DataType::f32, {4, 4}, Layout::column_interleaved_2);
  fill(identity, Distribution::identity());
  fill(woven, Distribution::sequential(0, 1));
  gemm(woven, identity, d);
  EXPECT_EQ(read_values(d), read_values(woven));
  EXPECT_THAT([&] { gemm({identity, woven, {1, 1}}, identity, d); },
              ThrowsMessage<Error>(HasSubstr("a.scales has layout nk2")));
}

}  // namespace
}  // namespace stiletto
