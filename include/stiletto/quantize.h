// Matrices as narrow codes with a scale for each block:
//
//   value = (code - zero point) * (scale * tensor scale)
//
// Tensors have shape [rows, columns] or [batch, rows, columns], and each entry of a batch is quantized by itself. Every
// device gives the same bits. docs/quantization.md has the formulas.
#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <utility>

#include "stiletto/arguments.h"
#include "stiletto/block.h"
#include "stiletto/tensor.h"

namespace stiletto {

struct QuantizationScheme {
  DataType type = DataType::e4m3;       // A signed float or an integer, of 2 to 8 bits.
  Block block = {};                     // By default the whole matrix.
  DataType scale_type = DataType::f32;  // Or f16, bf16, ue8m0, ue4m3, e4m3.
  bool power_of_two = false;            // Rounds each scale up to one, as ue8m0 does anyway.
  bool zero_points = false;             // For integers: the codes span a block's own range. Unsigned ones need it.
  bool tensor_scale = false;            // An F32 factor for each matrix, which brings its scales into their range.
  bool operator==(const QuantizationScheme&) const = default;
};

// "mxfp8" (also "mxfp8_e4m3", "mxfp8_e5m2"), "mxfp6" (also "mxfp6_e2m3", "mxfp6_e3m2"), "mxfp4" and "nvfp4", whose
// blocks run along rows. The name of a type gives one F32 scale per matrix, and a zero point if the type is unsigned.
QuantizationScheme parse_scheme(std::string_view name);

// An operand that shares the ownership of its memory. `gemm` takes it as it is.
class Quantized : public OperandView {
 public:
  Quantized() = default;
  // Row-major tensors for a matrix, or a batch, of this shape. Their elements start out undefined.
  Quantized(const QuantizationScheme& scheme, const Extents& shape, Device device = {});

  // The same memory with rows and columns swapped.
  Quantized transposed() const;  // NOLINT(bugprone-derived-method-shadowing-base-method): it keeps ownership.

  // The values, row-major on the same device. Returns when they are there.
  Tensor dequantize(DataType type = DataType::f32) const;

 private:
  std::shared_ptr<const void> memory_;
};

// Quantizes floats of any type and strides on their own device, and returns when that is done.
Quantized quantize(const TensorView& from, const QuantizationScheme& scheme);

// Also gives quantize(from.transposed(), scheme), whose blocks run the other way through `from`.
std::pair<Quantized, Quantized> quantize_with_transpose(const TensorView& from, const QuantizationScheme& scheme);

struct QuantizeOptions {
  // What the destination holds already, and is read instead of computed.
  enum class Given { nothing, tensor_scale, all_but_codes };

  Given given = Given::nothing;
  bool power_of_two = false;
  // A second destination, for from.transposed(). It may have any scheme of its own.
  std::optional<OperandView> transposed = {};
  Stream stream = nullptr;
};

// Writes into the caller's views, whose types and block are the scheme. They may have any strides, must live where
// `from` does, and may overlap neither it nor each other. On a GPU it queues the work and returns.
void quantize_into(const TensorView& from, const OperandView& to, const QuantizeOptions& options = {});

// Computes each value in F32, and rounds it to nearest even into a float type. On a GPU it queues the work and returns.
void dequantize(const OperandView& from, const TensorView& to, Stream stream = nullptr);

}  // namespace stiletto
