// How messages name a call and its tensors.
#pragma once

#include "runtime/fail.h"
#include "stiletto/problem.h"

namespace stiletto {

inline const char* caller_of(bool has_product, bool is_convolution) {
  return is_convolution ? "conv" : has_product ? "gemm" : "apply";
}

inline const char* caller_of(const GemmProblem& problem) {
  return caller_of(problem.has_product, problem.convolution.has_value());
}

struct TensorNames {
  const char *a = "a", *b = "b", *d = "d";
};

inline TensorNames tensor_names(ConvKind kind) {
  if (kind == ConvKind::forward) return {"x", "w", "y"};
  return kind == ConvKind::data_gradient ? TensorNames{"dy", "w", "dx"} : TensorNames{"dy", "x", "dw"};
}

inline TensorNames tensor_names(const GemmProblem& problem) {
  return problem.convolution ? tensor_names(problem.convolution->kind) : TensorNames{};
}

// Returns what `check` does, and opens its errors with the name of the call that they are about.
template <class Check>
auto on_behalf_of(const char* caller, const Check& check) {
  try {
    return check();
  } catch (const Error& error) {
    fail(error.status(), "{}: {}", caller, error.what());
  }
}

}  // namespace stiletto
