#include "profiler/input_data.h"

#include <algorithm>
#include <variant>
#include <vector>

#include "numeric/types.h"
#include "problem/placement.h"
#include "problem/validation.h"
#include "profiler/group_sizes.h"
#include "profiler/host_memory.h"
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

bool is_matrix_of_product(const Slot& slot) {
  return slot.role == Role::a || slot.role == Role::b || slot.role == Role::c;
}

bool is_random(const Distribution& values) {
  return values.kind == Distribution::Kind::uniform || values.kind == Distribution::Kind::gaussian;
}

// What the options ask for this tensor, if anything. Only A, B and C become identities, or get a share of zeros.
std::optional<Distribution> chosen_values(const Slot& slot, const GemmProblem& problem,
                                          const WorkloadOptions& options) {
  std::optional<Distribution> values = options.values;
  if (!values) return values;
  if (!is_matrix_of_product(slot)) return values->kind == Distribution::Kind::identity ? std::nullopt : values;
  const Role role = role_as_named(slot, problem);
  values->nonzero_share = options.nonzero_shares[role == Role::a ? 0 : role == Role::b ? 1 : 2];
  return values;
}

Distribution values_of(const Slot& slot, const GemmProblem& problem, const epilogue::Graph& graph,
                       const WorkloadOptions& options) {
  const Format& format = format_of(slot.type);
  if (slot.role == Role::input)
    if (const std::optional<std::int64_t> limit = index_limit(slot, graph))
      return {Distribution::Kind::uniform, 0, static_cast<double>(std::max<std::int64_t>(*limit - 1, 0)), 0};
  if (slot.is_block_scales() || slot.is_tensor_scale() || (format.is_float() && !format.is_signed))
    return options.scales;
  const std::optional<Distribution> chosen = chosen_values(slot, problem, options);
  if (slot.type == DataType::b1 && (!chosen || is_random(*chosen)))
    return {Distribution::Kind::uniform, 0, 1, 0, chosen ? chosen->nonzero_share : 1};
  if (chosen) return *chosen;
  if (format.is_float() || (slot.role != Role::a && slot.role != Role::b && !slot.is_zero_points()))
    return Distribution::gaussian(0, format.bits < 8 ? 2 : 1);
  const int count = 1 << std::min(format.bits, 8), least = format.is_signed ? -count / 2 : 0;
  return Distribution::whole_numbers(least, least + count - 1);
}

// A sequence runs through the memory, whatever the layout. It stops at the type's largest number, because an infinity
// beside the zeros of a triangle, a sparse operand or padding has no one right product.
void fill_with_sequence(const TensorView& view, const Distribution& sequence) {
  const std::int64_t count = byte_span(view).end * 8 / bits_of(view.type);
  const TensorView memory = packed_view(view.data, view.type, {count}, Layout::row_major, view.device);
  fill(memory, sequence);
  if (!format_of(view.type).is_float()) return;
  convert(memory, memory, {.saturate = true});
  synchronize(view.device);
}

void fill_dense(const TensorView& view, const Pieces& pieces, Distribution values, std::uint64_t& seed) {
  for (const TensorView& plane : planes_of(view, pieces)) {
    if (values.kind == Distribution::Kind::sequential) {
      fill_with_sequence(plane, values);
    } else {
      fill(plane, values, seed++);
    }
    if (!is_random(values)) values = Distribution::constant(0);  // For the imaginary parts.
  }
}

// `operand` has K along its rows.
void fill_sparse(const OperandView& operand, std::int64_t k, const Distribution& values, std::uint64_t seed) {
  Extents shape = operand.data.shape;
  shape[-1] = k;
  if (!operand.data.device.is_cuda())
    require_host_memory(6.0 * static_cast<double>(byte_span(operand.data).size()), "to make a sparse operand");
  const Tensor dense(operand.data.type, shape, Layout::row_major, operand.data.device);
  fill_dense(dense, {}, values, seed);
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

Role role_as_named(const Slot& slot, const GemmProblem& problem) {
  if (problem.b.form.structure == Structure::general) return slot.role;
  return slot.role == Role::a ? Role::b : slot.role == Role::b ? Role::a : slot.role;
}

void fill_sources(const Case& work, std::size_t product, const GemmArguments& arguments,
                  const WorkloadOptions& options) {
  const GemmProblem& problem = work.products[product];
  const ValidProblem valid = validate(problem);
  GemmArguments all = arguments;
  all.beta = 1;  // C is filled even if it is not to be read.
  std::uint64_t seed = options.seed + product * seeds_per_product;
  for (const Slot& slot : valid.slots) {
    if (slot.role == Role::output || slot.is_positions() || (slot.role == Role::b && work.b_is_a)) continue;
    const auto [view, value, pieces] = given_for(slot, 0, all);
    if (view == nullptr) continue;
    const Distribution values = values_of(slot, problem, valid.graph, options);
    if (is_matrix_of_product(slot) && !options.originals.empty() &&
        take_original_values(slot, options.originals[product], *view))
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
      fill_dense(*view, pieces != nullptr ? *pieces : Pieces{}, values, seed);
    }
  }
}

}  // namespace stiletto::profiler
