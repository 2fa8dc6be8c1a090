#include <gtest/gtest.h>

#include "cpu/random_operands.h"

namespace stiletto::cpu {
namespace {

// Calls visit(number, digits, rest) with each number below `count`, read as positions or taps.
template <class Visit>
void for_each_place(const Windows& windows, std::int64_t Windows::Axis::* base, std::int64_t count, Visit visit) {
  const std::int64_t width = windows.axes[2].*base, height = windows.axes[1].*base;
  for (std::int64_t i = 0; i < count; ++i)
    visit(i, std::array<std::int64_t, 3>{0, i / width % height, i % width}, i / width / height);
}

TEST(CpuWindows, TheyMultiplyLikeTheMatrixThatTheyStandFor) {
  Random random(12);
  for (int round = 0; round < 60 && !HasFailure(); ++round) {
    const DataType type = random.one_of({f32, f32, bf16, f64, s8, u4, b1});
    const DataType sums = type == f64 ? f64 : format_of(type).is_float() ? f32 : s32;
    const int entries = random.between(1, 2), n = random.one_of({1, 5, 20});
    Windows windows = {.images = random.between(1, 2), .channels = random.one_of({1, 3, 9, 45})};
    for (Windows::Axis& axis : std::span(windows.axes).last(2))
      axis = {random.between(1, 9),     0,
              random.between(1, 9),     random.between(1, 2),
              random.between(-2, 2),    random.between(1, 3),
              random.one_of({1, 2, -1})};
    Windows::Axis &height = windows.axes[1], &width = windows.axes[2];
    RandomOperand image(random, type, {entries, windows.images * height.extent * width.extent, windows.channels});
    width.stride = image.source.storage.row_stride;
    height.stride = width.stride * width.extent;
    windows.image_stride = height.stride * height.extent;
    windows.channel_stride = image.source.storage.column_stride;

    const std::int64_t m = windows.images * height.positions * width.positions, taps = height.taps * width.taps;
    const std::int64_t channels = windows.channels, k = taps * channels;
    RandomOperand unfolded(random, type, {entries, m, k}), filter(random, type, {entries, n, k});
    unfolded.elements = Array(random, type, {entries, m, k}, false);
    for_each_place(windows, &Windows::Axis::positions, m, [&](auto row, auto position, auto number) {
      for_each_place(windows, &Windows::Axis::taps, taps, [&](auto index, auto tap, auto) {
        const auto place = [&](int i) {
          return windows.axes[i].origin + position[i] * windows.axes[i].step + tap[i] * windows.axes[i].dilation;
        };
        const std::int64_t rows = windows.axes[1].extent, columns = windows.axes[2].extent;
        const bool is_inside = place(1) >= 0 && place(1) < rows && place(2) >= 0 && place(2) < columns;
        for (int entry = 0; entry < entries; ++entry)
          for (std::int64_t c = 0; c < channels; ++c)
            unfolded.elements.set(
                entry, row, index * channels + c,
                is_inside ? image.elements.at(entry, (number * rows + place(1)) * columns + place(2), c) : 0);
      });
    });

    // Forward, to every other row. The filter is stored with its taps last, or as a plain matrix.
    RandomOperand stored = filter;
    const std::int64_t step = stored.source.storage.column_stride;
    stored.source.tap_strides = {0, width.taps * channels * step, channels * step};
    if (round % 2 == 0) {
      stored.source.tap_strides = {0, width.taps * step, step};
      stored.source.storage.column_stride = taps * step;
      filter.elements.assign([&](auto entry, auto row, auto l) {
        return stored.elements.at(entry, row, l % channels * taps + l / channels);
      });
    }
    const int apart = round % 3 == 0 ? 2 : 1;
    const Array blank(random, sums, {entries, m * apart, n}, false);
    Array d = blank;
    for_each_sum(unfolded, filter,
                 [&](auto entry, auto row, auto column, double sum) { d.set(entry, row * apart, column, sum); });
    Contraction forward = bare(unfolded, stored, blank, sums);
    forward.a = image.source;
    forward.a.windows = windows;
    if (apart > 1) forward.spread = {2 * height.positions * width.positions, {0, 2 * width.positions, 2}};
    expect_outputs(random, forward, {image.bind(), stored.bind()}, {blank}, {d});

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
}

}  // namespace
}  // namespace stiletto::cpu
