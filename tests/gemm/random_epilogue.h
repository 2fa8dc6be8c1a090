#pragma once

#include "support/case_description.h"

namespace stiletto {

enum class GraphKind {
  fusable,  // What models use, and a GEMM kernel can do by itself: round widths and blocks, and common types.
  any,
};

Layout random_layout(Dice& dice);

// Gives a case whose sizes are chosen an epilogue, with its inputs and the types of its outputs. If `acc` is about 1 in
// magnitude, so is every other value: NaNs and huge intervals would let a wrong result pass.
void choose_epilogue(GemmCase& gemm, GraphKind kind, Dice& dice);

}  // namespace stiletto
