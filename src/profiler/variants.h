// What a problem runs as: in the types that kernel patterns ask for, or else in common ones.
#pragma once

#include <string>
#include <vector>

#include "profiler/names/kernel_pattern.h"
#include "profiler/sweep.h"

namespace stiletto::profiler {

// What a problem runs in if nothing names or implies the type of an operand: its operation's common types, or the
// first.
enum class OmittedTypes { one, common };

// At least one.
std::vector<Variant> variants_of(const OperationKind& operation, const Settings& settings,
                                 const std::vector<const KernelPattern*>& patterns, OmittedTypes omitted);

// Whether the two can be said of one tensor, or one other argument.
bool can_both_hold(const Argument& argument, const Value& one, const Value& other);

}  // namespace stiletto::profiler
