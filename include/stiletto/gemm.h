#pragma once

#include <complex>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "stiletto/arguments.h"
#include "stiletto/groups.h"
#include "stiletto/planning.h"

namespace stiletto {

// Each field means what it does in the struct that is named above it.
struct GemmOptions {
  // What to compute: GemmArguments and GemmProblem.
  std::optional<TensorView> c = {};
  std::complex<double> alpha = 1, beta = 0;
  std::string epilogue = {};
  Inputs inputs = {};
  std::vector<TensorView> extra_outputs = {};
  Form d_form = {};
  bool adds_transpose = false;
  Pieces c_pieces = {}, d_pieces = {};

  // Groups: their tensors, kind, multiple and expected rows.
  std::optional<TensorView> groups = {}, gather = {}, scatter = {};
  Grouping grouping = Grouping::row_ends;
  std::int64_t group_multiple = 1, expected_rows = 0;

  // How to sum: GemmProblem.
  Math math = Math::standard;
  bool fast_accumulation = false;
  bool batch_invariant = false;

  // How to run: PlanOptions.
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

// Unrelated products, in as few launches as their types allow. No output may overlap another product's tensors. What
// GemmArguments has a field for comes from there, and must be left alone in `options`.
void gemm(std::span<const GemmArguments> products, const GemmOptions& options = {});

// Adds up the experts' results for each token, in the order of j and in F32:
//
//   d[t] = sum over j of weights[t, j] * values[rows[t, j]]
//
// An index that names no row adds nothing. Without `rows`, a token's values follow each other.
void combine(const TensorView& values, const TensorView& weights, const std::optional<TensorView>& rows,
             const TensorView& d, Stream stream = nullptr);

}  // namespace stiletto
