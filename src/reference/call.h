#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "epilogue/graph.h"
#include "reference/host_tensor.h"
#include "stiletto/arguments.h"

namespace stiletto::reference {

// The epilogue of one call, with all that it reads apart from the sums over K.
struct Call {
  struct Input {
    HostTensor elements;
    std::optional<double> value = {};  // In place of the elements, if it is passed by value.

    double at(std::int64_t entry, std::int64_t row, std::int64_t column) const {
      return value ? *value : elements.at(entry, row, column);
    }
  };

  // Throws if the arguments do not fit the problem.
  Call(const GemmProblem& problem, const GemmArguments& arguments);

  // Makes the codes of each `quantize` follow from the scales that are stored beside them. A scale may be off by a
  // rounding, and codes are right only if they suit the scale that their reader will use.
  void take_scales_as_stored();

  epilogue::Graph graph;
  double alpha, beta;  // Beta is 0 without C.
  HostTensor c;
  std::vector<Input> inputs;
  std::vector<TensorView> outputs;  // Each of shape [batch, rows, columns].
};

}  // namespace stiletto::reference
