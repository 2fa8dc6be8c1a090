#pragma once

#include "profiler/arguments.h"
#include "stiletto/convolution.h"

namespace stiletto::profiler {

// From the arguments of a convolution with two or three spatial axes. Fills in the sizes of the Output.
Convolution convolution_of(Settings& settings, int spatial_axes);

}  // namespace stiletto::profiler
