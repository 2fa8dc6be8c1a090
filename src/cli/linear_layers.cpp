#include "cli/linear_layers.h"

#include <fnmatch.h>

#include <algorithm>

#include "files/elements.h"
#include "profiler/text.h"
#include "runtime/fail.h"

namespace stiletto::cli {
namespace {

struct Exception {
  std::string_view patterns, reason;
};

// clang-format off
constexpr Exception exceptions[] = {
    {"*emb*,wte,wpe,*_bias,*table*,*codebook*", "an embedding"},
    {"*norm*,ln,ln_*", "a norm"},
    {"*_head,*_heads,head,heads,classifier", "a head"},
    {"*router*,gate,*expert_gate", "a router"},
    {"lora_*", "an adapter"},
};
// clang-format on

constexpr std::string_view transposed_reason = "a Conv1D, which is stored as [in, out]";

bool matches(const std::string& name, std::string_view patterns) {
  const std::string dotted = "." + name + ".";
  return std::ranges::any_of(profiler::split(patterns, ','), [&](std::string_view pattern) {
    return fnmatch(fmt::format("*.{}.*", pattern).c_str(), dotted.c_str(), 0) == 0;
  });
}

std::string module_of(const std::string& name) { return name.substr(0, name.rfind('.')); }

bool is_in_numbered_block(const std::string& name) { return matches(name, "[0-9]*"); }

// GPT-2's layers have the same names as the linear ones of its descendants. Those that widen show the way round.
bool has_transposed_layers(const files::ModelFiles& model) {
  return std::ranges::any_of(model.weights, [&](const auto& entry) {
    const std::vector<std::int64_t>& shape = model.shard_of(entry.first).stored(entry.first).shape;
    return shape.size() == 2 && shape[0] < shape[1] && matches(entry.first, "c_attn.weight,c_fc.weight");
  });
}

// Empty for a linear layer.
std::string_view reason_to_keep(const files::Archive& shard, const std::string& name, bool has_transposed) {
  using enum DataType;
  for (const auto& [patterns, reason] : exceptions)
    if (matches(module_of(name), patterns)) return reason;
  const std::vector<std::int64_t>& shape = shard.stored(name).shape;
  if (!name.ends_with(".weight") || shape.size() != 2 || shape[0] == 0 || shape[1] == 0) return "not a linear layer";
  if (has_transposed && matches(name, "c_attn,q_attn,c_fc,c_fc2,c_proj")) return transposed_reason;
  if (!is_in_numbered_block(name)) return "outside the numbered blocks";
  const std::optional<DataType> type = shard.type_of(name);
  return type == bf16 || type == f16 || type == f32 ? "" : "not in BF16, F16 or F32";
}

}  // namespace

LayerChoice choose_layers(const files::ModelFiles& model, const Words& skipped_patterns) {
  for (const std::string_view pattern : skipped_patterns)
    if (std::ranges::none_of(model.weights, [&](const auto& entry) { return matches(entry.first, pattern); }))
      fail(Status::invalid_argument,
           "--skip: no tensor matches {}; give whole parts of a name such as {}, with * for any letters",
           files::in_quotes(pattern), files::in_quotes(model.weights.empty() ? "" : model.weights.rbegin()->first));

  const bool has_transposed = has_transposed_layers(model);
  LayerChoice choice;
  for (const auto& [name, shard] : model.weights) {
    if (model.shards.at(shard).stored(name).shape.size() < 2) continue;
    const bool is_skipped = std::ranges::any_of(skipped_patterns, [&](auto pattern) { return matches(name, pattern); });
    const std::string_view reason =
        is_skipped ? "by --skip" : reason_to_keep(model.shards.at(shard), name, has_transposed);
    if (reason.empty()) {
      choice.converted.insert(name);
    } else {
      choice.kept[name] = reason;
    }
  }
  if (choice.converted.empty())
    fail(Status::not_supported, "{}: no linear layer is left to convert; {}", model.folder.string(),
         has_transposed ? "its layers are Conv1D, whose [in, out] weights a block-FP8 checkpoint cannot describe"
                        : "'stiletto quantize FILE:NAME --to=e4m3' takes any matrix");
  return choice;
}

std::vector<std::string> unconverted_modules(const files::ModelFiles& model, const LayerChoice& choice) {
  // A head that is tied to the embeddings has no weight in the files, only its usual name or a bias.
  std::set<std::string> modules = {"lm_head"};
  for (const auto& [name, shard] : model.weights) {
    const std::string module = module_of(name);
    const bool is_tied_head =
        name.ends_with(".bias") && !is_in_numbered_block(name) && !model.weights.contains(module + ".weight");
    if (!is_tied_head && !choice.kept.contains(name)) continue;
    // An entry also stands for the modules within it, and for those whose names end in it, unless it is anchored.
    const auto next = choice.converted.lower_bound(module + ".");
    const bool has_converted_parts = next != choice.converted.end() && next->starts_with(module + ".");
    const bool ends_others =
        !is_in_numbered_block(name) &&
        std::ranges::any_of(choice.converted, [&](const auto& other) { return other.ends_with(module + ".weight"); });
    if (!has_converted_parts) modules.insert(ends_others ? "^" + module : module);
  }
  return {modules.begin(), modules.end()};
}

}  // namespace stiletto::cli
