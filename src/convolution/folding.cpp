#include "convolution/folding.h"

#include <algorithm>
#include <cstdlib>
#include <limits>
#include <numeric>
#include <utility>

#include "numeric/types.h"
#include "prepare/draft.h"

namespace stiletto::convolution {
namespace {

constexpr int height = 1, width = 2;
constexpr int step_bytes = 128;

// The windows of the folded image, and how it is made.
struct Folded {
  Fold fold;
  std::array<Windows::Axis, 3> axes;
  std::int64_t run = 0;  // The channels of a tap.
  std::int64_t pixel() const { return fold.rows * fold.channels; }
};

// The same windows with their taps in rising order, which a filter follows by being reversed.
std::array<Windows::Axis, 3> rising(std::array<Windows::Axis, 3> axes) {
  for (Windows::Axis& axis : axes) {
    if (axis.dilation < 0) axis.origin += (axis.taps - 1) * axis.dilation;
    axis.dilation = axis.taps > 1 ? std::abs(axis.dilation) : 1;
    if (axis.positions == 1) axis.step = 1;
  }
  return axes;
}

Array in_rising_order(Array filter, const Windowed& windowed) {
  for (int index = 0; index < 3; ++index)
    if (windowed.axes[index].dilation < 0) filter = filter.reversed(of_image::space + index);
  return filter;
}

// `rows` is 1 or the step between rows. A run takes a multiple of `multiple` channels, and may so reach into later
// pixels.
Folded fold_by(const Windowed& windowed, std::int64_t rows, std::int64_t multiple) {
  Folded folded{.axes = rising(windowed.axes)};
  Windows::Axis &down = folded.axes[height], &along = folded.axes[width];
  const bool joins_taps = along.dilation == 1;
  const std::int64_t unit = prepare::elements_in(16, windowed.image.type());
  const std::int64_t channels =
      round_up(windowed.image.shape[of_image::channels], unit / std::gcd(unit, rows * (joins_taps ? along.step : 1)));
  folded.fold = {rows, channels, down.origin, along.origin};
  folded.run = round_up(folded.pixel() * (joins_taps ? along.taps : 1), multiple);

  down = {.positions = down.positions,
          .step = down.step / rows,
          .taps = divide_up(down.taps, rows),
          .dilation = down.dilation};
  folded.fold.lines = (down.positions - 1) * down.step + (down.taps - 1) * down.dilation + 1;
  folded.fold.line_pixels = (along.positions - 1) * along.step + divide_up(folded.run, folded.pixel()) +
                            (joins_taps ? 0 : (along.taps - 1) * along.dilation);
  along.origin = 0;
  if (joins_taps) along.taps = 1;
  return folded;
}

std::int64_t steps_of(const Folded& folded, DataType type) {
  return folded.axes[height].taps * folded.axes[width].taps * divide_up(bytes_of(type, folded.run), step_bytes);
}

// Where the step does not divide the taps, the last one takes rows from beyond the window.
Folded best_fold(const Windowed& windowed, std::int64_t multiple, bool may_pass_window) {
  const std::array<Windows::Axis, 3> axes = rising(windowed.axes);
  const Folded by_one = fold_by(windowed, 1, multiple);
  if (axes[height].dilation != 1 || axes[width].dilation != 1 || axes[height].step > axes[height].taps) return by_one;
  if (axes[height].taps % axes[height].step != 0 && !may_pass_window) return by_one;
  const Folded by_step = fold_by(windowed, axes[height].step, multiple);
  const DataType type = windowed.image.type();
  return steps_of(by_step, type) < steps_of(by_one, type) ? by_step : by_one;
}

// A joined axis moves by whole windows, since only those start on 16 bytes.
Windowed fold_image(Schedule& schedule, const Windowed& windowed, const Folded& folded) {
  const Array copy = folded_copy(schedule, plain(schedule, windowed.image), folded.fold);
  Windowed result{copy, folded.axes};
  Windows::Axis& along = result.axes[width];
  const std::int64_t pixels = along.taps == 1 ? std::exchange(along.step, 1) : 1;
  const std::int64_t places = (along.positions - 1) * along.step + (along.taps - 1) * along.dilation + 1;
  result.image.shape = {copy.shape[0], folded.run, copy.shape[1], copy.shape[2], places};
  result.image.strides = {copy.strides[0], 1, copy.strides[1], copy.strides[2],
                          places > 1 ? pixels * folded.pixel() : 0};
  schedule.note("folded");
  return result;
}

}  // namespace

bool asks_for_few_channels(const Schedule& schedule) {
  const ConvPath path = schedule.geometry().path;
  return path == ConvPath::few_channels || path == ConvPath::fixed_channels;
}

bool should_fold(const Schedule& schedule, const Windowed& windowed, bool is_weight_gradient) {
  const Geometry& geometry = schedule.geometry();
  if (geometry.groups != 1) return false;
  if (geometry.path != ConvPath::automatic) return asks_for_few_channels(schedule);
  const DataType type = windowed.image.type();
  const std::int64_t channels = windowed.image.shape[of_image::channels], bytes = bytes_of(type, channels);
  if (!suits_tma(schedule, type, channels)) return false;
  if (is_weight_gradient) return bits_of(type) == 16 && bytes % step_bytes != 0;
  const Windows::Axis& along = windowed.axes[width];
  return bytes <= step_bytes / 4 && along.taps > 1 && std::abs(along.dilation) == 1;
}

Array folded_copy(Schedule& schedule, const Array& image, const Fold& fold) {
  using namespace of_image;
  const std::int64_t length =
      round_up(fold.line_pixels * fold.rows * fold.channels, prepare::elements_in(16, image.type()));
  const std::int64_t planes = image.shape[space];
  const Array copy = schedule.take(image.type(), {image.shape[images], planes, fold.lines, length}, 3, true);
  const auto axis = [&](int index, std::int64_t first) {
    return prepare::FoldedImages::Axis{image.shape[index], image.strides[index], first};
  };
  std::int64_t plane_span = 0;
  for (const int index : {channels, space + height, space + width})
    plane_span += image.shape[index] * std::abs(image.strides[index]);
  schedule.copy(
      {.reading = {.from = {image.start.address, image.storage(0, 0, 1)},
                   .folding = {static_cast<int>(fold.rows), static_cast<int>(fold.channels),
                               static_cast<int>(image.shape[channels]), plane_span <= std::numeric_limits<int>::max()},
                   .images = {image.strides[images], image.strides[channels], axis(space, 0),
                              axis(space + height, fold.top), axis(space + width, fold.left)}},
       .shape = {image.shape[images] * planes, fold.lines, length},
       .to = {copy.start.address, copy.storage(fold.lines * length, length, 1)}});
  return copy;
}

Array image_of_filter(const Array& filter) {
  const auto without_groups = [](const Extents& values) { return Extents({values.begin() + 1, values.end()}); };
  return {filter.start, {without_groups(filter.shape), without_groups(filter.strides)}};
}

void correlate_folded(Schedule& schedule, const Windowed& windowed, const Array& filter, const Results& results) {
  // Whole steps are the fastest. But what they take from beyond the window meets zeros of the filter, and an infinity
  // there spoils a sum that it has no part in.
  const bool may_pass_window = schedule.geometry().path != ConvPath::fixed_channels;
  const bool fills_steps = may_pass_window && rising(windowed.axes)[width].dilation == 1;
  const Folded folded =
      best_fold(windowed, fills_steps ? prepare::elements_in(step_bytes, filter.type()) : 1, may_pass_window);
  const std::int64_t lines = folded.axes[height].taps, taps_along = folded.axes[width].taps;
  Array weights = folded_copy(schedule, in_rising_order(image_of_filter(filter), windowed),
                              {folded.fold.rows, folded.fold.channels, 0, 0, lines,
                               std::max(windowed.axes[width].taps, divide_up(folded.run, folded.pixel()))});
  const Extents shape = weights.shape, strides = weights.strides;
  weights.shape = {1, shape[0], folded.run, shape[1], lines, taps_along};
  weights.strides = {0, strides[0], 1, strides[1], strides[2], taps_along > 1 ? folded.pixel() : 0};
  multiply_windows(schedule, fold_image(schedule, windowed, folded), weights, results);
}

// The product is the gradient of the folded filter, from which the real taps and channels are picked.
void weight_gradient_folded(Schedule& schedule, const Array& dy, const Windowed& windowed, const Results& results) {
  const Folded folded = best_fold(windowed, prepare::elements_in(step_bytes, windowed.image.type()), true);
  const Windowed read = fold_image(schedule, windowed, folded);
  const auto& [planes, down, along] = windowed.axes;
  const std::int64_t channels = windowed.image.shape[of_image::channels], lines = folded.axes[height].taps;
  const std::int64_t line = folded.axes[width].taps * folded.run;
  const std::int64_t tap_step = folded.axes[width].taps > 1 ? folded.run : folded.pixel();
  with_results(schedule, results, Needs::nothing, [&](const Results& wanted) {
    const Results sums = in_new_room(schedule, wanted, wanted.m, planes.taps * lines * line);
    multiply_by_windows(schedule, dy, read, sums);
    for (std::size_t index = 0; index < sums.outputs.size(); ++index) {
      const Located& from = sums.outputs[index];
      const Image blocks = {{wanted.m, channels, planes.taps, lines, folded.fold.rows, along.taps},
                            {from.storage.row_stride, 1, lines * line, line, folded.fold.channels, tap_step}};
      const Array to = as_image(wanted.outputs[index], {wanted.m, channels, planes.taps, down.taps, along.taps}, false);
      schedule.move_from_blocks({from, blocks}, in_rising_order(to, windowed), of_image::space + height, 1);
    }
  });
}

}  // namespace stiletto::convolution
