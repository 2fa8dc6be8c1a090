// Pairs the FP8 weights of a model with their scales, from the headers alone.
#pragma once

#include <map>
#include <string>

#include "files/model_files.h"

namespace stiletto::files {

struct ScaledWeight {
  std::string scales;  // The name of that tensor.
  Block block;
};

// By the weights' names. Throws for a weight without scales, scales without a weight, and scales that do not fit.
std::map<std::string, ScaledWeight> find_scaled_weights(const ModelFiles& model);

// The name of a weight's scales, in which `scale_name` stands for the "weight".
std::string name_of_scales(const std::string& weight, std::string_view scale_name);

}  // namespace stiletto::files
