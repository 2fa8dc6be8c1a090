// The operations that can be profiled: which arguments each has, and what it runs.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "profiler/case.h"
#include "profiler/counts.h"
#include "profiler/settings.h"

namespace stiletto::profiler {

// The lists of arguments are names with commas between them.
struct OperationKind {
  std::string_view spellings;
  std::string_view reported_kind;  // In the CSV's column OperationKind.
  std::string_view help;
  std::string_view columns;      // Its arguments in the order of the CSV, where the first varies fastest in a sweep,
  std::string_view extras = {};  // and those for which cutlass_profiler has no column, but for what all products take.
  std::string_view defaults = {};  // Where they are not the arguments' own: "n=1,k=64".
  std::string_view empty_columns = {};
  std::string_view common_types = {};  // What it runs in if nothing names or implies a type.
  std::string_view cues = {};          // If any, and if it is not named, it runs only when one of these is given.
  Case (*describe)(Settings& settings);
  std::int64_t (*bytes)(const Case& work) = bytes_of_tensors;
  bool has_product = true;
  bool must_be_named = false;

  std::string_view name() const;
  const std::vector<const Argument*>& arguments() const;  // Without the tile arguments, which it also takes.
  std::string_view default_of(const Argument& argument) const;
  bool takes(const Argument& argument) const;
};

// In the order in which they run.
const std::vector<OperationKind>& all_operations();

// Throws for an unknown name.
const OperationKind& operation_named(std::string_view spelling);

}  // namespace stiletto::profiler
