// The data gradient. Under a stride, the pixels of dx fall into phases by their coordinates' remainders. Each phase is
// reached by only some of the taps, and is a correlation of stride 1 with those.
#pragma once

#include "convolution/correlation.h"

namespace stiletto::convolution {

// The filter's rows are the channels of dx.
void plan_data_gradient(Schedule& schedule, const Array& dy, const Array& filter, const Results& results);

}  // namespace stiletto::convolution
