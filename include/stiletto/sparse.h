// Structured sparsity: at most two of every four neighbours along a row are not zero, or for TF32 one of every two.
// Tensors have shape [rows, columns] or [batch, rows, columns]. docs/sparse.md describes the compressed format.
#pragma once

#include <memory>

#include "stiletto/arguments.h"
#include "stiletto/tensor.h"

namespace stiletto {

// A compressed matrix that shares the ownership of its memory. `gemm` takes it as A, and its transpose as B.
class Sparse : public OperandView {
 public:
  Sparse() = default;
  // For a matrix, or a batch, of this shape. Its contents start out undefined.
  Sparse(DataType type, const Extents& shape, Device device = {});

  // The same memory with rows and columns swapped.
  Sparse transposed() const;  // NOLINT(bugprone-derived-method-shadowing-base-method): it keeps ownership.

  // The matrix with its zeros, on the same device. Returns when it is there.
  Tensor decompress() const;

 private:
  Extents shape_;
  std::shared_ptr<const void> memory_;
};

// A copy that keeps the largest magnitudes of every four, or two, and the earlier of equal ones.
Tensor prune(const TensorView& from);

// Throws, with the first offending coordinates, unless the matrix is sparse. Both return when they are done.
Sparse compress(const TensorView& from);

}  // namespace stiletto
