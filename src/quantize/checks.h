// Each throws Status::invalid_argument, with a message that `name` opens, as in "quantize: from".
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "stiletto/arguments.h"
#include "stiletto/quantize.h"

namespace stiletto::quantization {

inline constexpr DataType scale_types[] = {DataType::f32,   DataType::f16,   DataType::bf16,
                                           DataType::ue8m0, DataType::ue4m3, DataType::e4m3};

struct Part {
  std::string name;
  const TensorView* view;
};

// Those that are present, of the codes, scales, zero points, tensor scale and order.
std::vector<Part> parts_of(const OperandView& operand, std::string_view name);

void check_shape(const Extents& shape, std::string_view name);
void check_scheme(const QuantizationScheme& scheme, std::string_view name);

// A matrix or a batch of signed floats.
void check_values(const TensorView& values, std::string_view name);

// Refuses an operand that is sparse, structured or in pieces.
void check_is_dense(const OperandView& operand, std::string_view name);

// That its parts fit each other and `values`. One entry of scales may serve a whole batch.
void check_operand(const OperandView& operand, std::string_view name, const TensorView& values);

// Also that values can be quantized into it.
void check_destination(const OperandView& operand, std::string_view name, const TensorView& values);

// That each written part has all the entries of a batch of `shape`, and shares no memory with any part.
void check_outputs(std::span<const Part> written, std::span<const Part> read, const Extents& shape);

}  // namespace stiletto::quantization
