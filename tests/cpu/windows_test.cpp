#include <gtest/gtest.h>

#include "cpu/random_operands.h"

namespace stiletto::cpu {
namespace {

// Calls visit(number, digits, rest) with each number below `count`, read as positions or taps.
template <class Visit>
void for_each_place(const Windows& windows, std::int64_t Windows::Axis::* base, std::int64_t count, Visit visit) {
  const std::int64_t width = windows.axes[2].*base, height = windows.axes[1].*base, depth = windows.axes[0].*base;
  for (std::int64_t i = 0; i < count; ++i)
    visit(i, std::array<std::int64_t, 3>{i / width / height % depth, i / width % height, i % width},
          i / width / height / depth);
}

Windows::Axis random_axis(Random& random, int longest) {
  return {random.between(1, longest), 0,
          random.between(1, longest), random.between(1, 2),
          random.between(-2, 2),      random.between(1, 3),
          random.one_of({1, 2, -1})};
}

// The windows get their strides here.
void expect_products_of_unfolded(Random& random, Windows windows, int entries, int n) {
  const DataType type = random.one_of({f32, f32, bf16, f64, s8, u4, b1});
  const DataType sums = type == f64 ? f64 : format_of(type).is_float() ? f32 : s32;
  Windows::Axis &depth = windows.axes[0], &height = windows.axes[1], &width = windows.axes[2];
  RandomOperand image(random, type,
                      {entries, windows.images * depth.extent * height.extent * width.extent, windows.channels});
  width.stride = image.source.storage.row_stride;
  height.stride = width.stride * width.extent;
  depth.stride = height.stride * height.extent;
  windows.image_stride = depth.stride * depth.extent;
  windows.channel_stride = image.source.storage.column_stride;

  const std::int64_t m = windows.images * depth.positions * height.positions * width.positions;
  const std::int64_t taps = depth.taps * height.taps * width.taps, channels = windows.channels, k = taps * channels;
  RandomOperand unfolded(random, type, {entries, m, k}), filter(random, type, {entries, n, k});
  unfolded.elements = Array(random, type, {entries, m, k}, false);
  for_each_place(windows, &Windows::Axis::positions, m, [&](auto row, auto position, auto number) {
    for_each_place(windows, &Windows::Axis::taps, taps, [&](auto index, auto tap, auto) {
      std::int64_t pixel = number;
      bool is_inside = true;
      for (int i = 0; i < 3; ++i) {
        const Windows::Axis& axis = windows.axes[i];
        const std::int64_t place = axis.origin + position[i] * axis.step + tap[i] * axis.dilation;
        is_inside = is_inside && place >= 0 && place < axis.extent;
        pixel = pixel * axis.extent + place;
      }
      for (int entry = 0; entry < entries; ++entry)
        for (std::int64_t c = 0; c < channels; ++c)
          unfolded.elements.set(entry, row, index * channels + c, is_inside ? image.elements.at(entry, pixel, c) : 0);
    });
  });

  // Forward, to every other row. The filter is stored with its taps last, or as a plain matrix.
  RandomOperand stored = filter;
  const std::int64_t step = stored.source.storage.column_stride;
  stored.source.tap_strides = {height.taps * width.taps * channels * step, width.taps * channels * step,
                               channels * step};
  if (random.between(0, 1) == 0) {
    stored.source.tap_strides = {height.taps * width.taps * step, width.taps * step, step};
    stored.source.storage.column_stride = taps * step;
    filter.elements.assign([&](auto entry, auto row, auto l) {
      return stored.elements.at(entry, row, l % channels * taps + l / channels);
    });
  }
  const int apart = random.one_of({1, 1, 2});
  const Array blank(random, sums, {entries, m * apart, n}, false);
  Array d = blank;
  for_each_sum(unfolded, filter,
               [&](auto entry, auto row, auto column, double sum) { d.set(entry, row * apart, column, sum); });
  Contraction forward = bare(unfolded, stored, blank, sums);
  forward.a = image.source;
  forward.a.windows = windows;
  if (apart > 1)
    forward.spread = {2 * m / windows.images, {2 * height.positions * width.positions, 2 * width.positions, 2}};
  expect_outputs(random, forward, {image.bind(), stored.bind()}, {blank}, {d});

  if (entries > 2) return;  // More show nothing new of a weight gradient.
  RandomOperand gradient(random, type, {entries, n, m}), turned = unfolded;
  std::swap(turned.elements.shape[1], turned.elements.shape[2]);
  std::swap(turned.elements.storage.row_stride, turned.elements.storage.column_stride);
  const Array blank_filter(random, sums, {entries, n, k}, false);
  d = blank_filter;
  for_each_sum(gradient, turned,
               [&](auto entry, auto row, auto column, double sum) { d.set(entry, row, column, sum); });
  Contraction backward = bare(gradient, turned, blank_filter, sums);
  backward.b = image.source;
  windows.pixels_run_along_k = true;
  backward.b.windows = windows;
  expect_outputs(random, backward, {gradient.bind(), image.bind()}, {blank_filter}, {d});
}

TEST(CpuWindows, TheyMultiplyLikeTheMatrixThatTheyStandFor) {
  Random random(12);
  for (int round = 0; round < 60 && !HasFailure(); ++round) {
    const Windows windows = {.axes = {{{}, random_axis(random, 9), random_axis(random, 9)}},
                             .images = random.between(1, 2),
                             .channels = random.one_of({1, 3, 9, 45})};
    const int entries = random.between(1, 2);
    expect_products_of_unfolded(random, windows, entries, random.one_of({1, 5, 20}));
  }
}

// Each kind of size is cut in its own way: channels, the pixels of a line, and lines.
TEST(CpuWindows, SoDoThoseOfADepthwiseConvolution) {
  struct Sizes {
    int entries, depth, height, width;
  };
  Random random(13);
  for (const Sizes sizes : {Sizes{270, 1, 4, 4}, {9, 1, 4, 150}, {8, 1, 200, 16}, {19, 5, 5, 5}})
    for (int round = 0; round < 12 && !HasFailure(); ++round) {
      Windows windows = {.axes = {{{}, random_axis(random, sizes.height), random_axis(random, sizes.width)}},
                         .images = random.between(1, 2)};
      if (sizes.depth > 1) windows.axes[0] = random_axis(random, sizes.depth);
      expect_products_of_unfolded(random, windows, sizes.entries, 1);
    }
}

}  // namespace
}  // namespace stiletto::cpu
