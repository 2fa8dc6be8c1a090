// A problem in cuBLASLt's terms. Nothing here needs the library or a GPU.
//
// cuBLASLt is column-major. For a row-major D it computes the transpose, with our B as its first factor.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "peers/cublaslt_api.h"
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
  GemmProblem computed;  // As PeerGemm::problem.
};

// Throws Status::not_supported for what cuBLASLt's interface cannot express.
Translation translate(const GemmProblem& problem);

// The scales of a factor that has a scale mode, in the order in which cuBLASLt reads them.
std::vector<float> arrange_scales(const Factor& factor, const GemmArguments& arguments);

}  // namespace stiletto::peers::cublaslt
