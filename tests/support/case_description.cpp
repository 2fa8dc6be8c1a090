#include "support/case_description.h"

#include <fmt/core.h>

#include <array>
#include <utility>

#include "problem/names.h"

namespace stiletto {
namespace {

std::string text_of(double real, double imaginary) {
  return imaginary == 0 ? fmt::format("{:.3g}", real) : fmt::format("{:.3g}{:+.3g}i", real, imaginary);
}

std::string describe(const Groups& groups) {
  std::string text = fmt::format("{}:{}/{}", name_of(groups.kind), name_of(groups.type), groups.multiple);
  if (groups.expected_rows != 0) text += fmt::format(" expected_rows={}", groups.expected_rows);
  if (groups.gather) text += fmt::format(" gather={}:{}", groups.gather->rows, name_of(groups.gather->type));
  if (groups.scatter) text += fmt::format(" scatter={}:{}", groups.scatter->rows, name_of(groups.scatter->type));
  return text;
}

std::string describe(const Convolution& convolution) {
  const ConvWindow& window = convolution.window;
  std::string text =
      fmt::format("{} x={} w={}", name_of(convolution.kind), to_string(convolution.x), to_string(convolution.w));
  for (const auto& [name, values] : {std::pair{"stride", window.stride},
                                     {"padding", window.padding},
                                     {"padding_after", window.padding_after},
                                     {"dilation", window.dilation}})
    if (values.rank() > 0) text += fmt::format(" {}={}", name, to_string(values));
  return text +
         fmt::format(" groups={} {}{}", window.groups, name_of(window.path), window.flips_filter ? " flipped" : "");
}

}  // namespace

std::string describe(const Operand& operand) {
  const auto side = [](std::int64_t size) { return size == Block::whole ? "all" : std::to_string(size); };
  std::string text = fmt::format("{}:{}", name_of(operand.type), name_of(operand.layout));
  if (const auto& scales = operand.scales) {
    text += fmt::format("/{}x{}:{}", side(scales->block.rows), side(scales->block.columns), name_of(scales->layout));
    if (scales->type != DataType::f32) text += fmt::format(":{}", name_of(scales->type));
  }
  if (operand.zero_point_type) text += fmt::format("-{}", name_of(*operand.zero_point_type));
  if (const Form& form = operand.form; form.structure != Structure::general)
    text += fmt::format("({} {})", name_of(form.triangle), name_of(form.structure));
  for (const auto& [has, word] : {std::pair{operand.has_tensor_scale, "(tensor scale)"},
                                  {operand.form.conjugated, "(conjugated)"},
                                  {operand.is_sparse, "(sparse)"},
                                  {operand.is_reordered, "(reordered)"},
                                  {operand.is_planar, "(planar)"},
                                  {operand.has_pointers, "(pointers)"}})
    if (has) text += word;
  return text;
}

std::string describe(const EpilogueInput& input) {
  if (input.shape == InputShape::value) return input.name + "=value";
  const std::string rows = input.rows != 0 ? std::to_string(input.rows) : "m";
  const std::string columns = input.columns != 0 ? std::to_string(input.columns) : "n";
  const std::string both = rows + "," + columns;
  return fmt::format("{}={}[{}]", input.name, describe(Operand{input.type, input.layout}),
                     std::array<std::string, 6>{"", "", columns, rows + ",1", both, both}[int(input.shape)]);
}

std::string describe(const GemmCase& gemm) {
  const GemmProblem& problem = gemm.problem;
  std::string text = fmt::format("m={} n={} batch={}{}", problem.m, problem.n, problem.batch_count,
                                 gemm.shares_operands ? "(shared)" : "");
  if (problem.convolution) text = describe(*problem.convolution) + " " + text;
  if (problem.has_product) {
    const std::string c = problem.c ? describe(*problem.c) : "none";
    text += fmt::format(" k={} A={} B={} C={} alpha={} beta={}", problem.k, describe(problem.a), describe(problem.b),
                        gemm.d_is_c ? "D" : c, text_of(gemm.alpha, gemm.imaginary_alpha),
                        text_of(gemm.beta, gemm.imaginary_beta));
  }
  text += " D=" + describe(problem.d);
  for (const Operand& output : problem.extra_outputs) text += "," + describe(output);
  text += fmt::format(" {} {}", std::array{"whole", "positive_whole", "gaussian", "positive"}[int(gemm.numbers)],
                      std::array{"packed", "padded", "odd"}[int(gemm.spacing)]);
  if (problem.fast_accumulation) text += " fast";
  if (problem.batch_invariant) text += " invariant";
  if (problem.math != Math::standard) text += fmt::format(" {}", name_of(problem.math));
  if (problem.adds_transpose) text += " adds_transpose";
  if (problem.groups) text += " " + describe(*problem.groups) + (gemm.has_hostile_indices ? " hostile" : "");
  if (!problem.epilogue.empty()) text += fmt::format(" '{}'", problem.epilogue);
  for (const EpilogueInput& input : problem.inputs)
    text += " " + describe(input) + (gemm.left_out.contains(input.name) ? "(left out)" : "");
  return text;
}

}  // namespace stiletto
