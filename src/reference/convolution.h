// What the reference needs to take a convolution for a product. It works the geometry out for itself.
#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include "reference/image.cuh"
#include "stiletto/arguments.h"
#include "stiletto/problem.h"

namespace stiletto::reference {

enum class Which { a, b };

// The shape that A or B must have.
Extents operand_shape(const Convolution& convolution, Which which);

// How A or B is read, for the first group.
Image image_of(const Convolution& convolution, Which which, const Extents& strides);

// A call's arguments, in which C and each input and output that came with the axes of a convolution's D is a matrix.
// Where no strides describe that matrix, it is a copy on the host.
class MatrixArguments {
 public:
  MatrixArguments(const GemmProblem& problem, const GemmArguments& arguments);

  const GemmArguments& get() const { return arguments_; }

  // It stays valid as long as this object.
  TensorView as_matrix(const TensorView& view);

  // Gives the caller's outputs what has been written to their copies.
  void write_back() const;

 private:
  const GemmProblem& problem_;
  GemmArguments arguments_;
  std::vector<Tensor> memory_;
  std::vector<std::pair<TensorView, TensorView>> copies_;  // From and to, with the outputs first.
  std::size_t output_copies_ = 0;
};

}  // namespace stiletto::reference
