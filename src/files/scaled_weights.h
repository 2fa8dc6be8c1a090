// Finds the tensors that make up each quantized weight of a model, and checks their dtypes and shapes.
#pragma once

#include <array>
#include <map>
#include <string>

#include "files/model_files.h"

namespace stiletto::files {

struct ScaledWeight {
  WeightScheme scheme;
  Extents shape;  // [..., out, in]
  // The names of its tensors; empty for those that it has not.
  std::string codes = {}, scales = {}, zero_points = {}, groups = {}, tensor_scale = {}, stored_shape = {};

  auto parts() const { return std::array{&codes, &scales, &zero_points, &groups, &tensor_scale, &stored_shape}; }
};

// By the names that the weights had before they were quantized. Throws for a part that is missing or does not fit, and
// for one that belongs to no weight.
std::map<std::string, ScaledWeight> find_scaled_weights(const ModelFiles& model);

}  // namespace stiletto::files
