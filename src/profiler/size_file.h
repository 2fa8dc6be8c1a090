#pragma once

#include <string_view>
#include <vector>

#include "profiler/text.h"

namespace stiletto::profiler {

// The file of --problem-sizes-file: in each row one MxNxK, or its three sizes, perhaps below titles.
std::vector<Shape> read_size_file(std::string_view path);

}  // namespace stiletto::profiler
