#pragma once

#include "stiletto/tensor.h"

namespace stiletto {

// The search is bounded, and gives up only on views whose spans meet: large ones whose strides are unrelated, those
// with an Interleave, and those with elements of under 8 bits whose lines do not start on bytes.
enum class Overlap { no, yes, undecided };

// Whether two checked views share a byte. Views that interleave, such as two column ranges of one buffer, do not,
// although their spans meet.
Overlap overlap(const TensorView& first, const TensorView& second);

}  // namespace stiletto
