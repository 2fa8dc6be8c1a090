#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "library/request.h"

namespace stiletto {

// Calls with equal signatures have the same problem and options. Finding that out takes no parsing and no allocation.
struct Signature {
  std::size_t hash = 0;  // Comes first, so that nearly all comparisons end there.
  std::string bytes;
  bool operator==(const Signature&) const = default;
};

// Valid until this thread asks for the next.
const Signature& signature_of(const Request& request, const Passed& arguments);

Signature signature_of(const Request& request, std::span<const GemmArguments> products);

}  // namespace stiletto
