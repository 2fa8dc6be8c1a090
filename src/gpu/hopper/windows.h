// A convolution's windows and filter as TMA sees them; see kernels/hopper/window_loader.cuh.
#pragma once

#include <optional>
#include <string>

#include "gpu/kernels/hopper/arguments.cuh"
#include "gpu/tma.h"

namespace stiletto::gpu {

// Why the Hopper engine cannot load them. The contraction has windows, and may be either way round.
std::optional<std::string> obstacle_to_windows(const Contraction& contraction);

// K as the kernel steps through it, with each tap's channels padded to whole steps.
std::int64_t padded_depth(const Contraction& contraction);

// How many of the last axes TMA must know of.
int spatial_axes(const Windows& windows);

// For runs of so many pixels.
PixelMapShape pixel_map(const Source& source, std::int64_t entries, int pixels);

// Gives the map of one tap's matrix an axis of taps.
void add_taps(TensorMapShape& shape, const Source& filter, const Windows& windows);

WindowArguments bind_windows(const Contraction& contraction);

}  // namespace stiletto::gpu
