// Shapes and blocks as text, in metadata and on the command line: "3x5", "1x128", "1xall".
#pragma once

#include <string>
#include <string_view>

#include "stiletto/block.h"
#include "stiletto/tensor.h"

namespace stiletto::files {

Extents parse_sizes(std::string_view text);
std::string format_sizes(const Extents& sizes);

// Also reads "tensor", "row" and "column", and a comma for the x.
Block parse_block(std::string_view text);
std::string format_block(Block block);

}  // namespace stiletto::files
