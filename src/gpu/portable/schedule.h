// How a contraction's tiles are spread over the card, and how long they take. None of it is part of a kernel's source.
#pragma once

#include <cstdint>
#include <vector>

#include "gpu/portable/config.h"

namespace stiletto::gpu::portable {

// The most that there can be, whatever the groups are.
std::int64_t count_tiles(const Contraction& contraction, const Config& config);

// The numbers of slices of K that the options allow, and that could be of any use.
std::vector<int> slices_to_try(const Contraction& contraction, const Config& config, const Target& target,
                               const PlanOptions& options);

// Of the GEMM kernel's launches, without the preparation and the passes that follow.
double predict_microseconds(const Recipe& recipe, const Config& config, int slices, const Target& target);

}  // namespace stiletto::gpu::portable
