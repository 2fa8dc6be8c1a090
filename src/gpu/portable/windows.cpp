#include "gpu/portable/windows.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "gpu/groups.h"
#include "gpu/node_source.h"

namespace stiletto::gpu::portable {
namespace {

AxisMap map_pixels(const Windows& windows) {
  AxisMap map{.stride = windows.image_stride, .counter = count_positions(windows)};
  for (int i = 0; i < 3; ++i) {
    const Windows::Axis& axis = windows.axes[i];
    map.start += axis.origin * axis.stride;
    map.spatial_strides[i] = axis.positions > 1 ? axis.step * axis.stride : 0;
    map.origins[i] = static_cast<u32>(axis.origin), map.steps[i] = static_cast<u32>(axis.step);
  }
  if (windows.images == 1) map.stride = 0;
  return map;
}

// Of the image, or else of a filter.
AxisMap map_taps(const Windows& windows, const Source* filter) {
  AxisMap map{.stride = filter != nullptr ? filter->storage.column_stride : windows.channel_stride,
              .counter = count_taps(windows),
              .channels = Divisor(static_cast<u32>(std::max<std::int64_t>(windows.channels, 1)))};
  for (int i = 0; i < 3; ++i) {
    const Windows::Axis& axis = windows.axes[i];
    if (axis.taps > 1)
      map.spatial_strides[i] = filter != nullptr ? filter->tap_strides[i] : axis.dilation * axis.stride;
    map.steps[i] = static_cast<u32>(axis.dilation);
  }
  return map;
}

bool follows_channels(const AxisMap& taps) {
  std::int64_t expected = taps.stride * taps.channels.value;
  for (int i = 2; i >= 0; expected *= taps.counter.counts[i--].value)
    if (taps.counter.counts[i].value > 1 && taps.spatial_strides[i] != expected) return false;
  return true;
}

std::int64_t spatial_multiples(const AxisMap& map) {
  return map.start | map.spatial_strides[0] | map.spatial_strides[1] | map.spatial_strides[2];
}

}  // namespace

const Windows* find_windows(const Contraction& contraction) {
  if (contraction.a.windows) return &*contraction.a.windows;
  return contraction.b.windows ? &*contraction.b.windows : nullptr;
}

bool has_small_coordinates(const Windows& windows) {
  const auto size = [](std::int64_t value) { return std::abs(static_cast<double>(value)); };
  return std::ranges::all_of(windows.axes, [&](const Windows::Axis& axis) {
    const double reach =
        size(axis.origin) + size(axis.positions - 1) * size(axis.step) + size(axis.taps - 1) * size(axis.dilation);
    return std::max(reach, size(axis.extent)) < 0x1p31;
  });
}

Mapping::Mapping(const Contraction& contraction, prepare::Which which) {
  const bool is_a = which == prepare::Which::a;
  const Source& source = is_a ? contraction.a : contraction.b;
  const Storage& storage = source.storage;
  type_ = storage.type;
  map.rows.stride = storage.row_stride, map.depth.stride = storage.column_stride;
  if (const std::optional<Windows>& windows = source.windows) {
    const bool pixels_are_rows = !windows->pixels_run_along_k;
    (pixels_are_rows ? map.rows : map.depth) = map_pixels(*windows);
    (pixels_are_rows ? map.depth : map.rows) = map_taps(*windows, nullptr);
    (pixels_are_rows ? rows_ : depth_) = Counting::pixels;
    (pixels_are_rows ? depth_ : rows_) = Counting::taps;
    for (int i = 2; i >= 0; --i) {
      const Windows::Axis& axis = windows->axes[i];
      map.extents[i] = static_cast<u32>(axis.extent);
      if (axis.extent != 1 || axis.positions > 1 || axis.taps > 1 || axis.origin != 0) axes_ = 3 - i;
    }
    is_matrix_ = false;
  } else if (contraction.a.windows) {
    const AxisMap taps = map_taps(*contraction.a.windows, &source);
    is_matrix_ = follows_channels(taps);
    if (!is_matrix_) map.depth = taps, depth_ = Counting::taps;
  }

  const auto runs = [&](const AxisMap& along, Counting counting, std::int64_t length, const AxisMap& across) {
    const std::int64_t multiples = (counting == Counting::taps ? along.channels.value : length) | across.stride |
                                   spatial_multiples(along) | spatial_multiples(across) | storage.batch_stride;
    return counting != Counting::pixels && along.stride == 1 && storage.alignment >= 16 &&
           multiples % (128 / bits_of(type_)) == 0;
  };
  has_pieces_along_k_ = runs(map.depth, depth_, contraction.k, map.rows);
  has_pieces_across_k_ = runs(map.rows, rows_, is_a ? contraction.m : contraction.n, map.depth);
}

std::string Mapping::source(std::string_view name) const {
  constexpr const char* countings[] = {"plain", "pixels", "taps"};
  return fmt::format(R"(    struct {} {{
      static constexpr Format stored = {};
      static constexpr auto rows = portable::Counting::{}, depth = portable::Counting::{};
      static constexpr int axes = {};
    }};
)",
                     name, format_name(type_), countings[static_cast<int>(rows_)], countings[static_cast<int>(depth_)],
                     axes_);
}

}  // namespace stiletto::gpu::portable
