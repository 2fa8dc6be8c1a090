// The float64 reference, and the check of a result against it. It shares no lowering or indexing with the engines.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>

#include "stiletto/arguments.h"
#include "stiletto/problem.h"

namespace stiletto::reference {

// Computes every output from the definition, and rounds once. The tensors may be on any device. Here and below,
// the problem may be a convolution; a verdict then counts rows and columns as its epilogue does.
void gemm(const GemmProblem& problem, const GemmArguments& arguments);

// What did the sums, which decides how far off they may be.
enum class Accumulation { f32, tensor_cores };

struct Verdict {
  bool passed = false;
  // For people: the output, its worst element with its coordinates, value and bounds, and the error's norm.
  std::string summary;
  // The first that is wrong, with scales before their codes. 0 is D, and 1 the first of the extra outputs.
  std::optional<std::size_t> failed_output = {};
};

// Checks each element of each output, and the norm of their errors. arguments.c must hold what C held before the call.
// The sums are computed on the device where A lives.
//
// `before` may have a copy of each output as it was before the call, in one piece. Then the rows that belong to no
// group, and the other triangle, must still have those bits.
Verdict verify(const GemmProblem& problem, const GemmArguments& arguments, Accumulation accumulation,
               std::span<const TensorView> before = {});

}  // namespace stiletto::reference
