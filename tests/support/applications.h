// Epilogues without a product that between them take every way through the standalone kernels.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "stiletto/problem.h"

namespace stiletto {

struct Application {
  std::string name, text;
  std::int64_t columns;
  int launches;  // On a GPU, for a few hundred rows.
  std::vector<EpilogueInput> inputs = {{"x", DataType::bf16, InputShape::full}};

  GemmProblem problem(std::int64_t rows, std::int64_t batch_count = 1) const {
    return {
        .m = rows, .n = columns, .batch_count = batch_count, .epilogue = text, .inputs = inputs, .has_product = false};
  }
};

inline Application norm_and_quantize(std::int64_t columns = 7168) {
  return {"norm_and_quantize",
          "h = x + residual; y = h * rsqrt(mean(h * h, axis=-1) + 1e-6) * weight\n"
          "return bf16(h), quantize(y, e4m3, block=(1, 128))",
          columns,
          1,
          {{"x", DataType::bf16, InputShape::full},
           {"residual", DataType::bf16, InputShape::full},
           {"weight", DataType::bf16, InputShape::per_column}}};
}

// The experts' rows of each token, found by index and summed with their weights.
inline Application combine_by_lookups(int experts, std::int64_t columns, std::int64_t table_rows) {
  Application combine{
      "combine", "", columns, 1, {{"y", DataType::bf16, InputShape::table, Layout::row_major, table_rows}}};
  for (int expert = 0; expert < experts; ++expert) {
    const std::string index = "i" + std::to_string(expert), weight = "w" + std::to_string(expert);
    combine.text.append(expert == 0 ? "bf16(" : " + ").append(weight).append(" * y[").append(index).append("]");
    combine.inputs.push_back({index, DataType::s32, InputShape::per_row});
    combine.inputs.push_back({weight, DataType::f32, InputShape::per_row});
  }
  combine.text += ")";
  return combine;
}

// The same, where a token's rows are one entry of the batch.
inline Application combine_down_columns(std::int64_t columns) {
  return {"combine",
          "bf16(sum(x * w, axis=-2))",
          columns,
          1,
          {{"x", DataType::bf16, InputShape::full}, {"w", DataType::f32, InputShape::per_row}}};
}

// A product whose epilogue has no use for it, and so is all the standalone engine's.
inline GemmProblem beside_a_product(const Application& application, std::int64_t rows, std::int64_t batch_count) {
  GemmProblem problem = application.problem(rows, batch_count);
  problem.has_product = true;
  return problem;
}

inline std::vector<Application> applications() {
  using enum DataType;
  const EpilogueInput x{"x", bf16, InputShape::full}, singles{"x", f32, InputShape::full};
  const std::vector<EpilogueInput> rotary = {x,
                                             {"position", s32, InputShape::per_row},
                                             {"cos", f32, InputShape::table, Layout::row_major, 5, 64},
                                             {"sin", f32, InputShape::table, Layout::row_major, 5, 64}};
  const std::string turn = "c = tile(cos[position], a); s = tile(sin[position], a)\n";
  const std::string softmax = "e = exp(x - max(x, axis=-1)); bf16(e / sum(e, axis=-1))";
  std::string butterflies = "y = x\n";
  for (int block = 2; block <= 1024; block *= 2)
    butterflies += "a, b = halves(y, block=" + std::to_string(block) +
                   "); y = join_halves(a + b, a - b, block=" + std::to_string(block) + ")\n";
  return {
      norm_and_quantize(),
      {"softmax", softmax, 1001, 1},
      {"softmax_of_long_rows", softmax, 20000, 1},
      {"layer_norm", "d = x - mean(x, axis=-1); bf16(d * rsqrt(mean(d * d, axis=-1) + 1e-5))", 9000, 1},
      {"quantize_rows", "quantize(x, s8, block=(1, 300))", 300, 1},
      {"quantize_to_four_bits", "quantize(x, e2m1, block=(1, 32), scale_type=ue8m0)", 1100, 1},
      {"quantize_squares", "quantize(x, e4m3, block=(128, 128))", 300, 2},
      {"quantize_down", "quantize(x, e4m3, block=(32, 1))", 70, 2},
      {"swiglu", "gate, up = halves(x); quantize(silu(gate) * up, e4m3, block=(1, 128))", 2816, 1, {singles}},
      {"gate_of_pairs", "gate, up = pairs(x); bf16(relu(gate) * up)", 202, 1},
      {"cuts", "q, k, v = split(x, 256, 67, 61); return bf16(q), f16(k), concatenate(v, q)", 384, 1},
      {"rotary", "a, b = pairs(x)\n" + turn + "bf16(join_pairs(a * c - b * s, a * s + b * c))", 384, 1, rotary},
      {"head_norm_and_rotary",
       "a, b = halves(x * rsqrt(mean(x * x, axis=-1, block=128) + 1e-6), block=128)\n" + turn +
           "bf16(join_halves(a * c - b * s, a * s + b * c, block=128))",
       1152, 1, rotary},
      {"heads_of_96", "s = sum(x * x, axis=-1, block=96); return bf16(x * rsqrt(s + 1)), s", 500, 1},
      {"blocks_of_1001", "x - max(x, axis=-1, block=1001)", 2500, 1},
      {"small_blocks", "return x - min(x, axis=-1, block=4), sum(x, axis=-1, block=3)", 50, 1},
      {"two_kinds_of_blocks", "y = x - max(x, axis=-1); y - min(y, axis=-1, block=24)", 100, 2},
      {"blocks_across_a_cut", "(x - max(x, axis=-1, block=64))[:, 5:150]", 200, 2},
      {"masks", "return mask(x > 0), e3m2(x), s2(x)", 77, 1},
      {"dropout", "dropout(x, 0.25, 7) + row() - column()", 130, 1},
      {"row_totals", "rsqrt(sum(x * x, axis=-1) + 1)", 28, 1, {singles}},
      {"column_totals", "mean(x, axis=-2)", 100, 1, {singles}},
      {"bias_gradient", "g = x * relu_grad(x); return bf16(g), sum(g, axis=-2)", 520, 2},
      {"norm_gradient", "y = x * rsqrt(mean(x * x, axis=-1) + 1); return bf16(y), sum(y, axis=-2)", 1040, 2},
      {"fp8_with_amax", "return e4m3(x * 2), amax(x)", 600, 2},
      {"centered_columns", "x - mean(x, axis=-2)", 40, 3},
      {"butterflies", butterflies + "y", 1024, 2},
  };
}

}  // namespace stiletto
