// From a GEMM to its contraction. The epilogue's `acc` becomes
//
//   alpha * (sum * scale of A * scale of B) + beta * C
//
// with only those F32 scales that are one for a whole row, column or tensor; the others stay with their operands. These
// inputs come before the user's, under names that no user's can have, such as "gemm.alpha". Alpha and beta are passed
// by value, so their values do not change the contraction, except that a beta of 0 leaves out itself and C. An
// optional input that a call leaves out is passed by value too, and keeps its rows and columns.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "problem/contraction.h"
#include "problem/placement.h"
#include "problem/slots.h"
#include "stiletto/arguments.h"
#include "stiletto/problem.h"

namespace stiletto {

// Validates `problem`, and lowers it for tensors that are tightly packed, start on 16 bytes and all have a batch axis,
// except the epilogue's scalars, vectors and tables, which all entries share. Outputs lie as `outputs_of` says.
Contraction lower(const GemmProblem& problem);

struct LoweredCall {
  Contraction contraction;
  Bindings bindings;
};

// The same for these very arguments, which it checks too. They must all live where D does.
LoweredCall lower(const GemmProblem& problem, const GemmArguments& arguments);

// A problem that is validated and parsed once, so that each call costs only the check of its arguments.
class Lowering {
 public:
  struct Call {
    Placement placement;
    Bindings bindings;
  };

  explicit Lowering(GemmProblem problem);

  const GemmProblem& problem() const { return problem_; }
  std::span<const Slot> slots() const { return slots_; }

  // Checks the arguments, as `place` does.
  Call bind(const Passed& arguments, std::optional<Device> device, Workspace workspace = {}) const;

  // From the address or the number in each slot. It checks nothing.
  Bindings bindings(std::span<const Bindings::Input> contents, bool reads_c) const;

  // That of tightly packed tensors, with C if the problem has one.
  Placement packed() const;

  Contraction contraction(const Placement& placement) const;

 private:
  struct Epilogue {
    epilogue::Graph graph;
    std::vector<int> slots;  // That of each of its inputs.
  };

  Epilogue compose(const epilogue::Graph& written, bool reads_c) const;
  const Epilogue& epilogue_for(bool reads_c) const { return reads_c ? with_c_ : without_c_; }

  GemmProblem problem_;
  std::vector<Slot> slots_;
  Epilogue without_c_, with_c_;
};

}  // namespace stiletto
