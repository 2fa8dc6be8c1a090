// What the writers of epilogue text share.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "stiletto/block.h"
#include "stiletto/data_type.h"

namespace stiletto::epilogue {

// "(1, None)"
std::string text_of(Block block);

// The arguments of `quantize` that choose the scale: "e4m3, scale_type=f32".
std::string scale_arguments(DataType code_type, DataType scale_type, bool power_of_two);

// With any number after it, this is a name that no input has.
std::string variable_prefix(const std::vector<std::string_view>& input_names);

}  // namespace stiletto::epilogue
