// Checks the arguments of a call against its problem, and finds where they lie. This runs on every call, so it builds
// no string unless it fails.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "problem/contraction.h"
#include "problem/passed.h"
#include "problem/slots.h"
#include "stiletto/arguments.h"

namespace stiletto {

// All that a contraction takes from the arguments. Calls of one problem with equal placements can share a plan.
struct Placement {
  bool reads_c = false;
  std::vector<Storage> storages;   // One for each slot. That of an unread C is as if packed.
  std::vector<int> left_out = {};  // The slots of the optional tensors that their defaults stand in for.
  bool operator==(const Placement&) const = default;
};

struct PlacedArguments {
  Placement placement;
  std::vector<Bindings::Input> contents;  // The address or the number in each slot.
};

// What was passed for a slot: a tensor, or else a number.
struct Given {
  const TensorView* view = nullptr;
  double value = 0;
};

Given given_for(const Slot& slot, std::size_t position, const Passed& arguments);

void check_number(const Slot& slot, double value);

// Every tensor must live on `device`, if one is given, and none may overlap the workspace.
PlacedArguments place(const GemmProblem& problem, std::span<const Slot> slots, const Passed& arguments,
                      std::optional<Device> device, Workspace workspace);

}  // namespace stiletto
