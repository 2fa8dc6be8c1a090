// What a call returns: its epilogue's outputs in NumPy's shapes, with codes and their scales paired as a Quantized.
#pragma once

#include "call.h"
#include "stiletto/problem.h"

namespace stiletto::python {

// The problem of one of the call's launches. Outputs that the call does not have yet take their default types.
GemmProblem problem_of(Call& call);

class Results {
 public:
  // For an aligned call, and any other with its key. Checks the entries of `out`.
  explicit Results(Call& call);

  // Allocates what `out` does not give, and sets the call's outputs.
  nb::object provide(Call& call) const;

 private:
  struct Output {
    DataType type;
    bool has_rows, has_columns;
    nb::object allocator = {};  // Null for one that `out` gives.
    bool is_planar = false;     // Then the allocator makes one part.
  };

  struct Result {
    Output values;
    std::optional<Output> scales = {};
    nb::object block = {};
  };

  static Output output_of(Call& call, const OutputDescription& description, const std::optional<Block>& scales_for,
                          const Array* given, bool may_be_planar = false);

  std::vector<Result> results_;
};

}  // namespace stiletto::python
