#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "problem/passed.h"
#include "stiletto/planning.h"

namespace stiletto {

// What a one-line call asks for, besides its arguments.
struct Request {
  std::string_view epilogue;
  bool has_product = true, fast_accumulation = false, batch_invariant = false;
  PlanOptions options = {};
};

// Calls with equal signatures have the same problem and options. Finding that out takes no parsing and no allocation.
struct Signature {
  std::size_t hash = 0;  // Comes first, so that nearly all comparisons end there.
  std::string bytes;
  bool operator==(const Signature&) const = default;
};

// Valid until this thread asks for the next.
const Signature& signature_of(const Request& request, const Passed& arguments);

}  // namespace stiletto
