#include "convolution/phases.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <vector>

#include "convolution/folding.h"

namespace stiletto::convolution {
namespace {

std::int64_t divide_down(std::int64_t value, std::int64_t divisor) {
  return value / divisor - (value % divisor < 0 ? 1 : 0);
}

// Along one axis.
struct Phase {
  std::int64_t first_pixel, first_tap, tap_step;
  Windows::Axis axis;  // In dy.
};

// Those that some tap reaches. `forward` is the axis of the forward pass, and x has that extent.
std::vector<Phase> phases_of(const Windows::Axis& forward, std::int64_t extent) {
  const std::int64_t stride = forward.step, common = std::gcd(stride, forward.dilation), tap_step = stride / common;
  std::vector<Phase> phases;
  for (std::int64_t tap = 0; tap < std::min(forward.taps, tap_step); ++tap) {
    const std::int64_t place = forward.origin + tap * forward.dilation, strides = divide_down(place, stride);
    const std::int64_t first_pixel = place - strides * stride;
    if (first_pixel >= extent) continue;
    phases.push_back({first_pixel,
                      tap,
                      tap_step,
                      {.positions = divide_up(extent - first_pixel, stride),
                       .origin = -strides,
                       .taps = divide_up(forward.taps - tap, tap_step),
                       .dilation = -forward.dilation / common}});
  }
  return phases;
}

void multiply_phase(Schedule& schedule, const Array& dy, Array filter, const std::array<Phase, 3>& phase,
                    const Results& results) {
  const Geometry& geometry = schedule.geometry();
  Windowed windowed{dy, {}};
  RowSpread spread{.per_image = 1};
  std::int64_t rows = geometry.images, first_row = 0;
  for (int index = 2; index >= 0; --index) {
    const auto& [first_pixel, first_tap, tap_step, axis] = phase[index];
    windowed.axes[index] = axis;
    filter = filter.slice(of_filter::space + index, first_tap, axis.taps, tap_step);
    rows *= axis.positions;
    first_row += first_pixel * spread.per_image;
    spread.per_position[index] = axis.positions > 1 ? geometry.axes[index].stride * spread.per_image : 0;
    spread.per_image *= geometry.axes[index].extent;
  }
  Results part = resized(results, rows, results.n);
  for (Located& output : part.outputs) advance(output, first_row * output.storage.row_stride);
  multiply_windows(schedule, windowed, filter, part, spread);
}

// With few channels, a phase is too narrow a product. Then all pixels of a block of dx become the columns of one, whose
// filter has zeros where a tap does not reach a pixel.
bool should_join_phases(const Schedule& schedule) {
  const Geometry& geometry = schedule.geometry();
  const auto suits = [](const Geometry::Axis& axis) {
    return axis.taps >= axis.stride && (axis.dilation == 1 || axis.taps == 1);
  };
  if (geometry.groups != 1 || geometry.axes[0].stride != 1 || !std::ranges::all_of(geometry.axes, suits) ||
      geometry.count(&Geometry::Axis::taps) == 1)
    return false;
  if (geometry.path != ConvPath::automatic) return asks_for_few_channels(schedule);
  return schedule.is_on_gpu() && geometry.x_channels <= 8;
}

// The pixels along each axis of a block that is so many strides long.
std::array<std::int64_t, 3> block_of(const Geometry& geometry, std::int64_t strides) {
  const auto& [depth, height, width] = geometry.axes;
  return {1, std::min(strides * height.stride, height.extent), std::min(strides * width.stride, width.extent)};
}

// Larger blocks read each pixel of dy less often, and tensor cores do not get faster below 64 columns.
std::int64_t strides_in_block(const Schedule& schedule, DataType type) {
  const Geometry& geometry = schedule.geometry();
  const std::int64_t most_columns = suits_tma(schedule, type, geometry.y_channels) ? 64 : 16;
  for (std::int64_t strides = 8; strides > 1; strides /= 2)
    if (const auto block = block_of(geometry, strides); block[1] * block[2] * geometry.x_channels <= most_columns)
      return strides;
  return 1;
}

// Pixel r of a block meets the filter's tap r + first - t * stride at the window's tap t. So the filter of the block is
// a view, whose axes overlap, of the filter with zeros around it.
Array filter_of_block(Schedule& schedule, const Array& filter, const std::array<std::int64_t, 3>& block,
                      const std::array<Windows::Axis, 3>& axes) {
  const Geometry& geometry = schedule.geometry();
  Array image = image_of_filter(filter).swapped(0, 1);
  std::array<std::int64_t, 3> reach = {}, first = {};
  for (int index = 0; index < 3; ++index) {
    const Geometry::Axis& axis = geometry.axes[index];
    if (geometry.flips_filter) image = image.reversed(of_image::space + index);
    reach[index] = (axes[index].taps - 1) * axis.stride;
    first[index] = axis.padding - axes[index].origin * axis.stride - reach[index];
  }
  const std::int64_t channels = geometry.x_channels, depth = filter.shape[of_filter::channels];
  Array view =
      folded_copy(schedule, image, {1, channels, first[1], first[2], reach[1] + block[1], reach[2] + block[2]});
  const Extents steps = view.strides;
  view.shape = {block[1], block[2] * channels, depth, axes[0].taps, axes[1].taps, axes[2].taps};
  view.strides = {
      steps[2], 1, steps[0], steps[1], geometry.axes[1].stride * steps[2], geometry.axes[2].stride * channels};
  for (int index = 0; index < 3; ++index) view = view.reversed(of_filter::space + index);

  Extents shape = view.shape;
  shape[of_filter::groups] = 1;
  shape[of_filter::rows] *= block[1];
  const Array joined = schedule.take(filter.type(), shape, of_filter::channels, true);
  const Array rows = image_of_filter(joined).split(0, block[1]);
  schedule.move(view, rows);
  return joined;
}

void join_phases(Schedule& schedule, const Array& dy, const Array& filter, const Results& results) {
  const Geometry& geometry = schedule.geometry();
  const std::int64_t strides = strides_in_block(schedule, dy.type()), channels = geometry.x_channels;
  const std::array<std::int64_t, 3> block = block_of(geometry, strides);
  Windowed windowed{suitable_image(schedule, dy), {}};
  for (int index = 0; index < 3; ++index) {
    const Geometry::Axis& axis = geometry.axes[index];
    const std::int64_t origin = -divide_down(axis.taps - 1 - axis.padding, axis.stride);
    windowed.axes[index] = {.positions = divide_up(axis.extent, block[index]),
                            .step = index == 0 ? 1 : strides,
                            .origin = origin,
                            .taps = (block[index] - 1 + axis.padding) / axis.stride - origin + 1};
  }
  const Array joined = filter_of_block(schedule, filter, block, windowed.axes);
  const std::int64_t planes = geometry.images * geometry.axes[0].extent;
  const std::int64_t down = windowed.axes[1].positions, along = windowed.axes[2].positions;
  with_results(schedule, results, Needs::nothing, [&](const Results& wanted) {
    const Results sums = in_new_room(schedule, wanted, planes * down * along, block[1] * block[2] * channels);
    multiply_windows(schedule, windowed, joined, sums);
    for (std::size_t index = 0; index < sums.outputs.size(); ++index) {
      const Located &from = sums.outputs[index], &to = wanted.outputs[index];
      const std::int64_t pitch = from.storage.row_stride, pixel = to.storage.row_stride;
      const std::int64_t height = geometry.axes[1].extent, width = geometry.axes[2].extent;
      schedule.move_from_blocks({from,
                                 {{planes, channels, down, block[1], along, block[2]},
                                  {down * along * pitch, 1, along * pitch, block[2] * channels, pitch, channels}}},
                                {to,
                                 {{planes, channels, height, width},
                                  {height * width * pixel, to.storage.column_stride, width * pixel, pixel}}},
                                2, 2);
    }
  });
  schedule.note("blocks");
}

}  // namespace

void plan_data_gradient(Schedule& schedule, const Array& dy, const Array& filter, const Results& results) {
  if (should_join_phases(schedule)) return join_phases(schedule, dy, filter, results);
  const Geometry& geometry = schedule.geometry();
  const std::array<Windows::Axis, 3> forward = windows_of_x(geometry, dy).axes;
  std::array<std::vector<Phase>, 3> phases;
  bool reaches_all = true;
  for (int index = 0; index < 3; ++index) {
    const Geometry::Axis& axis = geometry.axes[index];
    phases[index] = phases_of(forward[index], axis.extent);
    if (phases[index].empty()) return apply_to_zeros(schedule, results);
    reaches_all = reaches_all && std::ssize(phases[index]) == std::min(axis.stride, axis.extent);
  }
  if (std::ranges::all_of(geometry.axes, [](const Geometry::Axis& axis) { return axis.stride == 1; }))
    return correlate(schedule, {dy, {phases[0][0].axis, phases[1][0].axis, phases[2][0].axis}}, filter, results);

  const Array image = suitable_image(schedule, dy), weights = suitable_filter(schedule, filter);
  with_results(schedule, results, Needs::column, [&](const Results& part) {
    if (!reaches_all) apply_to_zeros(schedule, part);
    for (const Phase& depth : phases[0])
      for (const Phase& height : phases[1])
        for (const Phase& width : phases[2]) multiply_phase(schedule, image, weights, {depth, height, width}, part);
  });
  schedule.note("phases");
}

}  // namespace stiletto::convolution
