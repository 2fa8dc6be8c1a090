// Integer weights as GPTQ, AWQ and compressed-tensors store them, packed code by code from the formats' definitions.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "files/archive.h"
#include "numeric/formats.cuh"
#include "stiletto/checkpoint.h"
#include "support/models.h"

namespace stiletto {

struct IntegerWeight {
  std::string format = "gptq";  // Or "gptq_v2", "awq", "pack-quantized".
  int bits = 4, group = 16;
  bool is_symmetric = false, is_reordered = false;
  int rows = 32, columns = 80, seed = 1;

  std::string config() const {
    const std::string settings =
        format == "pack-quantized"
            ? fmt::format(R"("quant_method": "compressed-tensors", "format": "pack-quantized", "config_groups": {{"a":
                  {{"weights": {{"type": "int", "num_bits": {}, "group_size": {}, "symmetric": {}, "actorder": {},
                  "strategy": "{}"}}}}}})",
                          bits, group, is_symmetric, is_reordered ? "\"group\"" : "null",
                          group < 0 ? "channel" : "group")
            : fmt::format(R"("quant_method": "{}", "checkpoint_format": "{}", "bits": {}, "group_size": {}, "sym": {},
                  "desc_act": {})",
                          format == "awq" ? "awq" : "gptq", format, bits, group, is_symmetric, is_reordered);
    return R"({"quantization_config": {)" + settings + "}}";
  }

  std::vector<double> values(const Shard& shard = {}) const {
    std::vector<double> values;
    for (auto n = static_cast<int>(shard.rows.begin); n < shard.rows.end.value_or(rows); ++n)
      for (auto k = static_cast<int>(shard.columns.begin); k < shard.columns.end.value_or(columns); ++k)
        values.push_back((code(n, k) - zero_point(n, group_of(k))) * scale(n, group_of(k)));
    return values;
  }

  std::map<std::string, Tensor> tensors() const {
    const int groups = group < 0 ? 1 : (columns + group - 1) / group;
    const bool is_compressed = format == "pack-quantized", is_awq = format == "awq";
    const auto turned = [](const Tensor& tensor, bool turns) {
      const TensorView view = turns ? tensor.view().transposed() : tensor.view();
      return tensor_of(view.type, view.shape, read_values(view));
    };
    const Tensor codes = is_awq
                             ? words(columns, rows, [&](int k, int n) { return code(n, k); })
                             : turned(words(rows, columns, [&](int n, int k) { return code(n, k); }), !is_compressed);
    const Tensor zero_points =
        turned(words(groups, rows, [&](int g, int n) { return zero_point(n, g) - (format == "gptq"); }), is_compressed);
    std::vector<double> scales, g_idx;
    for (int index = 0; index < rows * groups; ++index) scales.push_back(scale(index / groups, index % groups));
    for (int k = 0; k < columns; ++k) g_idx.push_back(group_of(k));

    std::map<std::string, Tensor> tensors = {
        {is_compressed ? "weight_packed" : "qweight", codes},
        {is_compressed ? "weight_scale" : "scales",
         turned(tensor_of(DataType::f16, {rows, groups}, scales), !is_compressed)}};
    if (!is_compressed || !is_symmetric) tensors[is_compressed ? "weight_zero_point" : "qzeros"] = zero_points;
    if (is_compressed ? is_reordered : !is_awq)
      tensors[is_compressed ? "weight_g_idx" : "g_idx"] = tensor_of(DataType::s32, {columns}, g_idx);
    if (is_compressed) tensors["weight_shape"] = tensor_of(DataType::s64, {2}, {1.0 * rows, 1.0 * columns});
    return tensors;
  }

  void add_to(const ModelFolder& model, const std::string& prefix, const std::string& left_out = "") const {
    const std::filesystem::path path = model.path() / "model.safetensors";
    files::Archive archive = std::filesystem::exists(path) ? files::open_archive(path) : files::Archive();
    for (const auto& [name, tensor] : tensors())
      if (name != left_out) archive.write(prefix + name, tensor);
    model.write(path.filename(), std::move(archive).format());
  }

  int draw(int kind, int n, int k, int limit) const {
    const u64 mixed = static_cast<u64>(((seed * 3 + kind) * 1000 + n) * 1000 + k) * 0x9E3779B97F4A7C15;
    return static_cast<int>((mixed ^ mixed >> 29) * 0xBF58476D1CE4E5B9 >> 40) % limit;
  }
  int code(int n, int k) const { return draw(0, n, k, 1 << bits); }
  int zero_point(int n, int g) const { return is_symmetric ? 1 << (bits - 1) : draw(1, n, g, 1 << bits); }
  double scale(int n, int g) const { return (1 + draw(2, n, g, 1000)) / 64.0; }
  int group_of(int k) const { return group < 0 ? 0 : (is_reordered ? (k * 13 + seed) % columns : k) / group; }

  // Packs along each line. The codes are added up, so one of -1 borrows from the next, as in GPTQ's first format.
  template <class Code>
  Tensor words(int lines, int length, const Code& code_at) const {
    constexpr int awq_nibbles[] = {0, 4, 1, 5, 2, 6, 3, 7};
    const int per_word = 32 / bits, count = (length + per_word - 1) / per_word;
    std::vector<std::uint32_t> words(static_cast<std::size_t>(lines) * count);
    for (int line = 0; line < lines; ++line)
      for (int index = 0; index < length; ++index)
        words[line * count + index / per_word] +=
            static_cast<std::uint32_t>(code_at(line, index))
            << bits * (format == "awq" ? awq_nibbles[index % 8] : index % per_word);
    return tensor_of(DataType::s32, {lines, count},
                     read_values(packed_view(words.data(), DataType::s32, {lines, count})));
  }
};

}  // namespace stiletto
