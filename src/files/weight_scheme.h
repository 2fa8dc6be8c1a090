// How a model's files store quantized weights, as its config tells.
#pragma once

#include <string>
#include <vector>

#include "stiletto/block.h"
#include "stiletto/data_type.h"

namespace stiletto::files {

// For a weight of N x K. Narrow codes fill their bytes and words from the lowest bit.
enum class Packing {
  none,        // [N, K] of FP8 or I8.
  fp4_bytes,   // [N, K / 2] of U8.
  fp4_blocks,  // [N, K / 32, 16] of U8: the same bytes in another shape.
  words,       // [N, K * bits / 32] of I32. Zero points are packed along N.
  gptq_words,  // [K * bits / 32, N] of I32. Scales and zero points are transposed too, and those packed along N.
  awq_words,   // [K, N / 8] of I32, whose nibbles hold the rows 0, 2, 4, 6, 1, 3, 5, 7. The rest is as for GPTQ.
};

struct WeightScheme {
  Packing packing = Packing::none;
  DataType type = DataType::e4m3;  // Of the stored codes. E4M3 stands for either FP8.
  Block block = {};

  // What the names of a weight's tensors end in, in place of its own `ending`. Empty for those that it has not.
  std::string ending = "weight", codes = "weight";
  std::vector<std::string> scales = {"weight_scale"};  // Any of these; the usual one first.
  std::string zero_points = {}, groups = {}, tensor_scale = {}, shape = {};

  bool is_symmetric = true;          // Zero points, if stored at all, are the middle code.
  bool is_reordered = false;         // The groups of the columns must be there.
  bool has_exponent_scales = false;  // Scales that are stored as bytes are UE8M0.
  bool zero_points_lack_one = false;
  bool tensor_scale_divides = false;

  bool is_transposed() const { return packing == Packing::gptq_words || packing == Packing::awq_words; }
};

// MXFP4 as gpt-oss has it, where `separator` comes between a weight's name and "blocks" or "scales".
inline WeightScheme gpt_oss_scheme(const std::string& ending, char separator) {
  return {.packing = Packing::fp4_blocks,
          .type = DataType::e2m1,
          .block = {1, 32},
          .ending = ending,
          .codes = ending + separator + "blocks",
          .scales = {ending + separator + "scales"},
          .has_exponent_scales = true};
}

}  // namespace stiletto::files
