// Which tensors of a call may share memory.
#pragma once

#include <cstdint>
#include <span>

#include "problem/slots.h"
#include "stiletto/arguments.h"

namespace stiletto {

// A checked view. Its span is kept, because nearly every pair can be told apart by that alone.
struct Footprint {
  Footprint(const Slot& of, const TensorView& given);

  const Slot* slot;
  const TensorView* view;
  std::intptr_t begin, end;
};

// Throws if the tensor overlaps one of the outputs, or the workspace. Only D may be exactly C.
void check_apart(const Footprint& tensor, std::span<const Footprint> outputs, Workspace workspace);

}  // namespace stiletto
