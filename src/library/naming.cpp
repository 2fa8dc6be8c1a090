#include "library/naming.h"

#include <fmt/core.h>

#include "numeric/types.h"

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

char layout_letter(const Operand& operand) { return operand.layout == Layout::row_major ? 't' : 'n'; }

}  // namespace

std::string operation_name(const GemmProblem& problem, std::string_view variant) {
  const DataType type_of_d = outputs_of(problem).front().type;
  if (!problem.has_product)
    return fmt::format("stiletto_apply_{}_{}_{}", identifier_of(type_of_d), layout_letter(problem.d), variant);
  const bool has_epilogue = !problem.epilogue.empty() && problem.epilogue != "acc";
  return fmt::format(
      "stiletto_gemm_{}_{}_f32_{}_{}_{}{}{}{}{}{}_{}", operand_name(problem.a, "m", &Block::rows, &Block::columns),
      operand_name(problem.b, "n", &Block::columns, &Block::rows), problem.c ? identifier_of(problem.c->type) : "void",
      identifier_of(type_of_d), layout_letter(problem.a), layout_letter(problem.b), layout_letter(problem.d),
      problem.fast_accumulation ? "_fastaccum" : "", problem.batch_invariant ? "_invariant" : "",
      has_epilogue ? "_epilogue" : "", variant);
}

std::string_view name_of(SplitK mode) {
  constexpr std::string_view names[] = {"automatic", "none", "serial", "parallel", "stream"};
  return names[static_cast<int>(mode)];
}

}  // namespace stiletto
