// Checks the arguments of a call against its problem, and finds where they lie. This runs on every call, so it builds
// no string unless it fails.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "problem/contraction.h"
#include "problem/images.h"
#include "problem/passed.h"
#include "problem/slots.h"
#include "stiletto/arguments.h"

namespace stiletto {

// What alpha or beta costs. Absent is a beta of 0, or an alpha of 1 that would keep an F64 graph from being bare.
enum class Factor { absent, real, complex };

struct Factors {
  Factor alpha = Factor::real, beta = Factor::absent;
  bool operator==(const Factors&) const = default;
};

// All that a contraction takes from the arguments. Calls of one problem with equal placements can share a plan.
struct Placement {
  Factors factors = {};
  std::vector<Storage> storages;   // One for each slot. That of an unread C is as if packed.
  std::vector<int> left_out = {};  // The slots of the optional tensors that their defaults stand in for.
  // In a convolution, one for each slot: A, B, and what else does not lie as a matrix. Their storages give no strides.
  std::vector<std::optional<Image>> images = {};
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
  const Pieces* pieces = nullptr;  // They count if the slot is in pieces.
};

Given given_for(const Slot& slot, std::size_t position, const Passed& arguments);

// The memory that a matrix in pieces is known to take: its real and its imaginary parts, or else the arrays of
// addresses, since only their device knows where those lead.
std::vector<TensorView> views_of_pieces(const TensorView& view, const Pieces& pieces);

void check_number(const Slot& slot, double value);

// Notes where a view with the rank of the slot's image lies.
void follow_image(const Slot& slot, std::size_t position, const TensorView& view, ConvKind kind, Placement& placement);

// Every tensor must live on `device`, if one is given, and none may overlap the workspace. It leaves the factors to
// its caller.
PlacedArguments place(const GemmProblem& problem, std::span<const Slot> slots, const Passed& arguments,
                      std::optional<Device> device, Workspace workspace);

}  // namespace stiletto
