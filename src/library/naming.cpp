#include "library/naming.h"

#include <fmt/core.h>

#include "epilogue/precision.h"
#include "numeric/types.h"
#include "problem/axes.h"
#include "problem/convolution.h"
#include "problem/names.h"
#include "problem/slots.h"

namespace stiletto {
namespace {

std::string side_name(std::int64_t side, const char* axis) {
  return side == Block::whole ? axis : std::to_string(side);
}

std::string operand_name(const Operand& operand, const char* axis, std::int64_t Block::* across,
                         std::int64_t Block::* depth) {
  if (!operand.scales) return std::string(identifier_of(operand.type));
  const Block& block = operand.scales->block;
  return fmt::format("{}x{}{}x{}{}{}", side_name(block.*across, axis), side_name(block.*depth, "k"),
                     identifier_of(operand.scales->type), identifier_of(operand.type),
                     operand.zero_point_type ? fmt::format("z{}", identifier_of(*operand.zero_point_type)) : "",
                     operand.has_tensor_scale ? "xf32" : "");
}

std::string layout_letter(const Operand& operand) {
  const auto [is_row_major, group] = matrix_layout(operand.layout).value_or(MatrixLayout{});
  const bool is_conjugated = operand.form.conjugated && is_complex(operand.type);
  const char letter = is_conjugated ? (is_row_major ? 'h' : 'c') : (is_row_major ? 't' : 'n');
  return group == 1 ? std::string(1, letter) : fmt::format("{}k{}", letter, group);
}

std::string features_of(const Operand& operand, char name) {
  std::string features;
  if (operand.form.structure != Structure::general)
    features += fmt::format("_{}_{}", name_of(operand.form.triangle), name_of(operand.form.structure));
  if (operand.is_sparse) features += "_sparse";
  if (operand.is_reordered) features += "_reordered";
  if (operand.is_planar) features += "_planar";
  if (operand.has_pointers) features += "_array";
  return features.empty() ? features : fmt::format("_{}{}", name, features);
}

std::string features_of(const GemmProblem& problem) {
  std::string features = features_of(problem.a, 'a') + features_of(problem.b, 'b') + features_of(problem.d, 'd');
  if (problem.adds_transpose) features += "_plus_transpose";
  if (problem.math != Math::standard) features += fmt::format("_{}", name_of(problem.math));
  if (const std::optional<Groups>& groups = problem.groups)
    features += fmt::format("_grouped_{}{}{}", name_of(groups->kind), groups->gather ? "_gather" : "",
                            groups->scatter ? "_scatter" : "");
  if (problem.fast_accumulation) features += "_fastaccum";
  if (problem.batch_invariant) features += "_invariant";
  if (!problem.epilogue.empty() && problem.epilogue != "acc") features += "_epilogue";
  return features;
}

// Without the variant. The kinds have CUTLASS's names.
std::string convolution_name(const GemmProblem& problem, std::string_view types) {
  constexpr std::string_view kinds[] = {"fprop", "dgrad", "wgrad"};
  const auto& [kind, x, w, window] = *problem.convolution;
  std::string name = fmt::format("stiletto_conv{}d_{}_{}", x.rank() - 2, kinds[static_cast<int>(kind)], types);
  for (const Operand* tensor : {&problem.a, &problem.b, &problem.d}) {
    const bool has_own_name = x.rank() > 3 || matrix_layout(tensor->layout).value_or(MatrixLayout{}).group > 1;
    name += '_';
    name += has_own_name ? name_of(tensor->layout) : tensor->layout == channels_last(3) ? "nwc" : "ncw";
    if (tensor->form.conjugated && is_complex(tensor->type)) name += "_conjugated";
  }
  if (window.path != ConvPath::automatic) name += fmt::format("_{}", name_of(window.path));
  return name + features_of(problem);
}

}  // namespace

std::string operation_name(const GemmProblem& problem, std::string_view variant) {
  const DataType type_of_d = outputs_of(problem).front().type;
  if (!problem.has_product)
    return fmt::format("stiletto_apply_{}_{}_{}", identifier_of(type_of_d), layout_letter(problem.d), variant);
  const std::string types =
      fmt::format("{}_{}_{}{}_{}_{}", operand_name(problem.a, "m", &Block::rows, &Block::columns),
                  operand_name(problem.b, "n", &Block::columns, &Block::rows), has_complex_product(problem) ? "c" : "",
                  identifier_of(epilogue::sums_of(problem)), problem.c ? identifier_of(problem.c->type) : "void",
                  identifier_of(type_of_d));
  if (problem.convolution) return fmt::format("{}_{}", convolution_name(problem, types), variant);
  return fmt::format("stiletto_gemm_{}_{}{}{}{}_{}", types, layout_letter(problem.a), layout_letter(problem.b),
                     layout_letter(problem.d), features_of(problem), variant);
}

std::string_view name_of(SplitK mode) { return split_k_names[static_cast<int>(mode)]; }

}  // namespace stiletto
