// What an epilogue's text alone says of its inputs, for callers that have yet to make a problem.
#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>

namespace stiletto::epilogue {

struct Usage {
  std::map<std::string, double> defaults;        // From optional(name, default).
  std::set<std::string> tables, indices, seeds;  // From table[index], and from a `seed` argument.
};

// Throws for faults of syntax. Those that depend on the problem are left to `parse`.
Usage usage_of(std::string_view text);

}  // namespace stiletto::epilogue
