// The BLAS 3 routines, as names for `gemm` with structured matrices. They take any types, strides, batches and options
// that it does; a transposed operand is a transposed view. `op` stands for the transpose in the symmetric routines, and
// for the conjugate transpose in the Hermitian ones.
#pragma once

#include "stiletto/gemm.h"

namespace stiletto {

enum class Side { left, right };

// One triangle of d = alpha * a * op(a) + beta * c.
void syrk(Triangle triangle, const OperandView& a, const TensorView& d, const GemmOptions& options = {});
void herk(Triangle triangle, const OperandView& a, const TensorView& d, const GemmOptions& options = {});

// One triangle of d = p + op(p) + beta * c, where p = alpha * a * op(b).
void syr2k(Triangle triangle, const OperandView& a, const OperandView& b, const TensorView& d,
           const GemmOptions& options = {});
void her2k(Triangle triangle, const OperandView& a, const OperandView& b, const TensorView& d,
           const GemmOptions& options = {});

// d = alpha * a * b + beta * c, or with b * a if `a` stands on the right. Only that triangle of `a` is used.
void symm(Side side, Triangle triangle, OperandView a, const OperandView& b, const TensorView& d,
          const GemmOptions& options = {});
void hemm(Side side, Triangle triangle, OperandView a, const OperandView& b, const TensorView& d,
          const GemmOptions& options = {});
void trmm(Side side, Triangle triangle, bool unit_diagonal, OperandView a, const OperandView& b, const TensorView& d,
          const GemmOptions& options = {});

}  // namespace stiletto
