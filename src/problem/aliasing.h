// Which tensors of a call may share memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <forward_list>
#include <span>
#include <vector>

#include "problem/slots.h"
#include "stiletto/arguments.h"

namespace stiletto {

// A checked view. Its span is kept, because nearly every pair can be told apart by that alone.
struct Footprint {
  Footprint(const Slot& of, const TensorView& given);

  bool is_written() const { return slot->role == Slot::Role::output && !slot->has_pointers; }

  const Slot* slot;
  const TensorView* view;
  std::intptr_t begin, end;
};

// Takes the checked tensors of a call in the order of their slots, and throws for one that overlaps an output or the
// workspace. Only D may be exactly C, unless its rows are scattered.
class Aliasing {
 public:
  Aliasing(std::size_t output_count, Workspace workspace) : workspace_(workspace) { outputs_.reserve(output_count); }

  void add(const Slot& slot, const TensorView& view) { add(slot, view, 0); }
  // The real and the imaginary parts; or the arrays of their addresses, which are only read.
  void add_pieces(const Slot& slot, std::vector<TensorView> pieces);

 private:
  void add(const Slot& slot, const TensorView& view, std::size_t piece);

  Workspace workspace_;
  std::vector<Footprint> outputs_;
  // Whether the first of those are D, or its parts, and each row of it is made from the same row of C.
  bool may_be_c_ = true;
  std::forward_list<std::vector<TensorView>> pieces_;
};

// A tensor of one of several calls that may run in any order.
struct Claim {
  Footprint footprint;
  std::size_t call;
};

// Throws if what one call writes overlaps a tensor of another. Sorts the claims.
void check_calls_apart(std::span<Claim> claims);

}  // namespace stiletto
