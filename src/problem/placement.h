// Checks the arguments of a call against its problem, and finds where they lie. This runs on every call, so it builds
// no string unless it fails.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "problem/contraction.h"
#include "problem/slots.h"
#include "stiletto/arguments.h"

namespace stiletto {

// All that a contraction takes from the arguments. Calls of one problem with equal placements can share a plan.
struct Placement {
  bool reads_c = false;
  std::vector<Storage> storages;  // One for each slot. That of an unread C is as if packed.
  bool operator==(const Placement&) const = default;
};

struct PlacedArguments {
  Placement placement;
  std::vector<Bindings::Input> contents;  // The address or the number in each slot.
};

// Every tensor must live on `device`, if one is given, and none may overlap the workspace.
PlacedArguments place(const GemmProblem& problem, std::span<const Slot> slots, const GemmArguments& arguments,
                      std::optional<Device> device, Workspace workspace);

// The batch, rows and columns of a view of rank 3 or less, with 1 for the axes that it lacks.
std::array<std::int64_t, 3> extents_of(const TensorView& view);

// Throws unless the view has from `least` to 3 axes.
void check_rank(std::string_view label, const TensorView& view, int least);

}  // namespace stiletto
