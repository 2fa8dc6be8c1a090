#pragma once

#include "runtime/fail.h"

namespace stiletto {

// Returns what `check` does, and opens its errors with the name of the call that they are about.
template <class Check>
auto on_behalf_of_caller(bool has_product, const Check& check) {
  try {
    return check();
  } catch (const Error& error) {
    fail(error.status(), "{}: {}", has_product ? "gemm" : "apply", error.what());
  }
}

}  // namespace stiletto
