#pragma once

#include <memory>

#include "gpu/launch.h"
#include "gpu/standalone/source.h"

namespace stiletto::gpu::standalone {

// The program has no obstacle.
std::shared_ptr<const Launch> make_launch(const Pass& pass, const Layout& layout, Program program,
                                          const Target& target);

}  // namespace stiletto::gpu::standalone
