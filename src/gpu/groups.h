// The host's side of kernels/group_scan.cuh and kernels/pixels.cuh.
#pragma once

#include <cstdint>
#include <string_view>

#include "gpu/kernels/group_arguments.cuh"
#include "gpu/kernels/pixels.cuh"
#include "problem/contraction.h"

namespace stiletto::gpu {

// The GroupKind, as device code spells it.
std::string_view kind_name(Grouping kind);

IndexArgument bind_indices(const void* data, const RowMap& indices);

// `extent` is the length of the axis that the groups divide.
GroupArguments bind_groups(const GroupTable& groups, std::int64_t entries, std::int64_t extent,
                           const Bindings& bindings);

// The positions of the windows, or their taps.
PixelCounter count_positions(const Windows& windows);
PixelCounter count_taps(const Windows& windows);

SpreadArguments bind_spread(const Contraction& contraction);

}  // namespace stiletto::gpu
