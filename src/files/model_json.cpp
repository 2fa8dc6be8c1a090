#include "files/model_json.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "files/elements.h"
#include "runtime/fail.h"

namespace stiletto::files {
namespace {

using nlohmann::json;

// Python writes these words for floats, and published configs have them. In between they are strings behind a NUL.
constexpr std::string_view python_floats[] = {"-Infinity", "Infinity", "NaN"};

std::string disguise_of(std::string_view word) { return fmt::format(R"("\u0000{}")", word); }

std::string with_floats_disguised(std::string_view text) {
  std::string result;
  for (bool in_string = false; !text.empty();) {
    const auto* word = in_string
                           ? std::end(python_floats)
                           : std::ranges::find_if(python_floats, [&](auto each) { return text.starts_with(each); });
    const bool is_word = word != std::end(python_floats);
    const std::string_view piece = is_word ? *word : text.substr(0, text.front() == '\\' ? 2 : 1);
    if (piece == "\"") in_string = !in_string;
    result += is_word ? disguise_of(piece) : piece;
    text.remove_prefix(piece.size());
  }
  return result;
}

json parse_object(std::string_view text) {
  const auto limit_depth = [](int depth, json::parse_event_t /*event*/, json& /*value*/) {
    constexpr int deepest = 100;  // Printing recurses.
    if (depth > deepest) fail(Status::invalid_argument, "it nests more than {} deep; fetch it again", deepest);
    return true;
  };
  try {
    json value = json::parse(with_floats_disguised(text), limit_depth);
    if (!value.is_object()) fail(Status::invalid_argument, "it holds a JSON {}, not an object", value.type_name());
    return value;
  } catch (const json::exception& error) {
    const std::string_view reason = error.what();
    fail(Status::invalid_argument, "it is not valid JSON ({:.200}); mend it, or fetch it again",
         reason.substr(reason.find(' ') + 1));
  }
}

std::string format(const json& value) {
  std::string text = value.dump(2) + "\n";
  for (const std::string_view word : python_floats) {
    const std::string disguise = disguise_of(word);
    for (std::size_t at = text.find(disguise); at != std::string::npos; at = text.find(disguise, at))
      text.replace(at, disguise.size(), word);
  }
  return text;
}

// Null if there is none.
const json& field(const json& object, const char* key) {
  static const json null;
  return object.contains(key) ? object[key] : null;
}

std::string shown(const json& value) { return in_quotes(value.is_string() ? value.get<std::string>() : value.dump()); }

// Gives the setting, which is one of `known` or else absent.
std::string choice(const json& object, const char* key, std::initializer_list<json> known) {
  const json& value = field(object, key);
  if (std::ranges::find(known, value) != known.end()) return value.is_string() ? value.get<std::string>() : "";
  std::string list;
  for (const json& each : known)
    if (!each.is_null()) list += (list.empty() ? "" : " or ") + shown(each);
  fail(Status::not_supported, "the quantization's {} is {}, but Stiletto reads only {}; use an FP8 or plain checkpoint",
       key, value.is_null() ? "missing" : shown(value), list);
}

bool is_size(const json& value) { return value.is_number_integer() && value.get<std::int64_t>() > 0; }

Block block_in(const json& object, const char* key) {
  const json& sides = field(object, key);
  if (!sides.is_array() || sides.size() != 2 || !is_size(sides[0]) || !is_size(sides[1]))
    fail(Status::invalid_argument, "{} is {}; it must be two positive integers, such as [128, 128]", key, shown(sides));
  return {sides[0].get<std::int64_t>(), sides[1].get<std::int64_t>()};
}

WeightScaling fp8_scaling(const json& settings) {
  const bool has_exponents = field(settings, "scale_fmt") == "ue8m0";
  if (field(settings, "weight_block_size").is_null())
    return {{"weight_scale", "weight_scale_inv"}, {Block::per_tensor()}, has_exponents};
  return {{"weight_scale_inv", "weight_scale", "scale"}, {block_in(settings, "weight_block_size")}, has_exponents};
}

Block compressed_tensors_block(const json& weights) {
  choice(weights, "type", {"float"});
  choice(weights, "num_bits", {8});
  choice(weights, "symmetric", {true, nullptr});
  choice(weights, "actorder", {"weight", "static", false, nullptr});
  const std::string strategy = choice(weights, "strategy", {"tensor", "channel", "group", "block"});
  if (strategy == "tensor") return Block::per_tensor();
  if (strategy == "channel") return Block::per_row();
  if (strategy == "block") return block_in(weights, "block_structure");
  const json& size = field(weights, "group_size");
  if (!is_size(size)) fail(Status::invalid_argument, "group_size is {}; it must be a positive integer", shown(size));
  return {1, size.get<std::int64_t>()};
}

std::optional<WeightScaling> compressed_tensors_scaling(const json& settings) {
  choice(field(settings, "sparsity_config"), "format", {"dense", nullptr});
  WeightScaling scaling{{"weight_scale"}};
  for (const json& group : field(settings, "config_groups")) {
    if (field(group, "weights").is_null()) continue;
    choice(field(group, "format").is_null() ? settings : group, "format", {"float-quantized", "naive-quantized"});
    scaling.blocks.push_back(compressed_tensors_block(group["weights"]));
  }
  return scaling.blocks.empty() ? std::nullopt : std::optional(scaling);
}

std::optional<WeightScaling> scaling_of(const json& config) {
  for (const json* settings : {&field(config, "quantization_config"), &field(config, "compression_config"),
                               &field(field(config, "text_config"), "quantization_config")}) {
    if (settings->empty()) continue;
    if (choice(*settings, "quant_method", {"fp8", "compressed-tensors"}) == "fp8") return fp8_scaling(*settings);
    return compressed_tensors_scaling(*settings);
  }
  return std::nullopt;
}

}  // namespace

ModelConfig parse_config(std::string_view text) {
  const json config = parse_object(text);
  return {format(config), scaling_of(config)};
}

std::string with_block_fp8(std::string_view config, Block block, const std::vector<std::string>& unconverted_modules) {
  json result = parse_object(config);
  if (!field(result, "quantization_config").empty())
    fail(Status::invalid_argument, "it has a quantization_config already; start from the model in BF16, F16 or F32");
  result["quantization_config"] = {{"quant_method", "fp8"},
                                   {"fmt", "e4m3"},
                                   {"activation_scheme", "dynamic"},
                                   {"weight_block_size", {block.rows, block.columns}},
                                   {"modules_to_not_convert", unconverted_modules}};
  return format(result);
}

WeightMap parse_index(std::string_view text) {
  const json index = parse_object(text);
  const json& weights = field(index, "weight_map");
  if (!weights.is_object() || weights.empty())
    fail(Status::invalid_argument, "it has no weight_map, which lists the tensors; fetch it again");
  WeightMap result;
  for (const auto& [name, file] : weights.items()) {
    if (!file.is_string())
      fail(Status::invalid_argument, "the file of {} is {}; it must be a name", in_quotes(name), shown(file));
    result[name] = file.get<std::string>();
  }
  return result;
}

std::string format_index(const WeightMap& weights, std::size_t tensor_bytes) {
  return format({{"metadata", {{"total_size", tensor_bytes}}}, {"weight_map", weights}});
}

}  // namespace stiletto::files
