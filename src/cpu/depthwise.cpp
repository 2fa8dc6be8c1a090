#include "cpu/depthwise.h"

#include <algorithm>

#include "runtime/integers.cuh"

namespace stiletto::cpu {
namespace {

// A band stays in the L1 cache through all taps. A tile gives the epilogue long runs of each entry.
constexpr std::int64_t tile_entries = 64, tile_pixels = 256, band_pixels = 32;

}  // namespace

bool is_depthwise_with_channels_last(const Contraction& contraction) {
  const Source& image = contraction.a;
  return image.windows && image.windows->channels == 1 && image.storage.batch_stride == 1 && contraction.n == 1 &&
         contraction.batch_count >= max_lanes / 2 && contraction.k > 0 &&
         contraction.k <= std::min(block_depth, max_value_columns);
}

template <class Real>
Depthwise<Real>::Depthwise(const Kernels& kernels, const Contraction& contraction, const Operands& operands)
    : kernels_(kernels),
      pixels_{0, contraction.m},
      entries_{0, contraction.batch_count},
      taps_(contraction.k),
      filter_pitch_(round_up(entries_.count, max_lanes)),
      image_(operands.of(0, false).left),
      filter_(taps_ * filter_pitch_) {
  if (std::optional<Windows>& windows = image_.windows) {
    windows->channels = entries_.count;
    windows->channel_stride = 1;
  }
  Real weights[max_value_columns];
  for (std::int64_t entry = 0; entry < entries_.count; ++entry) {
    read_values<Real>(kernels, operands.of(entry, false).right, {0, 0, 1, taps_}, {weights, max_value_columns});
    for (std::int64_t tap = 0; tap < taps_; ++tap) filter_[tap * filter_pitch_ + entry] = weights[tap];
  }
}

template <class Real>
std::int64_t Depthwise<Real>::tile_count() const {
  return divide_up(pixels_.count, tile_pixels) * divide_up(entries_.count, tile_entries);
}

template <class Real>
void Depthwise<Real>::multiply(std::int64_t tile, std::vector<Real>& memory, const Receiver& receive) const {
  const std::int64_t across = divide_up(entries_.count, tile_entries);
  const Range pixels = pixels_.piece(tile / across * tile_pixels, tile_pixels);
  const Range entries = entries_.piece(tile % across * tile_entries, tile_entries);
  constexpr std::int64_t band_size = band_pixels * tile_entries, turned_pitch = tile_pixels + max_lanes;
  memory.resize(2 * band_size + tile_entries * turned_pitch);
  const Rows<Real> values = {memory.data(), tile_entries}, sums = values.from(band_pixels, 0);
  const Rows<Real> turned = {sums[band_pixels], turned_pitch};

  for (std::int64_t done = 0; done < pixels.count; done += band_pixels) {
    const Range band = pixels.piece(pixels.first + done, band_pixels);
    repeat(Real{0}, band_size, sums.data);
    for (std::int64_t tap = 0; tap < taps_; ++tap) {
      read_values(kernels_, image_, Region::of(band, {tap * entries_.count + entries.first, entries.count}), values);
      const Lanes<Real> weights = {&filter_[tap * filter_pitch_ + entries.first]};
      kernels_.loops<Real>().apply(epilogue::Primitive::multiply_add,
                                   {{{values.data, values.pitch}, weights, {sums.data, sums.pitch}}}, band.count,
                                   entries.count, sums);
    }
    kernels_.moves<Real>().transpose(sums, band.count, entries.count, turned.from(0, done));
  }
  for (std::int64_t entry = 0; entry < entries.count; ++entry)
    receive(entries.first + entry, Region::of({0, 1}, pixels), turned.from(entry, 0));
}

template class Depthwise<float>;
template class Depthwise<double>;

}  // namespace stiletto::cpu
