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
