// Which of a problem's plans run.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "profiler/names/kernel_pattern.h"
#include "profiler/sweep.h"
#include "stiletto/operation.h"

namespace stiletto::profiler {

struct KernelFilter {
  std::vector<KernelPattern> wanted, ignored;
  std::optional<int> compute_capability;

  // By the letters alone.
  bool passes(std::string_view name) const;
};

struct NamedPlan {
  std::string name;
  KernelDescription kernel;
};

// All that a command line asks of one problem's kernels.
struct PlanRequest {
  const KernelFilter& filter;
  const OperationKind& operation;
  const Variant& variant;
  const Settings& settings;  // Once the operation has filled them in.
  Warnings& warnings;

  // The positions of those that pass, in order. Where none has the tile that is asked for, all do, with a warning.
  // Throws Status::not_supported rather than return none.
  std::vector<std::size_t> passing(std::span<const NamedPlan> plans, std::span<const Rejection> rejections = {}) const;

  // The best `count` that pass; without a count all that match a pattern of our own, or else the best one.
  std::vector<Operation> operations(const GemmProblem& problem, const PlanOptions& options,
                                    std::optional<std::size_t> count = {}) const;
};

}  // namespace stiletto::profiler
