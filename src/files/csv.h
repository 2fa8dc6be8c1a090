#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "stiletto/files.h"

namespace stiletto::files {

inline constexpr std::size_t max_csv_bytes = std::size_t{1} << 30;

// Always a matrix. Where the text can be read in two ways, it throws and names the line, the value and the option.
Tensor parse_csv(std::string_view file, const ReadOptions& options = {});

// A vector becomes one row.
std::string format_csv(const TensorView& view, char separator = ',');

}  // namespace stiletto::files
