#include "gemm/support_matrix.h"

#include <cstdint>
#include <utility>
#include <vector>

#include "gemm/case_parts.h"
#include "numeric/types.h"
#include "stiletto/conv.h"

namespace stiletto {
namespace {

using enum DataType;

Operand with_scales(DataType type, Block block, DataType scale_type = f32) {
  return {type, Layout::row_major, BlockScales{block, Layout::row_major, scale_type}};
}

Operand nvfp4_in(Block block) {
  Operand operand = with_scales(e2m1, block, ue4m3);
  operand.has_tensor_scale = true;
  return operand;
}

void divide_into_groups(RandomCase& cell, Grouping kind) {
  cell.gemm.problem.groups = Groups{kind};
  cell.gemm.problem.batch_count = 3;
  cell.gemm.groups = kind == Grouping::depth_ends ? std::vector<double>{100, 100, 256} : std::vector<double>{9, 9, 70};
}

void convolve(RandomCase& cell, ConvKind kind, std::int64_t groups = 1) {
  GemmProblem& problem = cell.gemm.problem;
  const ConvWindow window = {.padding = {0, 1}, .groups = groups};
  GemmProblem convolution = conv_problem({kind, {2, 128, 4, 5}, {128, 128 / groups, 1, 3}, window}, problem.a.type,
                                         problem.b.type, problem.d.type);
  problem.a.layout = problem.b.layout = convolution.a.layout;
  convolution.a = problem.a;
  convolution.b = problem.b;
  convolution.math = problem.math;
  problem = convolution;
}

}  // namespace

std::span<const MatrixRow> matrix_rows() {
  Operand int4 = with_scales(u4, {128, 1}, bf16);
  int4.zero_point_type = u4;
  static const std::vector<MatrixRow> rows = {
      {"F16", {f16}, {f16}, f16},
      {"BF16", {bf16}, {bf16}, bf16},
      {"TF32", {tf32}, {tf32}, f32},
      {"F32, as three TF32 products", {f32}, {f32}, f32, Math::three_tf32},
      {"F32", {f32}, {f32}, f32},
      {"F64", {f64}, {f64}, f64},
      {"FP8, a scale per tensor", with_scales(e5m2, Block::per_tensor()), with_scales(e4m3, Block::per_tensor()), bf16},
      {"FP8, in blocks of 128", with_scales(e4m3, {1, 128}), with_scales(e4m3, {128, 128}), bf16},
      {"MXFP8 × MXFP6", with_scales(e4m3, {1, 32}, ue8m0), with_scales(e3m2, {32, 1}, ue8m0), bf16},
      {"NVFP4", nvfp4_in({1, 16}), nvfp4_in({16, 1}), bf16},
      {"S8", {s8}, {s8}, s32},
      {"S4", {s4}, {s4}, s32},
      {"Bits", {b1}, {b1}, s32},
      {"F16 × S8", {f16}, {s8}, f32},
      {"BF16 × U4, with zero points", {bf16}, int4, bf16},
      {"BF16 × MXFP4", {bf16}, with_scales(e2m1, {32, 1}, ue8m0), bf16},
      {"FP8 × S4, with scales", with_scales(e4m3, Block::per_row()), with_scales(s4, {128, 1}), bf16},
      {"Complex F16", {cf16}, {cf16}, cf32},
      {"Complex F32", {cf32}, {cf32}, cf32},
      {"Complex F64", {cf64}, {cf64}, cf64},
  };
  return rows;
}

std::span<const MatrixColumn> matrix_columns() {
  using enum ConvKind;
  static const std::vector<MatrixColumn> columns = {
      {"Gemm", "GEMM", "A batch of products", [](RandomCase& cell) { cell.gemm.problem.batch_count = 2; }},
      {"SplitWithReductions", "Split K", "K split among blocks, with sums of D's rows and columns as further outputs",
       [](RandomCase& cell) {
         cell.gemm.problem.m = 24;
         cell.gemm.problem.k = cell.gemm.problem.a.type == b1 ? 4096 : 1024;
         cell.gemm.problem.epilogue = "acc, sum(acc, axis=-1), sum(acc, axis=-2)";
         cell.planning.split_k = SplitK::parallel;
       }},
      {"Groups", "Groups", "[Groups](groups.md) of rows",
       [](RandomCase& cell) { divide_into_groups(cell, Grouping::row_ends); }},
      {"GroupsThatQuantize", "Experts", "Groups of rows, with a gate whose result is quantized to FP8 in blocks",
       [](RandomCase& cell) {
         divide_into_groups(cell, Grouping::row_ends);
         cell.gemm.problem.n = 256;
         cell.gemm.problem.epilogue = "gate, up = halves(acc); quantize(silu(gate) * up, e4m3, block=(1, 128))";
         cell.gemm.alpha = normalising_alpha(cell.gemm);
       }},
      {"GroupsAlongK", "K groups", "Groups along K, of any lengths",
       [](RandomCase& cell) { divide_into_groups(cell, Grouping::depth_ends); }},
      {"Sparse", "Sparse", "A [sparse](sparse.md) A", [](RandomCase& cell) { cell.gemm.problem.a.is_sparse = true; }},
      {"TriangularOperand", "TRMM", "A [triangular](blas.md) A; a symmetric or Hermitian one is served alike",
       [](RandomCase& cell) {
         cell.gemm.problem.m = cell.gemm.problem.k = 128;
         cell.gemm.problem.a.form.structure = Structure::triangular;
       }},
      {"TriangularResult", "SYRK", "One triangle of D",
       [](RandomCase& cell) {
         cell.gemm.problem.m = cell.gemm.problem.n;
         cell.gemm.problem.d.form.structure = Structure::symmetric;
       }},
      {"Forward", "Fprop", "A [convolution](convolution.md) of 128 channels, which come last",
       [](RandomCase& cell) { convolve(cell, forward); }},
      {"DataGradient", "Dgrad", "Its data gradient", [](RandomCase& cell) { convolve(cell, data_gradient); }},
      {"WeightGradient", "Wgrad", "Its weight gradient", [](RandomCase& cell) { convolve(cell, weight_gradient); }},
      {"Depthwise", "Depthwise", "A convolution with a filter for each channel",
       [](RandomCase& cell) { convolve(cell, forward, 128); }},
  };
  return columns;
}

RandomCase cell_of(const MatrixRow& row, const MatrixColumn& column) {
  RandomCase cell = {
      {.problem = {.m = 72, .n = 128, .k = 256, .a = row.a, .b = row.b, .d = {row.d}, .math = row.math}}};
  cell.gemm.problem.b.layout = Layout::column_major;
  column.shape(cell);
  return cell;
}

}  // namespace stiletto
