// What a test wants of a problem's tensors, and how a failure names it.
#pragma once

#include <fmt/core.h>

#include <array>
#include <cstdint>
#include <map>
#include <set>
#include <string>

#include "stiletto/fill.h"
#include "stiletto/problem.h"
#include "support/guarded_tensor.h"

namespace stiletto {

// Whole numbers, with scales in halves, must give exact sums. Positive ones are the worst for a truncating accumulator.
enum class Numbers { whole, positive_whole, gaussian, positive };

struct GemmCase {
  GemmProblem problem;
  double alpha = 1, beta = 0;
  Numbers numbers = Numbers::whole;
  Spacing spacing = Spacing::packed;
  bool d_is_c = false;           // The problem's c must equal its d.
  bool shares_operands = false;  // Some inputs, chosen at random, serve the whole batch.
  std::uint64_t seed = 0;
  std::set<std::string> left_out = {};  // Optional inputs that the problem declares, and the call lacks.
  // For the inputs that are not to follow `numbers`. One that is passed by value takes the distribution's first number.
  std::map<std::string, Distribution> distributions = {};
};

// Such as "fe4m3:row/1x128:column".
inline std::string describe(const Operand& operand) {
  const auto order = [](Layout layout) { return layout == Layout::row_major ? "row" : "column"; };
  const auto side = [](std::int64_t size) { return size == Block::whole ? "all" : std::to_string(size); };
  std::string elements = fmt::format("{}:{}", name_of(operand.type), order(operand.layout));
  if (!operand.scales) return elements;
  const BlockScales& scales = *operand.scales;
  return fmt::format("{}/{}x{}:{}", elements, side(scales.block.rows), side(scales.block.columns),
                     order(scales.layout));
}

// Such as "bias=bf16:row[n]".
inline std::string describe(const EpilogueInput& input) {
  if (input.shape == InputShape::value) return input.name + "=value";
  const std::string rows = input.rows != 0 ? std::to_string(input.rows) : "m";
  const std::string columns = input.columns != 0 ? std::to_string(input.columns) : "n";
  const std::string both = rows + "," + columns;
  return fmt::format("{}={}[{}]", input.name, describe(Operand{input.type, input.layout}),
                     std::array<std::string, 6>{"", "", columns, rows + ",1", both, both}[int(input.shape)]);
}

inline std::string describe(const GemmCase& gemm) {
  const GemmProblem& problem = gemm.problem;
  std::string text = fmt::format("m={} n={} batch={}{}", problem.m, problem.n, problem.batch_count,
                                 gemm.shares_operands ? "(shared)" : "");
  if (problem.has_product) {
    const std::string c = problem.c ? describe(*problem.c) : "none";
    text += fmt::format(" k={} A={} B={} C={} alpha={:.3g} beta={:.3g}", problem.k, describe(problem.a),
                        describe(problem.b), gemm.d_is_c ? "D" : c, gemm.alpha, gemm.beta);
  }
  text += " D=" + describe(problem.d);
  for (const Operand& output : problem.extra_outputs) text += "," + describe(output);
  text += fmt::format(" {} {}", std::array{"whole", "positive_whole", "gaussian", "positive"}[int(gemm.numbers)],
                      std::array{"packed", "padded", "odd"}[int(gemm.spacing)]);
  if (problem.fast_accumulation) text += " fast";
  if (problem.batch_invariant) text += " invariant";
  if (!problem.epilogue.empty()) text += fmt::format(" '{}'", problem.epilogue);
  for (const EpilogueInput& input : problem.inputs)
    text += " " + describe(input) + (gemm.left_out.contains(input.name) ? "(left out)" : "");
  return text;
}

}  // namespace stiletto
