// Which plans to give the products of a list, so that many can share a launch.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "problem/plan.h"
#include "runtime/device.h"
#include "stiletto/problem.h"

namespace stiletto {

// `count` products that have the same problem.
struct Candidate {
  struct Option {
    std::shared_ptr<const Plan> plan;
    double microseconds = 0;  // What one of them adds to the launch.
  };

  std::int64_t count = 1;
  std::map<std::string, Option> options = {};  // By variant.
};

// For a list of `total` products, on a card that need not be there. The options are checked.
Candidate candidate_of(const GemmProblem& problem, std::int64_t count, std::int64_t total, const PlanOptions& options,
                       const GpuProperties& card);

// A plan for each candidate: of the variant that the most can share, and among those of the one that is predicted to be
// fastest for them together. Null for a product that can join no other.
std::vector<std::shared_ptr<const Plan>> choose_jointly(std::span<const Candidate> candidates);

}  // namespace stiletto
