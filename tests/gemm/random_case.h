#pragma once

#include <cstdint>

#include "support/gemm_case.h"

namespace stiletto {

struct RandomCase {
  GemmCase gemm;
  PlanOptions planning;         // Its split is a wish, which a small problem cannot grant.
  std::uint64_t operation = 0;  // A place in the manifest, modulo its length.
};

// It follows from the seed and the index alone, so any case of a sweep can be run by itself.
RandomCase random_case(std::uint64_t seed, std::uint64_t index);

// The same with a random epilogue, and at times no product. Most results have far fewer elements than `max_elements`.
RandomCase random_graph_case(std::uint64_t seed, std::uint64_t index, std::int64_t max_elements);

// With another length along an axis that no kernel's source depends on. A random epilogue may not fit it.
RandomCase resized(RandomCase chosen, std::uint64_t turn);

}  // namespace stiletto
