// The JSON files of a model's folder: its configs, and the index of its shards.
#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "files/weight_scheme.h"

namespace stiletto::files {

inline constexpr const char *config_file = "config.json", *index_suffix = ".safetensors.index.json";

struct ModelConfig {
  std::string text = "{}";
  // None if the model is not quantized. A config assigns them to classes of modules, which the files do not name, so a
  // weight has the one that its tensors fit.
  std::vector<WeightScheme> schemes = {};
};

// Throws Status::not_supported for a method of quantization that Stiletto cannot read.
ModelConfig parse_config(std::string_view text);

// Older tools leave config.json alone, and write their settings into a file of their own.
struct SettingsFile {
  const char* name;
  const char* method;
};
inline constexpr SettingsFile settings_files[] = {
    {"quantize_config.json", "gptq"}, {"quant_config.json", "awq"}, {"hf_quant_config.json", "modelopt"}};

std::vector<WeightScheme> parse_settings(std::string_view text, const SettingsFile& file);

// The config of the same model in block FP8.
std::string with_block_fp8(std::string_view config, Block block, const std::vector<std::string>& unconverted_modules);

// From each tensor's name to that of its file.
using WeightMap = std::map<std::string, std::string>;

WeightMap parse_index(std::string_view text);
std::string format_index(const WeightMap& weights, std::size_t tensor_bytes);

}  // namespace stiletto::files
