// From a GEMM to its contraction. The epilogue's `acc` becomes
//
//   alpha * (sum * scale of A * scale of B) + beta * C
//
// with only those scales that are one for a whole row, column or tensor; the others stay with their operands. These
// inputs come before the user's, under names that no user's can have, such as "gemm.alpha". Alpha and beta are passed
// by value, so their values do not change the contraction, but for their Factors. An optional input that a call leaves
// out is passed by value too, and keeps its rows and columns.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "problem/contraction.h"
#include "problem/convolution.h"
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

// What convolution/planner.h turns into contractions that have windows. The one here has the epilogue, the types and
// the alignments, but not the strides of a tensor that has an Image.
struct LoweredConvolution {
  Contraction contraction;
  Geometry geometry;
  Image a, b;
  std::vector<std::optional<Image>> inputs, outputs;
};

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

  // From the address or the number in each slot. They check nothing, and know nothing of Pieces.
  Bindings bindings(std::span<const Bindings::Input> contents, Factors factors) const;
  Factors factors_of(std::span<const Bindings::Input> contents) const;

  // Every value that the factors of a call can have.
  std::vector<Factors> possible_factors() const;

  // That of tightly packed tensors, with a real beta if the problem has a C, and an alpha of 1.
  Placement packed() const;

  // Engines take it only if the problem has no convolution.
  Contraction contraction(const Placement& placement) const;
  LoweredConvolution convolution(const Placement& placement) const;

 private:
  struct Epilogue {
    Factors factors;
    epilogue::Graph graph;
    std::vector<int> slots;  // That of each of its inputs.
  };

  Epilogue compose(const epilogue::Graph& written, Factors factors) const;
  const Epilogue& epilogue_for(Factors factors) const;

  GemmProblem problem_;
  std::vector<Slot> slots_;
  bool drops_alpha_of_one_ = false;
  std::vector<Epilogue> epilogues_;
};

}  // namespace stiletto
