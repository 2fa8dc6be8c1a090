// One pattern of --kernels or --ignore-kernels.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "profiler/arguments.h"
#include "profiler/names/cutlass_name.h"
#include "profiler/operations.h"

namespace stiletto::profiler {

// A pattern is cut at each '*', and matches a name in which the pieces occur in order, anywhere.
bool pattern_matches(std::string_view pattern, std::string_view name);

struct KernelPattern {
  explicit KernelPattern(std::string_view pattern);

  // Whether it could match a kernel of this operation.
  bool fits(const OperationKind& operation) const;

  // The problems of `operation` that it asks for; more than one if it leaves a choice of types or of kinds.
  std::vector<Assignments> problems(const OperationKind& operation) const;

  // How it was read, for stderr.
  std::string explanation(const OperationKind& operation) const;

  std::string text;
  // A pattern of ours has one if it starts like a whole name, with the types.
  std::optional<CutlassName> reading;
  bool is_ours;
};

}  // namespace stiletto::profiler
