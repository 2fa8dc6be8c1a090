// The host's side of kernels/portable/windows.cuh.
#pragma once

#include <string>

#include "gpu/kernels/portable/windows.cuh"
#include "prepare/preparation.h"

namespace stiletto::gpu::portable {

// Null unless the contraction is a convolution.
const Windows* find_windows(const Contraction& contraction);

// Whether coordinates in the image fit the 32 bits that the kernels have for them.
bool has_small_coordinates(const Windows& windows);

// One operand of a convolution: its windows, their filter, or the plain matrix of a weight gradient.
struct Mapping {
  Mapping(const Contraction& contraction, prepare::Which which);

  // Whether the strides of its Storage say all.
  bool is_matrix() const { return is_matrix_; }
  // Whether it is made of aligned pieces of 16 bytes, along K or across it, that no edge divides.
  bool has_pieces(bool along_k) const { return along_k ? has_pieces_along_k_ : has_pieces_across_k_; }
  // The struct of its constants.
  std::string source(std::string_view name) const;

  ElementMap map = {};

 private:
  DataType type_;
  Counting rows_ = Counting::plain, depth_ = Counting::plain;
  int axes_ = 0;
  bool is_matrix_ = true, has_pieces_along_k_ = false, has_pieces_across_k_ = false;
};

}  // namespace stiletto::gpu::portable
