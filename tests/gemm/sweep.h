// Runs random cases, and checks each against the reference. The environment can choose others, or a few of them:
//
//   STILETTO_SWEEP_SEED, STILETTO_SWEEP_FIRST, STILETTO_SWEEP_COUNT
//   STILETTO_SWEEP_SIZES=N     runs each case at up to N sizes, on the same plans and so with few more kernels
//   STILETTO_SWEEP_VERBOSE=1   prints each case before it runs, and its verdict after
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "gemm/random_case.h"
#include "problem/plan.h"

namespace stiletto {

struct SweepRange {
  std::uint64_t seed, first, count;
};
SweepRange sweep_range(std::uint64_t default_count);

using MakeCase = std::function<RandomCase(std::uint64_t seed, std::uint64_t index)>;
// Those of the offered operations that are to run. `choice` is the case's `operation`.
using ChooseOperations =
    std::function<std::vector<Operation>(const std::vector<Operation>& offered, std::uint64_t choice)>;

// A case that fails is reported with the command that repeats it, and the sweep goes on.
void sweep(Backend backend, std::uint64_t default_count, const MakeCase& make_case, const ChooseOperations& choose);

// All of them, best first, for packed tensors.
std::vector<std::shared_ptr<const Plan>> offers_for_h100(const GemmProblem& problem, PlanOptions options);

// Says how many different kernels these are, and puts them in the cache. That needs no GPU.
void compile_ahead(const std::vector<KernelSource>& sources);

// The plans that a sweep would run on an H100, were the tensors packed; and a check that their kernels compile.
std::vector<std::shared_ptr<const Plan>> plans_for_h100(const RandomCase& chosen);
void expect_kernels_to_compile(SweepRange range, const MakeCase& make_case);

}  // namespace stiletto
