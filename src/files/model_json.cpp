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
  fail(Status::not_supported, "the quantization's {} is {}, but Stiletto reads only {}; use another checkpoint", key,
       value.is_null() ? "missing" : shown(value), list);
}

bool is_size(const json& value) { return value.is_number_integer() && value.get<std::int64_t>() > 0; }

Block block_in(const json& object, const char* key) {
  const json& sides = field(object, key);
  if (!sides.is_array() || sides.size() != 2 || !is_size(sides[0]) || !is_size(sides[1]))
    fail(Status::invalid_argument, "{} is {}; it must be two positive integers, such as [128, 128]", key, shown(sides));
  return {sides[0].get<std::int64_t>(), sides[1].get<std::int64_t>()};
}

using Schemes = std::vector<WeightScheme>;

// Some settings have had two names.
const char* either(const json& object, const char* key, const char* other_key) {
  return !object.contains(key) && object.contains(other_key) ? other_key : key;
}

Block group_in(const json& object, const char* key) {
  const json& size = field(object, key);
  if (size == -1) return Block::per_row();
  if (!is_size(size))
    fail(Status::invalid_argument, "{} is {}; it must be a positive integer, or -1 for whole rows", key, shown(size));
  return {1, size.get<std::int64_t>()};
}

DataType packed_type_in(const json& object, const char* key) {
  choice(object, key, {2, 4, 8});
  return object[key] == 2 ? DataType::u2 : object[key] == 4 ? DataType::u4 : DataType::u8;
}

Schemes fp8_schemes(const json& settings) {
  WeightScheme scheme = {.scales = {"weight_scale", "weight_scale_inv"},
                         .has_exponent_scales = field(settings, "scale_fmt") == "ue8m0"};
  if (!field(settings, "weight_block_size").is_null()) {
    scheme.block = block_in(settings, "weight_block_size");
    scheme.scales = {"weight_scale_inv", "weight_scale", "scale"};
  }
  return {scheme};
}

Block compressed_tensors_block(const json& weights) {
  const std::string strategy = choice(weights, "strategy", {"tensor", "channel", "group", "tensor_group", "block"});
  if (strategy == "tensor") return Block::per_tensor();
  if (strategy == "channel") return Block::per_row();
  return strategy == "block" ? block_in(weights, "block_structure") : group_in(weights, "group_size");
}

WeightScheme compressed_tensors_scheme(const json& weights, const std::string& format) {
  const std::string order = choice(weights, "actorder", {"group", "dynamic", "weight", "static", true, false, nullptr});
  WeightScheme scheme = {.block = compressed_tensors_block(weights),
                         .zero_points = "weight_zero_point",
                         .groups = "weight_g_idx",
                         .is_symmetric = field(weights, "symmetric") != false,
                         .is_reordered = order == "group" || order == "dynamic" || field(weights, "actorder") == true,
                         .has_exponent_scales = format.starts_with("mx")};
  if (field(weights, "strategy") == "tensor_group") {
    scheme.tensor_scale = "weight_global_scale";
    scheme.tensor_scale_divides = true;
  }
  if (format.ends_with("pack-quantized")) scheme.codes = "weight_packed";
  if (format == "pack-quantized") {
    choice(weights, "type", {"int"});
    scheme.packing = Packing::words;
    scheme.type = packed_type_in(weights, "num_bits");
    scheme.shape = "weight_shape";
  } else if (format.ends_with("fp4-pack-quantized")) {
    choice(weights, "symmetric", {true, nullptr});
    scheme.packing = Packing::fp4_bytes;
    scheme.type = DataType::e2m1;
  } else if (choice(weights, "type", {"float", "int"}) == "float") {
    choice(weights, "symmetric", {true, nullptr});
    choice(weights, "num_bits", {8});
  } else {
    scheme.type = DataType::s8;  // Also of fewer bits.
  }
  return scheme;
}

Schemes compressed_tensors_schemes(const json& settings) {
  choice(field(settings, "sparsity_config"), "format", {"dense", nullptr});
  Schemes schemes;
  for (const json& group : field(settings, "config_groups")) {
    if (field(group, "weights").is_null()) continue;
    const std::string format = choice(field(group, "format").is_null() ? settings : group, "format",
                                      {"float-quantized", "int-quantized", "naive-quantized", "pack-quantized",
                                       "mxfp8-quantized", "mxfp4-pack-quantized", "nvfp4-pack-quantized"});
    schemes.push_back(compressed_tensors_scheme(group["weights"], format));
  }
  return schemes;
}

WeightScheme gptq_scheme(const json& settings) {
  choice(settings, "is_marlin_format", {false, nullptr});
  choice(settings, "pack_dtype", {"int32", nullptr});
  const std::string format =
      choice(settings, either(settings, "checkpoint_format", "format"), {"gptq", "gptq_v2", nullptr});
  return {.packing = Packing::gptq_words,
          .type = packed_type_in(settings, "bits"),
          .block = group_in(settings, "group_size"),
          .codes = "qweight",
          .scales = {"scales"},
          .zero_points = "qzeros",
          .groups = "g_idx",
          .is_symmetric = field(settings, "sym") == true,
          .is_reordered = field(settings, "desc_act") == true && field(settings, "group_size") != -1,
          .zero_points_lack_one = format != "gptq_v2"};
}

Schemes gptq_schemes(const json& settings) {
  Schemes schemes = {gptq_scheme(settings)};
  for (const json& overrides : field(settings, "dynamic")) {
    if (!overrides.is_object()) continue;
    json changed = settings;
    changed.update(overrides);
    schemes.push_back(gptq_scheme(changed));
  }
  return schemes;
}

Schemes awq_schemes(const json& settings) {
  choice(settings, either(settings, "version", "format"), {"gemm", "GEMM", nullptr});
  choice(settings, either(settings, "bits", "w_bit"), {4});
  choice(settings, "zero_point", {true, nullptr});
  return {{.packing = Packing::awq_words,
           .type = DataType::u4,
           .block = group_in(settings, either(settings, "group_size", "q_group_size")),
           .codes = "qweight",
           .scales = {"scales"},
           .zero_points = "qzeros",
           .is_symmetric = false}};
}

Schemes modelopt_schemes(const json& outer) {
  const json& settings = outer.contains("quantization") ? outer["quantization"] : outer;
  const std::string algorithm = choice(settings, "quant_algo", {"NVFP4", "W4A16_NVFP4", "FP8", nullptr});
  if (algorithm.empty()) return {};  // Only the attention's cache is quantized.
  if (algorithm == "FP8") return {WeightScheme{}};
  return {{.packing = Packing::fp4_bytes,
           .type = DataType::e2m1,
           .block = field(settings, "group_size").is_null() ? Block{1, 16} : group_in(settings, "group_size"),
           .tensor_scale = "weight_scale_2"}};
}

Schemes schemes_in(const json& settings) {
  const std::string method =
      choice(settings, "quant_method", {"fp8", "compressed-tensors", "gptq", "awq", "mxfp4", "modelopt"});
  if (method == "fp8") return fp8_schemes(settings);
  if (method == "compressed-tensors") return compressed_tensors_schemes(settings);
  if (method == "gptq") return gptq_schemes(settings);
  if (method == "awq") return awq_schemes(settings);
  if (method == "mxfp4") return {gpt_oss_scheme("", '_'), gpt_oss_scheme("", '.')};
  return modelopt_schemes(settings);
}

}  // namespace

ModelConfig parse_config(std::string_view text) {
  const json config = parse_object(text);
  for (const json* settings : {&field(config, "quantization_config"), &field(config, "compression_config"),
                               &field(field(config, "text_config"), "quantization_config")})
    if (!settings->empty()) return {format(config), schemes_in(*settings)};
  return {format(config)};
}

std::vector<WeightScheme> parse_settings(std::string_view text, const SettingsFile& file) {
  json settings = parse_object(text);
  settings.emplace("quant_method", file.method);
  return schemes_in(settings);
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
