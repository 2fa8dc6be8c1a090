// The operands of a convolution, as matrices that are only ever read in pieces.
#pragma once

#include <cstdint>
#include <optional>

#include "cpu/matrix.h"

namespace stiletto::cpu {

// A filter is like a batch of images that have one window each. Nothing if it is a plain matrix.
std::optional<Windows> windows_of_filter(const Source& filter, std::int64_t rows, const Windows& windows);

// Whether the better runs through memory go from pixel to pixel, and not from channel to channel.
bool runs_along_pixels(const Windows& windows);

// `images` gives the memory and its type. The pixels are the region's columns if they run along K, or else its rows.
template <class Real>
void read_windows(const Kernels& kernels, const Matrix& images, const Windows& windows, const Region& region,
                  Rows<Real> to);

// As `write`, for an output whose rows are spread. If it is `turned`, those are the columns of `to` and of the region.
template <class Real>
void write_spread(const Kernels& kernels, Rows<Real> from, const Matrix& to, const Region& region, bool turned,
                  const Windows& windows, const RowSpread& spread);

}  // namespace stiletto::cpu
