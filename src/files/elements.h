// What the formats share: tensors as the bytes of a file, which are little-endian like the hosts that we run on.
#pragma once

#include <bit>
#include <cstdint>
#include <string>
#include <string_view>

#include "stiletto/rounding.h"
#include "stiletto/tensor.h"

namespace stiletto::files {

static_assert(std::endian::native == std::endian::little);

// Both give a packed row-major tensor on the host.
Tensor row_major_copy(const TensorView& view);
Tensor converted(const TensorView& view, DataType type, const ConversionOptions& options = {});

// Of a packed tensor on the host.
std::string_view bytes_in(const Tensor& tensor);

// NumPy gives a byte to each element of under 8 bits, and safetensors to each boolean. These take and give row-major
// elements in that form; wider ones are stored as they are.
std::int64_t unpacked_bytes(DataType type, const Extents& shape);
Tensor from_unpacked(std::string_view bytes, DataType type, const Extents& shape);
void append_unpacked(std::string& bytes, const Tensor& row_major);

// A file's text for a message: quoted, cut short, and without what would upset a terminal.
std::string in_quotes(std::string_view text);

}  // namespace stiletto::files
