// The types in which a problem is worked out.
#pragma once

#include <span>

#include "stiletto/problem.h"

namespace stiletto::epilogue {

// F64 for operands of F64; S32 for integers whose scales, if any, can wait for the epilogue; F16 on request; or F32.
DataType sums_of(const GemmProblem& problem);

// Graph::precision, for an epilogue whose outputs have these types. It is F64 where the sums are, or an output of an
// epilogue by itself; and where integers stay among themselves, and some have more bits than F32 holds.
DataType precision_of(const GemmProblem& problem, std::span<const DataType> outputs);

}  // namespace stiletto::epilogue
