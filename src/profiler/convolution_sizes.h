#pragma once

#include <array>
#include <string_view>

#include "profiler/settings.h"
#include "stiletto/convolution.h"

namespace stiletto::profiler {

// The arguments that stand for A, B and D.
std::array<std::string_view, 3> tensors_of(ConvKind kind);

// From the arguments of a convolution with two or three spatial axes. Fills in the sizes of the Output.
Convolution convolution_of(Settings& settings, int spatial_axes);

}  // namespace stiletto::profiler
