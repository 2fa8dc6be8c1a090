#pragma once

#include <memory>
#include <span>
#include <vector>

#include "problem/placement.h"
#include "problem/plan.h"
#include "problem/slots.h"
#include "stiletto/operation.h"
#include "tensor/views.h"

namespace stiletto {

// A call that was checked in full, for a caller who knows that later ones differ from it only in their addresses and
// numbers. It repeats only the checks that depend on those.
class Replay {
 public:
  // The address or the number in each slot.
  using Contents = std::span<const Bindings::Input>;

  // Checks the arguments, and runs nothing. The back end must not be the reference.
  Replay(Operation operation, const GemmArguments& arguments);

  std::span<const Slot> slots() const;

  // False, with nothing done, for what only `Operation::run` can judge: some addresses, an alpha or beta that needs
  // another plan, and tensors in pieces.
  bool try_run(Contents contents, Stream stream, Workspace workspace) const;

 private:
  // A tensor of the first call that has elements.
  struct Region {
    std::size_t slot;
    bool is_output;
    std::intptr_t address;
    ByteSpan span;
  };

  bool admits(Contents contents, Workspace workspace) const;

  Operation operation_;
  std::shared_ptr<const Plan> plan_;
  Factors factors_;
  bool has_pieces_ = false;
  std::vector<Region> regions_;       // The outputs come first.
  std::vector<std::size_t> numbers_;  // Their slots.
};

}  // namespace stiletto
