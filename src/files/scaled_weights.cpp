#include "files/scaled_weights.h"

#include <algorithm>

#include "files/elements.h"
#include "files/location.h"
#include "files/sizes.h"
#include "quantize/job.h"
#include "runtime/fail.h"
#include "tensor/views.h"

namespace stiletto::files {
namespace {

constexpr std::string_view weight_word = "weight";

const StoredTensor& stored(const ModelFiles& model, const std::string& name) {
  return model.shard_of(name).stored(name);
}

bool is_fp8_weight(const ModelFiles& model, const std::string& name) {
  const std::optional<DataType> type = model.shard_of(name).type_of(name);
  return (type == DataType::e4m3 || type == DataType::e5m2) && stored(model, name).shape.size() >= 2 &&
         !name.ends_with("_zero_point") && !model.shard_of(name).is_quantized(name);
}

std::optional<std::string> find_scales(const ModelFiles& model, const std::string& weight,
                                       const std::vector<std::string>& scale_names) {
  for (const std::string& scale_name : scale_names)
    if (std::string name = name_of_scales(weight, scale_name); model.weights.contains(name)) return name;
  return std::nullopt;
}

// The scales of whole rows or tensors may lack their last axes, which have a length of 1.
bool fits(const Extents& scales, const Extents& weight, Block block) {
  std::vector<std::int64_t> shape(scales.begin(), scales.end());
  if (block.columns == Block::whole && scales.rank() < weight.rank()) shape.resize(weight.rank(), 1);
  return Extents(shape) == quantization::shape_of_scales(weight, block);
}

Block block_of(const ModelFiles& model, const std::string& weight, const std::string& scales) {
  const auto shape_of = [&](const std::string& name) {
    return about(in_quotes(name), [&] { return Extents(stored(model, name).shape); });
  };
  const Extents shape = shape_of(weight), scales_shape = shape_of(scales);
  const auto clipped = [&](Block block) {
    return Block{std::min(block.rows, shape[-2]), std::min(block.columns, shape[-1])};
  };
  std::optional<Block> found;
  std::string needs;
  for (const Block block : model.config.scaling->blocks) {
    needs += fmt::format("{}{} for blocks of {}", needs.empty() ? "" : " or ",
                         to_string(quantization::shape_of_scales(shape, block)), format_block(block));
    if (!fits(scales_shape, shape, block)) continue;
    if (found && clipped(*found) != clipped(block))
      fail(Status::not_supported, "{} fits blocks of both {} and {}; leave one of those out of {}", in_quotes(scales),
           format_block(*found), format_block(block), config_file);
    found = found.value_or(block);
  }
  if (!found)
    fail(Status::invalid_argument, "{} has the shape {}, but {} of shape {} needs {}; check {} against the files",
         in_quotes(scales), to_string(scales_shape), in_quotes(weight), to_string(shape), needs, config_file);
  return *found;
}

void check_type_of_scales(const ModelFiles& model, const std::string& scales) {
  using enum DataType;
  const std::optional<DataType> type = model.shard_of(scales).type_of(scales);
  if (type == f32 || type == bf16 || type == f16 || type == ue8m0) return;
  if (type == u8 && model.config.scaling->has_exponent_scales) return;
  fail(Status::not_supported, "{} has the dtype {}, but scales must be F32, BF16, F16 or F8_E8M0", in_quotes(scales),
       in_quotes(stored(model, scales).dtype));
}

// Codes that were handed out as plain numbers would give wrong results, and no error.
void check_no_scales(const ModelFiles& model) {
  for (const auto& [name, shard] : model.weights) {
    if (!is_fp8_weight(model, name)) continue;
    if (const auto scales = find_scales(model, name, {"weight_scale_inv", "weight_scale", "scale"}))
      fail(Status::invalid_argument,
           "{} has the scales {}, but no quantization_config says how they apply; put the model's {} beside it",
           in_quotes(name), in_quotes(*scales), config_file);
  }
}

// For a tensor that is neither an FP8 weight nor the scales of one.
void check_unscaled(const ModelFiles& model, const std::string& name) {
  const std::vector<std::string>& scale_names = model.config.scaling->scale_names;
  const bool is_matrix = name.ends_with(weight_word) && stored(model, name).shape.size() >= 2;
  if (const auto scales = is_matrix ? find_scales(model, name, scale_names) : std::nullopt)
    fail(Status::not_supported, "{} has the scales {}, but its dtype is {}; only FP8 weights can be read with scales",
         in_quotes(name), in_quotes(*scales), in_quotes(stored(model, name).dtype));
  for (const std::string& scale_name : scale_names) {
    if (!scale_name.starts_with(weight_word) || !name.ends_with(scale_name)) continue;
    const std::string weight = name.substr(0, name.size() - scale_name.size() + weight_word.size());
    if (!model.weights.contains(weight))
      fail(Status::invalid_argument, "the tensor {} is missing, though its scales {} are there; give the whole model",
           in_quotes(weight), in_quotes(name));
    if (stored(model, weight).shape.size() < 2)
      fail(Status::invalid_argument, "{} has scales, but its shape is {}; it must be [out, in]", in_quotes(weight),
           to_string(Extents(stored(model, weight).shape)));
  }
}

}  // namespace

std::string name_of_scales(const std::string& weight, std::string_view scale_name) {
  if (weight.ends_with(weight_word)) return weight.substr(0, weight.size() - weight_word.size()).append(scale_name);
  // The stacked weights of experts, such as "down_proj", have "down_proj_scale".
  return weight + std::string(scale_name.substr(scale_name.starts_with(weight_word) ? weight_word.size() : 0));
}

std::map<std::string, ScaledWeight> find_scaled_weights(const ModelFiles& model) {
  std::map<std::string, ScaledWeight> found;
  if (!model.config.scaling) {
    check_no_scales(model);
    return found;
  }
  const std::vector<std::string>& scale_names = model.config.scaling->scale_names;
  for (const auto& [name, shard] : model.weights) {
    if (!is_fp8_weight(model, name)) {
      check_unscaled(model, name);
      continue;
    }
    const std::optional<std::string> scales = find_scales(model, name, scale_names);
    if (!scales)
      fail(Status::invalid_argument, "the tensor {} is missing, which holds the scales of {}; give the whole model",
           in_quotes(name_of_scales(name, scale_names.front())), in_quotes(name));
    check_type_of_scales(model, *scales);
    found[name] = {*scales, block_of(model, name, *scales)};
  }
  return found;
}

}  // namespace stiletto::files
