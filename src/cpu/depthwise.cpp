#include "cpu/depthwise.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <utility>
#include <variant>

#include "numeric/types.h"
#include "runtime/integers.cuh"
#include "runtime/memory.h"

namespace stiletto::cpu {
namespace {

// The lines under a 3 x 3 filter then take a quarter of the smaller L2 caches.
constexpr std::int64_t most_tile_channels = 160;

// A tile reads a few lines that its neighbour has read too, which must be a small share.
constexpr std::int64_t tile_pixels = 1024;

// More would leave the caches, and be mostly pixels that no tap meets.
constexpr std::int64_t most_held_pixels = 1 << 13;

// From the first tap to the last.
std::int64_t reach_of(const Windows::Axis& axis) { return (axis.taps - 1) * std::abs(axis.dilation); }

// The pixels of the image that a run of positions meets.
std::int64_t span_of(const Windows::Axis& axis, std::int64_t run) { return (run - 1) * axis.step + reach_of(axis) + 1; }

// Counted in the order of memory.
std::int64_t rank_of(const Windows::Axis& axis, std::int64_t tap) {
  return axis.dilation > 0 ? tap : axis.taps - 1 - tap;
}

// F32 holds every sum of a block of K of their products.
bool is_small_integer(const Source& source) {
  return source.storage.type != DataType::b1 && bits_of(source.storage.type) <= 8;
}

bool is_depthwise(const Contraction& contraction) {
  const Source &image = contraction.a, &filter = contraction.b;
  if (!image.windows || image.windows->channels != 1 || contraction.n != 1 || filter.scales || filter.zero_points)
    return false;
  const std::array<Windows::Axis, 3>& axes = image.windows->axes;
  return contraction.batch_count >= max_lanes / 2 && contraction.m > 0 && contraction.k > 0 &&
         contraction.k <= block_depth &&
         (contraction.sums != DataType::s32 || (is_small_integer(image) && is_small_integer(filter))) &&
         axes[0].taps * axes[1].taps * span_of(axes[2], longest_line_run) <= most_held_pixels;
}

template <class Real>
Rows<Real> zeroed_rows(std::shared_ptr<void>& memory, std::int64_t rows, std::int64_t columns) {
  const std::int64_t pitch = round_up(columns, column_unit);
  const std::size_t bytes = rows * pitch * sizeof(Real);
  memory = allocate(Device::host(), bytes);
  return {static_cast<Real*>(std::memset(memory.get(), 0, bytes)), pitch};
}

}  // namespace

std::optional<Pass> depthwise_epilogue(const Contraction& contraction, Pass epilogue) {
  if (!is_depthwise(contraction) || !std::ranges::all_of(epilogue.graph.nodes, epilogue::is_placeless))
    return std::nullopt;
  for (epilogue::Shape& shape : epilogue.graph.shapes) shape.columns = epilogue.batch_count;
  for (std::vector<Stored>* tensors : {&epilogue.inputs, &epilogue.outputs})
    for (Stored& tensor : *tensors) tensor.storage.column_stride = std::exchange(tensor.storage.batch_stride, 0);
  epilogue.batch_count = 1;
  return epilogue;
}

template <class Real>
Depthwise<Real>::Depthwise(const Kernels& kernels, const Contraction& contraction, const Bindings& bindings)
    : kernels_(kernels),
      windows_(contraction.a.windows.value_or(Windows{})),
      lines_{0, contraction.m / windows_.axes[2].positions},
      pixels_{0, windows_.axes[2].positions},
      channels_{0, contraction.batch_count},
      run_(even_part(pixels_.count, longest_line_run, 1)),
      tile_lines_(even_part(lines_.count, tile_pixels / run_, 1)),
      tile_channels_(even_part(channels_.count, most_tile_channels, column_unit)),
      taps_(contraction.k) {
  Factors factors = Operands(contraction, bindings).of(0, false);
  image_ = factors.left;
  windows_.channels = channels_.count;
  windows_.channel_stride = contraction.a.storage.batch_stride;

  Factor& filter = factors.right;
  filter.elements.row_stride = contraction.b.storage.batch_stride;
  if (filter.windows) {
    filter.windows->images = channels_.count;
    filter.windows->image_stride = filter.elements.row_stride;
  }
  filter_ = zeroed_rows<Real>(memory_, taps_, channels_.count);
  for (std::int64_t first = 0; first < channels_.count; first += max_value_columns)
    read_values(kernels, filter.transposed(), Region::of({0, taps_}, channels_.piece(first, max_value_columns)),
                filter_.from(0, first));
}

template <class Real>
std::int64_t Depthwise<Real>::tile_count() const {
  return divide_up(lines_.count, tile_lines_) * divide_up(pixels_.count, run_) *
         divide_up(channels_.count, tile_channels_);
}

template <class Real>
Depthwise<Real>::Worker::Worker(const Depthwise& whole)
    : whole_(whole),
      image_(whole.image_),
      held_(whole.windows_.axes[0].taps * whole.windows_.axes[1].taps),
      taps_(whole.taps_) {
  // The kernel runs on for a few pixels, in the last line and in the sums.
  const Windows::Axis& axis = whole.windows_.axes[2];
  const std::int64_t sum_rows = longest_line_run + weighed_together;
  const std::int64_t line_rows = std::ssize(held_) * span_of(axis, whole.run_) + weighed_together * axis.step;
  sums_ = zeroed_rows<Real>(memory_, sum_rows + line_rows, whole.tile_channels_);
  lines_ = sums_.from(sum_rows, 0);
}

template <class Real>
void Depthwise<Real>::Worker::multiply(std::int64_t tile, const Receiver<Real>& receive) {
  const auto next_piece = [&](Range all, std::int64_t size) {
    const std::int64_t count = divide_up(all.count, size);
    return all.piece(std::exchange(tile, tile / count) % count * size, size);
  };
  const Range channels = next_piece(whole_.channels_, whole_.tile_channels_);
  const Range run = next_piece(whole_.pixels_, whole_.run_), lines = next_piece(whole_.lines_, whole_.tile_lines_);

  // With one tap and a step of 1 along the last axis, windows are the lines themselves.
  const Windows::Axis& axis = whole_.windows_.axes[2];
  const std::int64_t origin = axis.origin + run.first * axis.step - (axis.dilation < 0 ? reach_of(axis) : 0);
  span_ = span_of(axis, run.count);
  image_.windows.emplace(whole_.windows_).axes[2] = {
      .extent = axis.extent, .stride = axis.stride, .positions = span_, .origin = origin};
  std::ranges::fill(held_, std::nullopt);

  // Short lines that follow each other are handed on together.
  Range band;
  for (std::int64_t line = lines.first; line < lines.end(); ++line) {
    if (band.count == 0) band.first = line * axis.positions + run.first;
    read_lines_for(line, channels);
    std::get<WeighTaps<Real>>(whole_.kernels_.micro.weigh_taps)(taps_, axis.step * lines_.pitch,
                                                                whole_.filter_.from(0, channels.first), run.count,
                                                                channels.count, sums_.from(band.count, 0));
    band.count += run.count;
    if (run == whole_.pixels_ && line + 1 < lines.end() && band.count + run.count <= longest_line_run) continue;
    receive(Region::of(std::exchange(band, {}), channels), sums_);
  }
}

template <class Real>
void Depthwise<Real>::Worker::read_lines_for(std::int64_t line, Range channels) {
  const auto& [depth, height, width] = whole_.windows_.axes;
  const std::int64_t y = line % height.positions * height.step, plane = line / height.positions;
  const std::int64_t z = plane % depth.positions * depth.step, image = plane / depth.positions;
  for (std::int64_t index = 0; index < std::ssize(held_); ++index) {
    const std::int64_t z_tap = index / height.taps, y_tap = index % height.taps;
    const Source source = {image, z + z_tap * depth.dilation, y + y_tap * height.dilation};
    // A line keeps its slot as the filter moves down.
    const std::int64_t slot =
        z_tap * height.taps + (y / std::abs(height.dilation) + rank_of(height, y_tap)) % height.taps;
    const Rows<Real> values = lines_.from(slot * span_, 0);
    if (std::exchange(held_[slot], source) != source)
      read_values(whole_.kernels_, image_,
                  {line * span_, index * whole_.channels_.count + channels.first, span_, channels.count}, values);
    for (std::int64_t tap = 0; tap < width.taps; ++tap)
      taps_[index * width.taps + tap] = values[rank_of(width, tap) * std::abs(width.dilation)];
  }
}

template class Depthwise<float>;
template class Depthwise<double>;

}  // namespace stiletto::cpu
