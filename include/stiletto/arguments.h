// The memory and numbers of one call.
#pragma once

#include <complex>
#include <concepts>
#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "stiletto/block.h"
#include "stiletto/structure.h"
#include "stiletto/tensor.h"

namespace stiletto {

// A matrix, or a batch of them. An element stands for (itself - its block's zero point) * its block's scale * the
// tensor scale, without the parts that are absent.
struct OperandView {
  OperandView() = default;
  OperandView(const TensorView& elements) : data(elements) {}
  OperandView(const Tensor& elements) : data(elements.view()) {}
  OperandView(const TensorView& elements, const TensorView& block_scales, Block scale_block)
      : data(elements), scales(block_scales), block(scale_block) {}

  // The same memory with rows and columns swapped.
  OperandView transposed() const;
  OperandView conjugated() const;

  TensorView data;
  std::optional<TensorView> scales;
  Block block;
  std::optional<TensorView> zero_points;   // Integers, in the shape of the scales.
  std::optional<TensorView> tensor_scale;  // F32 of shape [1, 1], or [batch, 1, 1].
  // S32 of shape [1, K] for A, or [K, 1] for B: the place along K of each stored column, or row. Blocks count stored
  // ones.
  std::optional<TensorView> order;
  // Makes `data` the kept half of a sparse matrix. Each U32 says where 16 kept values lie along K, or 8 of TF32.
  std::optional<TensorView> positions;
  Form form;
  Pieces pieces;
};

// A number or a tensor.
struct InputValue : std::variant<double, TensorView> {
  using variant::variant;
  template <std::integral Whole>
  InputValue(Whole number) : variant(static_cast<double>(number)) {}
};

// The epilogue's inputs by name. Tensors broadcast against [batch, M, N] as in NumPy.
using Inputs = std::map<std::string, InputValue, std::less<>>;

// Views have shape [rows, columns] or [batch, rows, columns], with any strides and alignment. An input without a batch
// axis, or with one of length 1, serves every entry. D may overlap nothing else, except that it may be C.
struct GemmArguments {
  OperandView a = {}, b = {};
  std::optional<TensorView> c = {};  // Not read when beta is 0.
  TensorView d = {};
  std::complex<double> alpha = 1, beta = 0;
  Inputs inputs = {};
  std::vector<TensorView> extra_outputs = {};  // Those of the epilogue's outputs that follow D.
  // The vectors that Groups describes.
  std::optional<TensorView> groups = {}, gather = {}, scatter = {};
  Pieces c_pieces = {}, d_pieces = {};
};

// Scratch memory on the operation's device. It may hold anything, and must not be shared by calls that overlap in time.
struct Workspace {
  void* data = nullptr;
  std::size_t bytes = 0;
};

}  // namespace stiletto
