// A problem in cuBLASLt's terms. Nothing here needs the library or a GPU.
//
// cuBLASLt is column-major. For a row-major D it computes the transpose, with our B as its first factor.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "peers/cublaslt_api.h"
#include "peers/peer.h"
#include "stiletto/arguments.h"
#include "stiletto/problem.h"

namespace stiletto::peers::cublaslt {

// Column-major and tightly packed.
struct Matrix {
  ElementType type;
  std::int64_t rows, columns;
};

struct Factor {
  bool is_our_a;
  Matrix stored;
  Transpose transpose;
  std::optional<ScaleMode> scale_mode;
};

struct Translation {
  Factor first, second;
  Matrix result;  // Both C and D.
  Epilogue epilogue = Epilogue::none;
  std::optional<ElementType> bias_type;  // Only where it is not the result's.
  bool fast_accumulation;
  ComputeType compute_type = ComputeType::f32;
  DataType factor_type = DataType::f32;  // Of alpha and beta.
  ReductionScheme reductions = ReductionScheme::compute_type;
  GemmProblem computed;  // As PeerGemm::problem.
};

ElementType element_type(DataType type);

// As Peer::stand_in: the dense product in the activations' type, which is what a user without Stiletto would run.
std::optional<StandIn> stand_in_for(const GemmProblem& problem);

// Throws Status::not_supported for what cuBLASLt's interface cannot express.
Translation translate(const GemmProblem& problem);

// The scales of a factor that has a scale mode, in the order in which cuBLASLt reads them.
std::vector<float> arrange_scales(const Factor& factor, const GemmArguments& arguments);

}  // namespace stiletto::peers::cublaslt
