#include "epilogue/precision.h"

#include <algorithm>
#include <cstdint>
#include <vector>

#include "numeric/types.h"

namespace stiletto::epilogue {
namespace {

bool is_float(DataType type) { return format_of(type).is_float(); }

bool has_f64_parts(DataType type) { return row_of(type).part_type == DataType::f64; }

// The sides of its scale blocks are named for A.
bool stays_whole(const Operand& operand, std::int64_t Block::* rows, std::int64_t Block::* depth, bool is_gathered) {
  if (is_float(operand.type) || operand.zero_point_type) return false;
  if (!operand.scales) return true;
  const Block& block = operand.scales->block;
  return block.*depth == Block::whole && (block.*rows == Block::whole || (block.*rows == 1 && !is_gathered));
}

}  // namespace

DataType sums_of(const GemmProblem& problem) {
  if (!problem.has_product) return DataType::f32;
  if (has_f64_parts(problem.a.type) || has_f64_parts(problem.b.type)) return DataType::f64;
  if (stays_whole(problem.a, &Block::rows, &Block::columns, problem.groups && problem.groups->gather) &&
      stays_whole(problem.b, &Block::columns, &Block::rows, false))
    return DataType::s32;
  return problem.math == Math::f16_sums ? DataType::f16 : DataType::f32;
}

DataType precision_of(const GemmProblem& problem, std::span<const DataType> outputs) {
  if (!problem.has_product) return std::ranges::any_of(outputs, has_f64_parts) ? DataType::f64 : DataType::f32;
  const DataType sums = sums_of(problem);
  if (sums == DataType::f64) return sums;
  if (sums != DataType::s32 || problem.a.scales || problem.b.scales) return DataType::f32;

  std::vector<DataType> tensors(outputs.begin(), outputs.end());
  if (problem.c) tensors.push_back(problem.c->type);
  for (const EpilogueInput& input : problem.inputs)
    if (input.shape != InputShape::value) tensors.push_back(input.type);
  const bool some_are_wide = std::ranges::any_of(tensors, [](DataType type) { return format_of(type).bits >= 32; });
  return some_are_wide && std::ranges::none_of(tensors, is_float) ? DataType::f64 : DataType::f32;
}

}  // namespace stiletto::epilogue
