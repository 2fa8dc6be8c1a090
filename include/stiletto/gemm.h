#pragma once

#include <optional>
#include <string>
#include <vector>

#include "stiletto/arguments.h"
#include "stiletto/planning.h"

namespace stiletto {

// Each field means what it does in GemmProblem, GemmArguments, PlanOptions or Operation::run.
struct GemmOptions {
  std::optional<TensorView> c = {};
  double alpha = 1, beta = 0;
  std::string epilogue = {};
  Inputs inputs = {};
  std::vector<TensorView> extra_outputs = {};
  bool fast_accumulation = false;
  bool batch_invariant = false;
  Backend backend = Backend::automatic;
  int sm_limit = 0;
  bool pdl = true;
  bool constant_weights = false;
  SplitK split_k = SplitK::automatic;
  int split_k_slices = 0;
  bool tuned = true;
  bool any_m = true;
  Stream stream = nullptr;
};

// d = epilogue(alpha * a * b + beta * c), on the device where the tensors live. On a GPU it queues the work and
// returns.
void gemm(const OperandView& a, const OperandView& b, const TensorView& d, const GemmOptions& options = {});

}  // namespace stiletto
