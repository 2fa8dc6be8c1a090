#include "problem/lowering.h"

#include <algorithm>
#include <cstddef>
#include <string>
#include <utility>

#include "epilogue/precision.h"
#include "numeric/types.h"
#include "problem/accumulation.h"
#include "problem/caller.h"
#include "problem/validation.h"

namespace stiletto {
namespace {

using Role = Slot::Role;

// The storage of each slot, by its role.
struct Placed {
  std::span<const Slot> slots;
  std::span<const Storage> storages;

  // Nothing if there is no such slot, or it has gone to the epilogue.
  std::optional<Storage> find(Role role) const {
    const auto slot = std::ranges::find(slots, role, &Slot::role);
    if (slot == slots.end() || slot->shape != InputShape::full) return std::nullopt;
    return storages[slot - slots.begin()];
  }

  Storage operator[](Role role) const { return find(role).value_or(Storage{}); }

  std::optional<Scales> per_block(Role role, const Operand& operand) const {
    const std::optional<Storage> storage = find(role);
    if (!storage || !operand.scales) return std::nullopt;
    return Scales{*storage, operand.scales->block.rows, operand.scales->block.columns};
  }

  std::optional<RowMap> row_map(Role role, const std::optional<RowIndices>& indices) const {
    return indices ? std::optional(RowMap{(*this)[role], indices->rows}) : std::nullopt;
  }
};

// Without what makes no difference, so that equal products have equal contractions.
Form essence_of(Form form, bool is_of_complex) {
  if (form.structure == Structure::general) form.triangle = Triangle::lower;
  if (is_of_complex) return form;
  return {form.structure == Structure::hermitian ? Structure::symmetric : form.structure, form.triangle};
}

void transpose(Storage& storage) {
  std::swap(storage.row_stride, storage.column_stride);
  if (storage.interleave.group != 1) storage.interleave.axis = 1 - storage.interleave.axis;
}

Source transposed(Source source) {
  transpose(source.storage);
  for (std::optional<Scales>* part : {&source.scales, &source.zero_points}) {
    if (!*part) continue;
    transpose((*part)->storage);
    std::swap((*part)->block_rows, (*part)->block_depth);
  }
  for (std::optional<Storage>* part : {&source.positions, &source.order})
    if (*part) transpose(**part);
  if (source.form.structure != Structure::general)
    source.form.triangle = source.form.triangle == Triangle::lower ? Triangle::upper : Triangle::lower;
  return source;
}

void describe_product(const GemmProblem& problem, const Placed& placed, Contraction& result) {
  result.a = {.storage = placed[Role::a],
              .scales = placed.per_block(Role::a_scales, problem.a),
              .zero_points = placed.per_block(Role::a_zero_points, problem.a),
              .positions = placed.find(Role::a_positions),
              .form = essence_of(problem.a.form, is_complex(problem.a.type)),
              .order = placed.find(Role::a_order)};
  result.b = transposed({.storage = placed[Role::b],
                         .scales = placed.per_block(Role::b_scales, problem.b),
                         .zero_points = placed.per_block(Role::b_zero_points, problem.b),
                         .positions = placed.find(Role::b_positions),
                         .form = essence_of(problem.b.form, is_complex(problem.b.type)),
                         .order = placed.find(Role::b_order)});
  result.sums = epilogue::sums_of(problem);
  result.math = problem.math;
  if (const std::optional<Groups>& groups = problem.groups) {
    result.groups = {groups->kind, placed[Role::groups], groups->multiple, groups->expected_rows,
                     placed.row_map(Role::scatter, groups->scatter)};
    result.gather = placed.row_map(Role::gather, groups->gather);
  }
  const Form form = essence_of(problem.d.form, has_complex_product(problem));
  if (form.structure != Structure::general)
    result.written = {form.triangle, result.epilogue.outputs.front().is_complex ? 1 : 0};
  if (problem.adds_transpose) result.adds_transpose = form.structure;
}

}  // namespace

Lowering::Lowering(GemmProblem problem) : problem_(std::move(problem)) {
  auto [written, slots] = validate(problem_);
  slots_ = std::move(slots);
  drops_alpha_of_one_ = written.precision == DataType::f64;
  for (const Factors factors : possible_factors()) epilogues_.push_back(compose(written, factors));
}

std::vector<Factors> Lowering::possible_factors() const {
  const bool is_of_complex = has_complex_product(problem_);
  std::vector<Factors> all;
  for (const Factor alpha : {Factor::absent, Factor::real, Factor::complex}) {
    if (alpha == Factor::absent ? !drops_alpha_of_one_ : alpha == Factor::complex && !is_of_complex) continue;
    all.push_back({alpha, Factor::absent});
    if (problem_.c) all.push_back({alpha, Factor::real});
    if (problem_.c && is_of_complex) all.push_back({alpha, Factor::complex});
  }
  return all;
}

Lowering::Epilogue Lowering::compose(const epilogue::Graph& written, Factors factors) const {
  Epilogue whole{factors, with_accumulation(written, problem_, slots_, factors)};
  for (const EpilogueInput& input : whole.graph.inputs)
    whole.slots.push_back(static_cast<int>(std::ranges::find(slots_, input.name, name_in_graph) - slots_.begin()));
  return whole;
}

const Lowering::Epilogue& Lowering::epilogue_for(Factors factors) const {
  return *std::ranges::find(epilogues_, factors, &Epilogue::factors);
}

Placement Lowering::packed() const {
  Placement placement{
      {drops_alpha_of_one_ ? Factor::absent : Factor::real, problem_.c ? Factor::real : Factor::absent}};
  for (const Slot& slot : slots_) placement.storages.push_back(packed_storage(slot, problem_.batch_count));
  if (!problem_.convolution) return placement;
  placement.images.resize(slots_.size());
  for (std::size_t position = 0; position < slots_.size(); ++position)
    if (const Slot& slot = slots_[position]; slot.lies_as_image)
      follow_image(slot, position, packed_view(nullptr, slot.type, slot.image, slot.layout), problem_.convolution->kind,
                   placement);
  return placement;
}

Contraction Lowering::contraction(const Placement& placement) const {
  const std::vector<Storage>& storages = placement.storages;
  const Epilogue& chosen = epilogue_for(placement.factors);
  Contraction result{.batch_count = problem_.batch_count,
                     .m = problem_.m,
                     .n = problem_.n,
                     .k = problem_.k,
                     .fast_accumulation = problem_.fast_accumulation,
                     .batch_invariant = problem_.batch_invariant,
                     .epilogue = chosen.graph,
                     .outputs = {storages.begin(), storages.begin() + std::ssize(chosen.graph.outputs)}};
  if (problem_.has_product) describe_product(problem_, {slots_, storages}, result);
  for (EpilogueInput& input : result.epilogue.inputs) {
    const int slot = chosen.slots[result.inputs.size()];
    if (std::ranges::count(placement.left_out, slot) != 0)
      input = {.name = input.name, .rows = input.rows, .columns = input.columns};
    result.inputs.push_back(input.shape == InputShape::value ? Storage{} : storages[slot]);
  }
  return result;
}

LoweredConvolution Lowering::convolution(const Placement& placement) const {
  const Epilogue& chosen = epilogue_for(placement.factors);
  const auto first_source = placement.images.begin() + std::ssize(chosen.graph.outputs);
  LoweredConvolution result{.contraction = contraction(placement),
                            .geometry = geometry_of(*problem_.convolution),
                            .a = *first_source[0],
                            .b = *first_source[1],
                            .outputs = {placement.images.begin(), first_source}};
  for (const int slot : chosen.slots) result.inputs.push_back(placement.images[slot]);
  return result;
}

Lowering::Call Lowering::bind(const Passed& arguments, std::optional<Device> device, Workspace workspace) const {
  PlacedArguments placed =
      on_behalf_of(caller_of(problem_), [&] { return place(problem_, slots_, arguments, device, workspace); });
  placed.placement.factors = factors_of(placed.contents);
  Bindings bound = bindings(placed.contents, placed.placement.factors);
  bound.a_pieces = arguments.a.pieces;
  bound.b_pieces = arguments.b.pieces;
  bound.d_pieces = arguments.d_pieces;
  if (placed.placement.factors.beta != Factor::absent) bound.c_pieces = arguments.c_pieces;
  return {std::move(placed.placement), std::move(bound)};
}

Factors Lowering::factors_of(std::span<const Bindings::Input> contents) const {
  Factors factors;
  for (std::size_t position = 0; position < slots_.size(); ++position) {
    const double value = contents[position].value;
    switch (slots_[position].role) {
      case Role::alpha: factors.alpha = drops_alpha_of_one_ && value == 1 ? Factor::absent : Factor::real; break;
      case Role::beta: factors.beta = value == 0 ? Factor::absent : Factor::real; break;
      case Role::imaginary_alpha: factors.alpha = value == 0 ? factors.alpha : Factor::complex; break;
      case Role::imaginary_beta: factors.beta = value == 0 ? factors.beta : Factor::complex; break;
      default: break;
    }
  }
  return factors;
}

Bindings Lowering::bindings(std::span<const Bindings::Input> contents, Factors factors) const {
  const Epilogue& chosen = epilogue_for(factors);
  Bindings result;
  result.outputs.reserve(chosen.graph.outputs.size());
  for (std::size_t position = 0; position < slots_.size(); ++position) {
    const Slot& slot = slots_[position];
    if (slot.is_scale_of_sum()) continue;
    const auto [data, value] = contents[position];
    switch (slot.role) {
      case Role::output: result.outputs.push_back(const_cast<void*>(data)); break;
      case Role::a: result.a.data = data; break;
      case Role::b: result.b.data = data; break;
      case Role::a_scales: result.a.scales = data; break;
      case Role::b_scales: result.b.scales = data; break;
      case Role::a_zero_points: result.a.zero_points = data; break;
      case Role::b_zero_points: result.b.zero_points = data; break;
      case Role::a_order: result.a.order = data; break;
      case Role::b_order: result.b.order = data; break;
      case Role::a_positions: result.a.positions = data; break;
      case Role::b_positions: result.b.positions = data; break;
      case Role::groups: result.groups = data; break;
      case Role::gather: result.gather = data; break;
      case Role::scatter: result.scatter = data; break;
      case Role::alpha: result.alpha = value; break;
      case Role::imaginary_alpha: result.imaginary_alpha = value; break;
      default: break;
    }
  }
  result.inputs.reserve(chosen.slots.size());
  for (const int slot : chosen.slots) result.inputs.push_back(contents[slot]);
  return result;
}

Contraction lower(const GemmProblem& problem) {
  const Lowering lowering(problem);
  return lowering.contraction(lowering.packed());
}

LoweredCall lower(const GemmProblem& problem, const GemmArguments& arguments) {
  const Lowering lowering(problem);
  Lowering::Call call = lowering.bind(arguments, arguments.d.device);
  return {lowering.contraction(call.placement), std::move(call.bindings)};
}

}  // namespace stiletto
