#include "convolution/correlation.h"

#include <algorithm>

#include "convolution/folding.h"
#include "numeric/types.h"

namespace stiletto::convolution {
namespace {

bool may_copy(const Schedule& schedule) { return schedule.geometry().path != ConvPath::analytic; }

// Whether each window is just its own pixel, which makes an ordinary GEMM. A batch of very thin ones would be slow.
bool is_pointwise(const Schedule& schedule, const Windowed& windowed) {
  for (int index = 0; index < 3; ++index) {
    const Windows::Axis& axis = windowed.axes[index];
    if (axis.taps != 1 || axis.origin != 0 || axis.positions != windowed.image.shape[of_image::space + index] ||
        (axis.step != 1 && axis.positions != 1))
      return false;
  }
  const std::int64_t groups = schedule.geometry().groups;
  return may_copy(schedule) && (groups == 1 || windowed.image.shape[of_image::channels] >= 16 * groups);
}

bool is_matrix(const Array& image) { return matrix_steps(image.image(), true).has_value(); }

// With a group of channels in each entry. Its rows are the pixels, or else the channels.
Storage matrix_of(const Array& image, std::int64_t groups, bool pixel_rows) {
  auto [pixel_step, channel_step] = *matrix_steps(image.image(), true);
  if (image.shape[of_image::channels] == 1) channel_step = 1;
  if (matrix_shape(image.shape, true)[0] == 1) pixel_step = image.usable_stride(of_image::images);
  const std::int64_t group_step = groups > 1 ? image.shape[of_image::channels] / groups * channel_step : 0;
  return pixel_rows ? image.storage(group_step, pixel_step, channel_step)
                    : image.storage(group_step, channel_step, pixel_step);
}

Source source_of(const Schedule& schedule, const Windowed& windowed, bool pixel_rows, bool may_be_matrix) {
  const Array& image = windowed.image;
  const std::int64_t groups = schedule.geometry().groups, channels = image.shape[of_image::channels] / groups;
  if (may_be_matrix && is_pointwise(schedule, windowed) && is_matrix(image))
    return {matrix_of(image, groups, pixel_rows)};
  Windows windows{.axes = windowed.axes,
                  .images = image.shape[of_image::images],
                  .image_stride = image.usable_stride(of_image::images),
                  .channels = channels,
                  .channel_stride = image.shape[of_image::channels] > 1 ? image.strides[of_image::channels] : 1,
                  .pixels_run_along_k = !pixel_rows};
  for (int index = 0; index < 3; ++index) {
    Windows::Axis& axis = windows.axes[index];
    axis.extent = image.shape[of_image::space + index];
    axis.stride = image.usable_stride(of_image::space + index);
    if (axis.taps == 1) axis.dilation = 1;
    if (axis.positions == 1) axis.step = 1;
  }
  return {.storage = image.storage(groups > 1 ? channels * windows.channel_stride : 0, 0, 0), .windows = windows};
}

// The planner of a GEMM makes what copies it needs of any matrix.
Windowed suitable(Schedule& schedule, Windowed windowed) {
  if (!is_pointwise(schedule, windowed) || !is_matrix(windowed.image))
    windowed.image = suitable_image(schedule, windowed.image);
  return windowed;
}

Needs most_under_groups(const Schedule& schedule) {
  return schedule.geometry().groups > 1 ? Needs::place : Needs::everything;
}

}  // namespace

Windowed windows_of_x(const Geometry& geometry, const Array& x) {
  Windowed windowed{x, {}};
  std::ranges::transform(geometry.axes, windowed.axes.begin(), [&](const Geometry::Axis& axis) {
    const bool flips = geometry.flips_filter;
    return Windows::Axis{.positions = axis.positions,
                         .step = axis.stride,
                         .origin = (flips ? (axis.taps - 1) * axis.dilation : 0) - axis.padding,
                         .taps = axis.taps,
                         .dilation = flips ? -axis.dilation : axis.dilation};
  });
  return windowed;
}

bool suits_tma(const Schedule& schedule, DataType type, std::int64_t channels_of_group) {
  const bool has_tensor_cores = bits_of(type) <= 16 || type == DataType::tf32 || schedule.whole().math == Math::tf32;
  return schedule.is_on_gpu() && has_tensor_cores &&
         (schedule.geometry().groups == 1 || bytes_of(type, channels_of_group) % 128 == 0);
}

Array plain(Schedule& schedule, const Array& image) {
  return image.interleave.group == 1 ? image : schedule.copy_of(image, of_image::channels, true);
}

Array suitable_image(Schedule& schedule, const Array& image) {
  const std::int64_t channels = image.shape[of_image::channels] / schedule.geometry().groups;
  // The CPU runs along the pixels of a single channel.
  if (!may_copy(schedule) || (channels == 1 && !schedule.is_on_gpu())) return plain(schedule, image);
  const bool aligns = suits_tma(schedule, image.type(), channels);
  const bool suits = aligns ? image.has_aligned_lines(of_image::channels) : image.runs_along(of_image::channels);
  return suits ? image : schedule.copy_of(image, of_image::channels, aligns);
}

Array suitable_filter(Schedule& schedule, const Array& filter) {
  using namespace of_filter;
  const bool aligns = suits_tma(schedule, filter.type(), filter.shape[channels]);
  const bool suits =
      aligns ? filter.has_aligned_lines(channels) ||
                   (bits_of(filter.type()) == 16 && filter.shape[rows] > 1 && filter.has_aligned_lines(rows))
             : filter.runs_along(channels) || (!schedule.is_on_gpu() && filter.runs_along(rows));
  return suits || !may_copy(schedule) ? filter : schedule.copy_of(filter, channels, aligns);
}

void multiply_windows(Schedule& schedule, const Windowed& windowed, const Array& filter, const Results& results,
                      const std::optional<RowSpread>& spread) {
  using namespace of_filter;
  Operands operands{.a = source_of(schedule, windowed, true, !spread),
                    .a_address = windowed.image.start.address,
                    .b_address = filter.start.address,
                    .k = filter.shape[channels],
                    .spread = spread};
  const bool is_one_channel_in_line = filter.shape[channels] == 1 && filter.strides[rows] != 1;
  operands.b.storage = filter.storage(filter.strides[groups], filter.usable_stride(rows),
                                      is_one_channel_in_line ? 1 : filter.usable_stride(channels));
  for (int index = 0; index < 3 && operands.a.windows; ++index) {
    operands.k *= filter.shape[space + index];
    operands.b.tap_strides[index] = filter.usable_stride(space + index);
  }
  schedule.multiply(operands, in_groups(results, filter.shape[groups], true));
}

void multiply_by_windows(Schedule& schedule, const Array& dy, const Windowed& windowed, const Results& results) {
  const std::int64_t groups = schedule.geometry().groups;
  schedule.multiply({.a = {matrix_of(dy, groups, false)},
                     .b = source_of(schedule, windowed, false, true),
                     .a_address = dy.start.address,
                     .b_address = windowed.image.start.address,
                     .k = matrix_shape(dy.shape, true)[0]},
                    in_groups(results, groups, false));
}

void correlate(Schedule& schedule, const Windowed& windowed, const Array& filter, const Results& results) {
  if (should_fold(schedule, windowed, false)) return correlate_folded(schedule, windowed, filter, results);
  const Windowed read = suitable(schedule, windowed);
  const bool is_gemm = is_pointwise(schedule, read) && is_matrix(read.image);
  const Array weights = is_gemm ? filter : suitable_filter(schedule, filter);
  with_results(schedule, results, most_under_groups(schedule),
               [&](const Results& part) { multiply_windows(schedule, read, weights, part); });
}

void plan_weight_gradient(Schedule& schedule, const Array& dy, const Array& x, const Results& results) {
  const Windowed windowed = windows_of_x(schedule.geometry(), x);
  const bool is_gemm = is_pointwise(schedule, windowed);
  Array pixels = is_gemm && is_matrix(dy) ? dy : suitable_image(schedule, dy);
  if (!is_matrix(pixels)) pixels = schedule.copy_of(pixels, of_image::channels, true);
  if (!is_gemm && should_fold(schedule, windowed, true))
    return weight_gradient_folded(schedule, pixels, windowed, results);
  const Windowed read = suitable(schedule, windowed);
  with_results(schedule, results, most_under_groups(schedule),
               [&](const Results& part) { multiply_by_windows(schedule, pixels, read, part); });
}

}  // namespace stiletto::convolution
