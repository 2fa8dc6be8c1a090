#pragma once

#include "stiletto/arguments.h"

namespace stiletto::reference {

// An operand as floats of whole bytes with at most one scale each, which is what the reference's sums read. One that is
// not becomes float64 on the host: codes less their zero points, and scales times the tensor scale. Both are exact.
class PlainOperand {
 public:
  explicit PlainOperand(const OperandView& operand);

  const OperandView& view() const { return view_; }

 private:
  Tensor elements_, scales_;
  OperandView view_;
};

}  // namespace stiletto::reference
