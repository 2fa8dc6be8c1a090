#include "gpu/hopper/windows.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <numeric>

#include "gpu/groups.h"

namespace stiletto::gpu {
namespace {

const Source& image_of(const Contraction& contraction) { return contraction.a.windows ? contraction.a : contraction.b; }
const Source& other_of(const Contraction& contraction) { return contraction.a.windows ? contraction.b : contraction.a; }

int depth_of(DataType type) { return int{step_bytes} * 8 / bits_of(type); }

// TMA walks over the lowest place of each window, between two corners, and adds an offset for the tap.
std::int64_t reach_of(const Windows::Axis& axis) { return (axis.taps - 1) * std::abs(axis.dilation); }
std::int64_t lower_corner(const Windows::Axis& axis) { return axis.origin - (axis.dilation < 0 ? reach_of(axis) : 0); }
std::int64_t step_of(const Windows::Axis& axis) { return axis.positions > 1 ? axis.step : 1; }
std::int64_t upper_corner(const Windows::Axis& axis) {
  return lower_corner(axis) + (axis.positions - 1) * axis.step - (axis.extent - 1);
}

// The filter's taps lie on one axis of its map, whose stride is this many elements; 0 for a single tap.
std::int64_t tap_unit(const Source& filter, const Windows& windows) {
  std::int64_t unit = 0;
  for (int axis = 0; axis < 3; ++axis)
    if (windows.axes[axis].taps > 1) unit = std::gcd(unit, filter.tap_strides[axis]);
  return unit;
}

std::int64_t tap_distance(const Source& filter, const Windows& windows, int axis) {
  return windows.axes[axis].taps > 1 ? filter.tap_strides[axis] / tap_unit(filter, windows) : 0;
}

std::optional<std::string> obstacle_to_image(const Source& image, std::int64_t entries) {
  const Windows& windows = *image.windows;
  const int bits = bits_of(image.storage.type), depth = depth_of(image.storage.type);
  const auto suits = [&](std::int64_t extent, std::int64_t stride) {
    return extent == 1 || (extent > 0 && is_tma_stride(stride, bits / 8));
  };
  bool is_aligned =
      image.storage.alignment == 16 && windows.channel_stride == 1 && suits(windows.images, windows.image_stride);
  const std::int64_t limit = std::array{1 << 15, 1 << 7, 1 << 4}[spatial_axes(windows) - 1];
  for (const Windows::Axis& axis : windows.axes) {
    is_aligned &= suits(axis.extent, axis.stride);
    const auto [least, most] = std::minmax({lower_corner(axis), upper_corner(axis)});
    if (least < -limit || most >= limit || reach_of(axis) >= 2 * limit || step_of(axis) < 1 || step_of(axis) > 8)
      return "the padding, the filter or the stride is beyond TMA's im2col mode";
  }
  if (!is_aligned) return "TMA needs channels last, and pixels that start on 16 bytes";
  if ((entries > 1 || windows.pixels_run_along_k) && windows.channels % depth != 0)
    return fmt::format("a step of {} channels would reach into the next group or tap", depth);
  if (entries > 1 && image.storage.batch_stride != windows.channels)
    return "the groups of channels do not follow each other";
  return std::nullopt;
}

}  // namespace

std::optional<std::string> obstacle_to_windows(const Contraction& contraction) {
  const Source &image = image_of(contraction), &other = other_of(contraction);
  const Windows& windows = *image.windows;
  if (contraction.path == ConvPath::analytic)
    return "it does not work out addresses by itself, as the analytic path does";
  if (auto reason = obstacle_to_image(image, contraction.batch_count)) return reason;
  const Lines lines = lines_of(other, contraction, contraction.a.windows ? contraction.n : contraction.m);
  if (lines.element_bytes != 2 && (windows.pixels_run_along_k || !lines.along_rows))
    return "only 16-bit wgmma can read lines that run across K";
  bool is_addressable = lines.tma_can_load();
  for (int axis = 0; axis < 3 && !windows.pixels_run_along_k; ++axis)
    is_addressable &= windows.axes[axis].taps == 1 || is_tma_stride(other.tap_strides[axis], lines.element_bytes);
  if (!is_addressable) return "TMA cannot address the operand beside the windows";
  return std::nullopt;
}

std::int64_t padded_depth(const Contraction& contraction) {
  const Source& image = image_of(contraction);
  if (!image.windows || image.windows->pixels_run_along_k) return contraction.k;
  return contraction.k / image.windows->channels * round_up(image.windows->channels, depth_of(image.storage.type));
}

int spatial_axes(const Windows& windows) {
  const auto is_trivial = [](const Windows::Axis& axis) {
    return axis.extent == 1 && axis.positions == 1 && axis.taps == 1 && axis.origin == 0;
  };
  return !is_trivial(windows.axes[0]) ? 3 : !is_trivial(windows.axes[1]) ? 2 : 1;
}

PixelMapShape pixel_map(const Source& source, std::int64_t entries, int pixels) {
  const Windows& windows = *source.windows;
  const int bytes = bits_of(source.storage.type) / 8;
  PixelMapShape shape{.element_bytes = bytes,
                      .rounds_to_tf32 = source.storage.type == DataType::f32,
                      .rank = spatial_axes(windows) + 2,
                      .pixels = pixels};
  shape.extents[0] = entries * windows.channels;
  // TMA wants a valid stride even along an axis of length 1.
  const auto set_axis = [&](int place, std::int64_t extent, std::int64_t stride) {
    shape.extents[place] = extent, shape.stride_bytes[place - 1] = extent > 1 ? stride * bytes : 16;
  };
  for (int i = 0; i < shape.rank - 2; ++i) {
    const Windows::Axis& axis = windows.axes[2 - i];
    set_axis(i + 1, axis.extent, axis.stride);
    shape.steps[i + 1] = static_cast<std::uint32_t>(step_of(axis));
    shape.lower[i] = static_cast<int>(lower_corner(axis)), shape.upper[i] = static_cast<int>(upper_corner(axis));
  }
  set_axis(shape.rank - 1, windows.images, windows.image_stride);
  return shape;
}

void add_taps(TensorMapShape& shape, const Source& filter, const Windows& windows) {
  shape.taps = 1;
  for (int axis = 0; axis < 3; ++axis)
    shape.taps += (windows.axes[axis].taps - 1) * tap_distance(filter, windows, axis);
  shape.tap_bytes = std::max<std::int64_t>(16, tap_unit(filter, windows) * shape.element_bytes);
}

WindowArguments bind_windows(const Contraction& contraction) {
  const Source& image = image_of(contraction);
  if (!image.windows) return {};
  const Windows& windows = *image.windows;
  WindowArguments arguments{
      .positions = count_positions(windows),
      .taps = count_taps(windows),
      .steps_per_tap = Divisor(static_cast<u32>(divide_up(windows.channels, depth_of(image.storage.type)))),
      .channels_per_entry = static_cast<u32>(windows.channels)};
  for (int i = 0; i < 3; ++i) {
    const Windows::Axis& axis = windows.axes[i];
    arguments.lowest[i] = static_cast<int>(lower_corner(axis)), arguments.step[i] = static_cast<int>(step_of(axis));
    arguments.first_offset[i] = static_cast<int>(axis.origin - lower_corner(axis));
    arguments.dilation[i] = static_cast<int>(axis.dilation);
    if (!windows.pixels_run_along_k)
      arguments.tap_distance[i] = static_cast<u32>(tap_distance(other_of(contraction), windows, i));
  }
  return arguments;
}

}  // namespace stiletto::gpu
