// A run of pixels along the last axis, by the channels of one tap, is an ordinary matrix with a margin of zeros.
#include "cpu/windows.h"

#include <algorithm>
#include <array>
#include <utility>

#include "runtime/integers.cuh"

namespace stiletto::cpu {
namespace {

using Axis = Windows::Axis;

// A number read as a position or a tap along each axis, and what is left over.
struct Digits {
  Digits(std::int64_t number, const Windows& windows, std::int64_t Axis::* base) : rest(number) {
    for (int axis = 2; axis >= 0; --axis) {
      const std::int64_t count = windows.axes[axis].*base;
      if (count == 1) continue;
      along[axis] = rest % count;
      rest /= count;
    }
  }

  std::array<std::int64_t, 3> along = {};
  std::int64_t rest;
};

// Where there is one window in each image, runs go from image to image.
bool has_one_window(const Windows& windows) {
  return std::ranges::all_of(windows.axes, [](const Axis& axis) { return axis.positions == 1; });
}

std::int64_t pixel_stride(const Windows& windows) {
  return has_one_window(windows) ? windows.image_stride : windows.axes[2].step * windows.axes[2].stride;
}

// Those of a run of pixels at which a tap meets the image, and the offset that the run's first has or would have.
struct Meeting {
  Range inside;
  std::int64_t offset;
};

Meeting meeting_of(const Windows& windows, const Digits& pixel, std::int64_t count, const Digits& tap, bool moves) {
  Meeting meeting = {{0, count}, pixel.rest * windows.image_stride};
  for (int index = 0; index < 3; ++index) {
    const Axis& axis = windows.axes[index];
    const std::int64_t place = axis.origin + pixel.along[index] * axis.step + tap.along[index] * axis.dilation;
    meeting.offset += place * axis.stride;
    if (index == 2 && moves) {
      const auto steps_to = [&](std::int64_t goal) {
        return std::min(count, divide_up(std::max<std::int64_t>(goal - place, 0), axis.step));
      };
      meeting.inside = Range::between(steps_to(0), steps_to(axis.extent));
    } else if (place < 0 || place >= axis.extent) {
      return {};
    }
  }
  return meeting;
}

}  // namespace

std::optional<Windows> windows_of_filter(const Source& filter, std::int64_t rows, const Windows& windows) {
  Windows own = {.images = rows,
                 .image_stride = filter.storage.row_stride,
                 .channels = windows.channels,
                 .channel_stride = filter.storage.column_stride};
  bool is_plain = true;
  std::int64_t plain_stride = own.channels * own.channel_stride;
  for (int index = 2; index >= 0; --index) {
    const std::int64_t taps = windows.axes[index].taps;
    own.axes[index] = {.extent = taps, .stride = filter.tap_strides[index], .taps = taps};
    is_plain = is_plain && (taps == 1 || filter.tap_strides[index] == plain_stride);
    plain_stride *= taps;
  }
  return is_plain ? std::nullopt : std::optional(own);
}

bool runs_along_pixels(const Windows& windows) { return windows.channels < 8 || windows.channel_stride != 1; }

template <class Real>
void read_windows(const Kernels& kernels, const Matrix& images, const Windows& windows, const Region& region,
                  Rows<Real> to) {
  const bool turned = windows.pixels_run_along_k, moves = !has_one_window(windows);
  const Region upright = turned ? region.transposed() : region;
  const auto oriented = [&](const auto& value) { return turned ? value.transposed() : value; };
  // Both count from the start of the region.
  const auto place_of = [&](Range pixels, Range channels) {
    const Region part = oriented(Region::of(pixels, channels));
    return std::pair(to.from(part.row, part.column), Region{0, 0, part.rows, part.columns});
  };
  const auto clear = [&](Range pixels, Range channels) {
    const auto [zeros, size] = place_of(pixels, channels);
    for (std::int64_t row = 0; size.columns > 0 && row < size.rows; ++row) repeat(Real{0}, size.columns, zeros[row]);
  };

  for (Range channels; channels.end() < upright.columns;) {
    const std::int64_t column = upright.column + channels.end(), channel = column % windows.channels;
    channels = Range{0, upright.columns}.piece(channels.end(), windows.channels - channel);
    const Digits tap(column / windows.channels, windows, &Axis::taps);
    for (Range pixels; pixels.end() < upright.rows;) {
      const Digits pixel(upright.row + pixels.end(), windows, &Axis::positions);
      pixels =
          Range{0, upright.rows}.piece(pixels.end(), moves ? windows.axes[2].positions - pixel.along[2] : upright.rows);
      const auto [inside, offset] = meeting_of(windows, pixel, pixels.count, tap, moves);
      clear({pixels.first, inside.first}, channels);
      clear(Range::between(pixels.first + inside.end(), pixels.end()), channels);
      if (inside.count == 0) continue;
      Matrix run = {images.data, images.type, images.first + offset, pixel_stride(windows), windows.channel_stride};
      run.first = run.offset(inside.first, channel);
      const auto [values, size] = place_of({pixels.first + inside.first, inside.count}, channels);
      read(kernels, oriented(run), size, values);
    }
  }
}

template void read_windows(const Kernels&, const Matrix&, const Windows&, const Region&, Rows<float>);
template void read_windows(const Kernels&, const Matrix&, const Windows&, const Region&, Rows<double>);

template <class Real>
void write_spread(const Kernels& kernels, Rows<Real> from, const Matrix& to, const Region& region, bool turned,
                  const Windows& windows, const RowSpread& spread) {
  const auto oriented = [&](const auto& value) { return turned ? value.transposed() : value; };
  const Region upright = oriented(region);
  for (Range pixels; pixels.end() < upright.rows;) {
    const Digits pixel(upright.row + pixels.end(), windows, &Axis::positions);
    pixels = Range{0, upright.rows}.piece(pixels.end(), windows.axes[2].positions - pixel.along[2]);
    std::int64_t row = pixel.rest * spread.per_image;
    for (int axis = 0; axis < 3; ++axis) row += pixel.along[axis] * spread.per_position[axis];
    Matrix run = oriented(to);
    run.first = run.offset(row, upright.column);
    run.row_stride *= spread.per_position[2];
    const Region part = oriented(Region::of(pixels, {0, upright.columns}));
    write(kernels, from.from(part.row, part.column), oriented(run), {0, 0, part.rows, part.columns});
  }
}

template void write_spread(const Kernels&, Rows<float>, const Matrix&, const Region&, bool, const Windows&,
                           const RowSpread&);
template void write_spread(const Kernels&, Rows<double>, const Matrix&, const Region&, bool, const Windows&,
                           const RowSpread&);

}  // namespace stiletto::cpu
