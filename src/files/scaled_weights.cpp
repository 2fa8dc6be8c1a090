#include "files/scaled_weights.h"

#include <algorithm>
#include <optional>
#include <set>
#include <vector>

#include "files/elements.h"
#include "files/sizes.h"
#include "quantize/job.h"
#include "runtime/fail.h"
#include "tensor/views.h"

namespace stiletto::files {
namespace {

using enum DataType;
using std::int64_t;

// The name of another tensor of the same weight. The stacked weights of experts have names of their own, so that
// "down_proj" has "down_proj_scale" where "weight" has "weight_scale".
std::string renamed(const std::string& name, std::string_view ending, std::string_view new_ending) {
  if (name.ends_with(ending)) return name.substr(0, name.size() - ending.size()).append(new_ending);
  return name + std::string(new_ending.substr(new_ending.starts_with(ending) ? ending.size() : 0));
}

DataType container_of(const WeightScheme& scheme) {
  if (scheme.packing == Packing::none) return scheme.type;
  return scheme.type == e2m1 ? u8 : s32;
}

bool holds_codes(const ModelFiles& model, const WeightScheme& scheme, const std::string& name) {
  const std::optional<DataType> type = model.type_of(name);
  if ((type == e5m2 ? e4m3 : type) != container_of(scheme) || model.shard_of(name).is_quantized(name)) return false;
  if (scheme.codes != scheme.ending) return name.ends_with(scheme.codes);
  if (model.stored(name).shape.size() < 2) return false;
  // No plain tensor is FP8, but zero points and NVFP4's scales may be.
  return name.ends_with(scheme.codes) ||
         (scheme.type == e4m3 && !name.ends_with("_zero_point") && !name.ends_with("_scale"));
}

int64_t words_of(const WeightScheme& scheme, int64_t codes) { return divide_up(codes, 32 / bits_of(scheme.type)); }

// Reads one weight as one scheme has it, or throws.
class WeightMatcher {
 public:
  WeightMatcher(const ModelFiles& model, const WeightScheme& scheme, const std::string& codes)
      : model_(model), scheme_(scheme), weight_{.scheme = scheme, .shape = {}, .codes = codes} {}

  ScaledWeight match() {
    weight_.scales = find(scheme_.scales, "scales", true);
    weight_.zero_points = find({scheme_.zero_points}, "zero points", !scheme_.is_symmetric);
    weight_.groups = find({scheme_.groups}, "groups", scheme_.is_reordered);
    weight_.tensor_scale = find({scheme_.tensor_scale}, "tensor scale", true);
    weight_.stored_shape = find({scheme_.shape}, "shape", true);
    weight_.shape = shape_of_weight();
    check_scales();
    if (!weight_.zero_points.empty()) check_zero_points();
    if (!weight_.groups.empty()) {
      check_type(weight_.groups, {s32, s64}, "I32");
      check_shape(weight_.groups, {weight_.shape[-1]});
    }
    if (!weight_.tensor_scale.empty()) check_tensor_scale();
    return weight_;
  }

 private:
  std::string find(const std::vector<std::string>& endings, std::string_view what, bool is_needed) const {
    if (endings.front().empty()) return {};
    for (const std::string& ending : endings)
      if (std::string name = renamed(weight_.codes, scheme_.codes, ending); model_.weights.contains(name)) return name;
    if (!is_needed) return {};
    fail(Status::invalid_argument, "the tensor {} is missing, which holds the {} of {}; give the whole model",
         in_quotes(renamed(weight_.codes, scheme_.codes, endings.front())), what, in_quotes(weight_.codes));
  }

  Extents shape_of_weight() const {
    Extents shape = model_.shape_of(weight_.codes);
    const bool has_blocks = scheme_.packing == Packing::fp4_blocks;
    if (shape.rank() < 2 + has_blocks || (has_blocks && shape[-1] != 16) || element_count(shape) == 0 ||
        (scheme_.is_transposed() && shape.rank() > 2))
      fail(Status::invalid_argument, "{} has the shape {}, but must hold {}; fetch the model again",
           in_quotes(weight_.codes), to_string(shape), has_blocks ? "[..., out, blocks, 16] bytes" : "a matrix");
    const int per_element = bits_of(container_of(scheme_)) / bits_of(scheme_.type);
    switch (scheme_.packing) {
      case Packing::words: return stored_shape(shape);
      case Packing::awq_words: return {shape[1] * per_element, shape[0]};
      case Packing::gptq_words: return {shape[1], gptq_depth(shape[0], per_element)};
      case Packing::fp4_blocks:
        shape = Extents(std::span(shape.begin(), shape.end() - 1));
        shape[-1] *= 16;
        [[fallthrough]];
      default: shape[-1] *= per_element; return shape;
    }
  }

  // Only the groups tell whether the last word is full.
  int64_t gptq_depth(int64_t words, int per_word) const {
    const int64_t listed = weight_.groups.empty() ? 0 : element_count(model_.shape_of(weight_.groups));
    return words_of(scheme_, listed) == words ? listed : words * per_word;
  }

  Extents stored_shape(const Extents& words) const {
    check_type(weight_.stored_shape, {s64, s32}, "I64");
    check_shape(weight_.stored_shape, {words.rank()}, weight_.codes, words);
    const std::vector<double> sizes = read_values(model_.map(weight_.stored_shape).data);
    Extents shape = words;
    for (int axis = 0; axis < shape.rank(); ++axis)
      shape[axis] = static_cast<int64_t>(std::clamp(sizes[axis], -0x1p53, 0x1p53));
    Extents wanted = shape;
    wanted[-1] = words_of(scheme_, shape[-1]);
    if (wanted != words)
      fail(Status::invalid_argument, "{} has the shape {}, but {} says {}, which in {} bits needs {}; check {}",
           in_quotes(weight_.codes), to_string(words), in_quotes(weight_.stored_shape), to_string(shape),
           bits_of(scheme_.type), to_string(wanted), config_file);
    return shape;
  }

  Extents blocks() const { return quantization::shape_of_scales(weight_.shape, scheme_.block); }

  void check_scales() const {
    if (scheme_.has_exponent_scales) {
      check_type(weight_.scales, {f32, bf16, f16, ue8m0, u8}, "U8, F8_E8M0, F32, BF16 or F16");
    } else if (!scheme_.tensor_scale.empty()) {
      check_type(weight_.scales, {f32, bf16, f16, e4m3}, "F8_E4M3, F32, BF16 or F16");
    } else {
      check_type(weight_.scales, {f32, bf16, f16, ue8m0}, "F32, BF16, F16 or F8_E8M0");
    }
    check_shape(weight_.scales, scheme_.is_transposed() ? Extents{blocks()[1], blocks()[0]} : blocks());
  }

  void check_zero_points() const {
    Extents shape = blocks();
    if (scheme_.is_transposed()) {
      check_type(weight_.zero_points, {s32}, "I32");
      shape = {shape[1], words_of(scheme_, shape[0])};
    } else if (scheme_.packing == Packing::words) {
      check_type(weight_.zero_points, {s32, s8}, "I32 or I8");
      if (model_.type_of(weight_.zero_points) == s32) shape[-2] = words_of(scheme_, shape[-2]);
    } else if (!scheme_.is_symmetric) {
      check_type(weight_.zero_points, {s8}, "I8");
    }
    check_shape(weight_.zero_points, shape);
  }

  void check_tensor_scale() const {
    check_type(weight_.tensor_scale, {f32, bf16, f16}, "F32, BF16 or F16");
    if (element_count(model_.shape_of(weight_.tensor_scale)) != 1)
      check_shape(weight_.tensor_scale, quantization::shape_of_scales(weight_.shape, Block::per_tensor()));
  }

  void check_type(const std::string& part, std::initializer_list<DataType> types, std::string_view wanted) const {
    if (std::ranges::find(types, model_.type_of(part)) == types.end())
      fail(Status::not_supported, "{} has the dtype {}, but must be {}; check {} against the files", in_quotes(part),
           in_quotes(model_.stored(part).dtype), wanted, config_file);
  }

  void check_shape(const std::string& part, const Extents& wanted) const {
    check_shape(part, wanted, renamed(weight_.codes, scheme_.codes, scheme_.ending), weight_.shape);
  }

  // What whole rows or tensors share may lack its last axes, which have a length of 1.
  void check_shape(const std::string& part, const Extents& wanted, const std::string& whole,
                   const Extents& shape) const {
    const Extents found = model_.shape_of(part);
    std::vector<int64_t> padded(found.begin(), found.end());
    if (found.rank() < wanted.rank()) padded.resize(wanted.rank(), 1);
    if (Extents(padded) != wanted)
      fail(Status::invalid_argument,
           "{} has the shape {}, but {} of shape {} needs {} for {} bits in blocks of {}; check {} against the files",
           in_quotes(part), to_string(found), in_quotes(whole), to_string(shape), to_string(wanted),
           bits_of(scheme_.type), format_block(scheme_.block), config_file);
  }

  const ModelFiles& model_;
  const WeightScheme& scheme_;
  ScaledWeight weight_;
};

// Of two readings that fit the same tensors. Stored zero points are right to use, whatever another scheme says.
ScaledWeight settle(const ScaledWeight& first, const ScaledWeight& second) {
  const auto clipped = [&](Block block) {
    return Block{std::min(block.rows, first.shape[-2]), std::min(block.columns, first.shape[-1])};
  };
  const WeightScheme &one = first.scheme, &other = second.scheme;
  if (clipped(one.block) != clipped(other.block) || one.type != other.type)
    fail(Status::not_supported, "{} fits both {} in blocks of {} and {} in blocks of {}; leave one of those out of {}",
         in_quotes(first.scales), name_of(one.type), format_block(one.block), name_of(other.type),
         format_block(other.block), config_file);
  return one.is_symmetric && !other.is_symmetric ? second : first;
}

// Nothing if no scheme has codes of this name and dtype.
std::optional<ScaledWeight> weight_with_codes(const ModelFiles& model, const std::vector<WeightScheme>& schemes,
                                              const std::string& name) {
  std::optional<ScaledWeight> found;
  std::optional<Error> first_error;
  for (const WeightScheme& scheme : schemes) {
    if (!holds_codes(model, scheme, name)) continue;
    std::optional<ScaledWeight> weight;
    try {
      weight = WeightMatcher(model, scheme, name).match();
    } catch (const Error& error) {
      if (!first_error) first_error = error;
    }
    if (weight) found = found ? settle(*found, *weight) : *weight;
  }
  if (!found && first_error) throw Error(*first_error);
  return found;
}

// For a tensor that no weight took.
void check_is_no_part(const ModelFiles& model, const WeightScheme& scheme, const std::string& name) {
  const auto reject_dtype = [&](const std::string& codes) {
    if (model.stored(codes).shape.size() < 2)
      fail(Status::invalid_argument, "{} has scales, but its shape is {}; it must be [out, in]", in_quotes(codes),
           to_string(model.shape_of(codes)));
    fail(Status::not_supported, "{} is a quantized weight of the dtype {}, but its config has {}; check {}",
         in_quotes(codes), in_quotes(model.stored(codes).dtype), name_of(container_of(scheme)), config_file);
  };
  if (scheme.codes != scheme.ending && name.ends_with(scheme.codes)) reject_dtype(name);
  std::vector<std::string> endings = scheme.scales;
  endings.insert(endings.end(), {scheme.zero_points, scheme.groups, scheme.tensor_scale, scheme.shape});
  for (const std::string& ending : endings) {
    if (ending.empty() || !name.ends_with(ending)) continue;
    const std::string codes = renamed(name, ending, scheme.codes);
    const bool exists = model.weights.contains(codes);
    if (ending == "scale" && (!exists || model.stored(codes).shape.size() < 2)) continue;  // Norms have that name too.
    if (exists) reject_dtype(codes);
    // In a model of several schemes, the weight may be one whose codes have another name.
    if (std::ranges::none_of(model.config.schemes, [&](const WeightScheme& other) {
          return model.weights.contains(renamed(codes, scheme.codes, other.codes));
        }))
      fail(Status::invalid_argument, "the tensor {} is missing, though {} is there; give the whole model",
           in_quotes(codes), in_quotes(name));
  }
}

// Codes that were handed out as plain numbers would give wrong results, and no error.
void check_is_unscaled(const ModelFiles& model, const std::string& name) {
  const std::optional<DataType> type = model.type_of(name);
  if (!type || (*type != s32 && bits_of(*type) > 8) || model.shard_of(name).is_quantized(name)) return;
  const std::string_view ending = name.ends_with("qweight")         ? "qweight"
                                  : name.ends_with("weight_packed") ? "weight_packed"
                                                                    : "weight";
  for (const char* scale_ending : {"weight_scale_inv", "weight_scale", "scale", "scales"})
    if (const std::string scales = renamed(name, ending, scale_ending);
        model.weights.contains(scales) && model.stored(name).shape.size() >= 2)
      fail(Status::invalid_argument,
           "{} has the scales {}, but no quantization_config says how they apply; put the model's {} beside it",
           in_quotes(name), in_quotes(scales), config_file);
}

}  // namespace

std::map<std::string, ScaledWeight> find_scaled_weights(const ModelFiles& model) {
  // The config of gpt-oss's original layout does not mention its quantization, but the names are unmistakable.
  const bool is_described = !model.config.schemes.empty();
  const std::vector<WeightScheme> schemes =
      is_described ? model.config.schemes : std::vector{gpt_oss_scheme("_weight", '.'), gpt_oss_scheme("_proj", '_')};

  std::map<std::string, ScaledWeight> found;
  std::set<std::string> taken;
  for (const auto& [codes, shard] : model.weights) {
    const std::optional<ScaledWeight> weight = weight_with_codes(model, schemes, codes);
    if (!weight) continue;
    const std::string name = renamed(codes, weight->scheme.codes, weight->scheme.ending);
    if ((name != codes && model.weights.contains(name)) || !found.emplace(name, *weight).second)
      fail(Status::invalid_argument, "{} holds the codes of {}, which the model has besides; remove one of them",
           in_quotes(codes), in_quotes(name));
    for (const std::string* part : weight->parts()) taken.insert(*part);
  }
  for (const auto& [name, shard] : model.weights) {
    if (taken.contains(name)) continue;
    if (!is_described) check_is_unscaled(model, name);
    for (const WeightScheme& scheme : schemes) check_is_no_part(model, scheme, name);
  }
  return found;
}

}  // namespace stiletto::files
