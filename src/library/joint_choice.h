// Which plans to give the products of a list, so that many can share a launch.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "problem/plan.h"

namespace stiletto {

// `count` products that have the same problem.
struct Candidate {
  std::int64_t m = 0, n = 0, batch_count = 1;
  std::int64_t count = 1;
  Offers offers = {};
};

// A plan for each candidate: of the variant that the most can share, and among those of the one that is predicted to be
// fastest for them together. Null for a product that can join no other.
std::vector<std::shared_ptr<const Plan>> choose_jointly(std::span<const Candidate> candidates, int sm_count);

}  // namespace stiletto
