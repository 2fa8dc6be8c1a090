// NumPy's .npy format: a magic string, a version, a Python dictionary with the type, order and shape, and the elements.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "stiletto/tensor.h"

namespace stiletto::files {

inline constexpr std::size_t max_npy_header_bytes = 65535;

// `raw_type` is the type of elements that the file describes only by their size, as numpy.save does those of ml_dtypes.
// A matrix in Fortran order stays column-major.
Tensor parse_npy(std::string_view file, std::optional<DataType> raw_type = {});

// A matrix that is packed by columns is written in Fortran order.
std::string format_npy(const TensorView& view);

}  // namespace stiletto::files
