#pragma once

#include "stiletto/convolution.h"
#include "stiletto/gemm.h"
#include "stiletto/problem.h"

namespace stiletto {

// d = epilogue(alpha * the convolution + beta * c), on the device where the tensors live. On a GPU it queues the work
// and returns.
void conv(ConvKind kind, const OperandView& a, const OperandView& b, const TensorView& d, const ConvWindow& window = {},
          const GemmOptions& options = {});

// For an Operation: a problem with its sizes filled in, and with channels last in all three tensors.
GemmProblem conv_problem(const Convolution& convolution, DataType a, DataType b, DataType d);

}  // namespace stiletto
