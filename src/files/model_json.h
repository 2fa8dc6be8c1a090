// The two JSON files of a model's folder: its config, and the index of its shards.
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "stiletto/block.h"

namespace stiletto::files {

inline constexpr const char *config_file = "config.json", *index_suffix = ".safetensors.index.json";

// How FP8 weights are scaled. A config assigns blocks to classes of modules, which the files do not name, so a weight
// has the one that the shape of its scales fits.
struct WeightScaling {
  std::vector<std::string> scale_names;  // What may stand for the "weight" of a tensor's name; the usual one first.
  std::vector<Block> blocks;
  bool has_exponent_scales = false;  // Scales that are stored as bytes are UE8M0.
};

struct ModelConfig {
  std::string text = "{}";
  std::optional<WeightScaling> scaling = {};  // Nothing if the model is not quantized.
};

// Throws Status::not_supported for a method of quantization that Stiletto cannot read.
ModelConfig parse_config(std::string_view text);

// The config of the same model in block FP8.
std::string with_block_fp8(std::string_view config, Block block, const std::vector<std::string>& unconverted_modules);

// From each tensor's name to that of its file.
using WeightMap = std::map<std::string, std::string>;

WeightMap parse_index(std::string_view text);
std::string format_index(const WeightMap& weights, std::size_t tensor_bytes);

}  // namespace stiletto::files
