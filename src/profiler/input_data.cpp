#include "profiler/input_data.h"

#include <algorithm>
#include <variant>
#include <vector>

#include "numeric/types.h"
#include "problem/placement.h"
#include "profiler/group_sizes.h"
#include "stiletto/convert.h"
#include "stiletto/quantize.h"
#include "stiletto/sparse.h"
#include "tensor/views.h"

namespace stiletto::profiler {
namespace {

using Role = Slot::Role;

constexpr std::uint64_t seeds_per_product = 1000;

// If the input is an index, the rows of the shortest table that it looks into.
std::optional<std::int64_t> index_limit(const Slot& slot, const epilogue::Graph& graph) {
  std::optional<std::int64_t> limit;
  for (const epilogue::Node& node : graph.nodes) {
    const auto* lookup = std::get_if<epilogue::Lookup>(&node);
    if (lookup == nullptr || graph.inputs[lookup->index].name != slot.input_name) continue;
    const std::int64_t rows = graph.inputs[lookup->table].rows;
    limit = std::min(limit.value_or(rows), rows);
  }
  return limit;
}

Distribution values_of(const Slot& slot, const epilogue::Graph& graph, const WorkloadOptions& options) {
  const Format& format = format_of(slot.type);
  if (slot.role == Role::input)
    if (const std::optional<std::int64_t> limit = index_limit(slot, graph))
      return {Distribution::Kind::uniform, 0, static_cast<double>(std::max<std::int64_t>(*limit - 1, 0)), 0};
  if (slot.type == DataType::b1) return Distribution::whole_numbers(0, 1);
  if (slot.is_block_scales() || slot.is_tensor_scale() || (format.is_float() && !format.is_signed))
    return options.scales;
  if (options.values) return *options.values;
  if (format.is_float() || (slot.role != Role::a && slot.role != Role::b && !slot.is_zero_points()))
    return Distribution::gaussian(0, format.bits < 8 ? 2 : 1);
  const int count = 1 << std::min(format.bits, 8), least = format.is_signed ? -count / 2 : 0;
  return Distribution::whole_numbers(least, least + count - 1);
}

// `operand` has K along its rows.
void fill_sparse(const OperandView& operand, std::int64_t k, const Distribution& values, std::uint64_t seed) {
  Extents shape = operand.data.shape;
  shape[-1] = k;
  const Tensor dense(operand.data.type, shape, Layout::row_major, operand.data.device);
  fill(dense, values, seed);
  const Sparse sparse = compress(prune(dense));
  copy(sparse.data, operand.data);
  copy(sparse.positions.value(), operand.positions.value());
}

// Each entry of a batch gets the same.
void fill_with_permutation(const TensorView& to, std::int64_t length, std::uint64_t seed) {
  const std::vector<double> order = permutation(length, seed);
  std::vector<double> values(element_count(to.shape));
  for (std::size_t index = 0; index < values.size(); ++index) values[index] = order[index % length];
  write_values(values, to);
}

bool take_original_values(const Slot& slot, const GemmArguments& originals, const TensorView& to) {
  OperandView from = slot.role == Role::a ? originals.a : originals.b;
  if (slot.role == Role::c) {
    from = originals.c.value();
    from.pieces = originals.c_pieces;
  }
  if (from.positions || is_planar(from.pieces) || from.data.shape != to.shape) return false;
  if (from.scales) {
    dequantize(from, to);
  } else {
    convert(from.data, to);
  }
  return true;
}

}  // namespace

std::vector<TensorView> planes_of(const TensorView& view, const Pieces& pieces) {
  return is_planar(pieces) ? views_of_pieces(view, pieces) : std::vector{view};
}

void fill_sources(const Case& work, std::size_t product, const ValidProblem& valid, const GemmArguments& arguments,
                  const WorkloadOptions& options) {
  const GemmProblem& problem = work.products[product];
  GemmArguments all = arguments;
  all.beta = 1;  // C is filled even if it is not to be read.
  std::uint64_t seed = options.seed + product * seeds_per_product;
  for (const Slot& slot : valid.slots) {
    if (slot.role == Role::output || slot.is_positions() || (slot.role == Role::b && work.b_is_a)) continue;
    const auto [view, value, pieces] = given_for(slot, 0, all);
    if (view == nullptr) continue;
    const Distribution values = values_of(slot, valid.graph, options);
    const bool is_matrix_of_product = slot.role == Role::a || slot.role == Role::b || slot.role == Role::c;
    if (is_matrix_of_product && options.originals != nullptr && take_original_values(slot, *options.originals, *view))
      continue;
    if (slot.role == Role::groups) {
      write_values(group_table(problem.groups.value().kind, work.groups), *view);
    } else if (slot.is_of_groups() || slot.role == Role::a_order || slot.role == Role::b_order) {
      fill_with_permutation(*view, slot.rows * slot.columns, seed++);
    } else if (slot.role == Role::a && problem.a.is_sparse) {
      fill_sparse(arguments.a, problem.k, values, seed++);
    } else if (slot.role == Role::b && problem.b.is_sparse) {
      fill_sparse(arguments.b.transposed(), problem.k, values, seed++);
    } else {
      for (const TensorView& plane : planes_of(*view, pieces != nullptr ? *pieces : Pieces{}))
        fill(plane, values, seed++);
    }
  }
}

}  // namespace stiletto::profiler
