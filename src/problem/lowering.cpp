#include "problem/lowering.h"

#include <algorithm>
#include <cstddef>
#include <string>
#include <utility>

#include "epilogue/builder.h"
#include "problem/caller.h"
#include "problem/validation.h"

namespace stiletto {
namespace {

using Role = Slot::Role;

std::string name_in_graph(const Slot& slot) {
  return slot.role == Role::input ? slot.input_name : "gemm." + slot.label;
}

// The number of slots if none has that role.
std::size_t position_of(const std::vector<Slot>& slots, Role role) {
  return std::ranges::find(slots, role, &Slot::role) - slots.begin();
}

// Where an operand's scales or zero points are, if they must be applied inside the sum.
std::optional<std::size_t> position_of_block_scales(const std::vector<Slot>& slots, Role role) {
  const std::size_t position = position_of(slots, role);
  if (position == slots.size() || slots[position].shape != InputShape::full) return std::nullopt;
  return position;
}

Source transposed(Source source) {
  std::swap(source.storage.row_stride, source.storage.column_stride);
  for (std::optional<Scales>* part : {&source.scales, &source.zero_points}) {
    if (!*part) continue;
    std::swap((*part)->storage.row_stride, (*part)->storage.column_stride);
    std::swap((*part)->block_rows, (*part)->block_depth);
  }
  return source;
}

}  // namespace

Lowering::Lowering(GemmProblem problem) : problem_(std::move(problem)) {
  auto [written, slots] = validate(problem_);
  slots_ = std::move(slots);
  without_c_ = compose(written, false);
  if (problem_.c) with_c_ = compose(written, true);
}

Lowering::Epilogue Lowering::compose(const epilogue::Graph& written, bool reads_c) const {
  using epilogue::Primitive;
  epilogue::GraphBuilder builder;
  const auto load = [&](const Slot& slot) {
    return builder.load(
        builder.declare({name_in_graph(slot), slot.type, slot.shape, slot.layout, slot.rows, slot.columns}));
  };

  epilogue::NodeId acc = builder.accumulator({problem_.m, problem_.n});
  for (const Slot& slot : slots_) {
    const bool is_scale = slot.is_block_scales() || slot.is_tensor_scale();
    if (slot.role == Role::alpha || (is_scale && slot.shape != InputShape::full))
      acc = builder.apply(Primitive::multiply, {acc, load(slot)});
  }
  if (reads_c) {
    const epilogue::NodeId addend = builder.apply(Primitive::multiply, {load(slots_[position_of(slots_, Role::beta)]),
                                                                        load(slots_[position_of(slots_, Role::c)])});
    acc = builder.apply(Primitive::add, {acc, addend});
  }

  Epilogue whole{builder.finish(builder.insert(written, acc))};
  for (const EpilogueInput& input : whole.graph.inputs)
    whole.slots.push_back(static_cast<int>(std::ranges::find(slots_, input.name, name_in_graph) - slots_.begin()));
  return whole;
}

Placement Lowering::packed() const {
  Placement placement{problem_.c.has_value()};
  for (const Slot& slot : slots_) placement.storages.push_back(packed_storage(slot, problem_.batch_count));
  return placement;
}

Contraction Lowering::contraction(const Placement& placement) const {
  const std::vector<Storage>& storages = placement.storages;
  const auto source_of = [&](const Operand& operand, Role data, Role scales, Role zero_points) {
    const auto per_block = [&](Role role) -> std::optional<Scales> {
      const std::optional<std::size_t> position = position_of_block_scales(slots_, role);
      if (!position || !operand.scales) return std::nullopt;
      return Scales{storages[*position], operand.scales->block.rows, operand.scales->block.columns};
    };
    return Source{storages[position_of(slots_, data)], per_block(scales), per_block(zero_points)};
  };

  const Epilogue& chosen = epilogue_for(placement.reads_c);
  Contraction result{.batch_count = problem_.batch_count,
                     .m = problem_.m,
                     .n = problem_.n,
                     .k = problem_.k,
                     .fast_accumulation = problem_.fast_accumulation,
                     .batch_invariant = problem_.batch_invariant,
                     .epilogue = chosen.graph,
                     .outputs = {storages.begin(), storages.begin() + std::ssize(chosen.graph.outputs)}};
  if (problem_.has_product) {
    result.a = source_of(problem_.a, Role::a, Role::a_scales, Role::a_zero_points);
    result.b = transposed(source_of(problem_.b, Role::b, Role::b_scales, Role::b_zero_points));
  }
  for (EpilogueInput& input : result.epilogue.inputs) {
    const int slot = chosen.slots[result.inputs.size()];
    const bool is_left_out = std::ranges::count(placement.left_out, slot) != 0;
    if (is_left_out) input = {.name = input.name, .rows = input.rows, .columns = input.columns};
    result.inputs.push_back(is_left_out ? Storage{} : storages[slot]);
  }
  return result;
}

Lowering::Call Lowering::bind(const Passed& arguments, std::optional<Device> device, Workspace workspace) const {
  PlacedArguments placed =
      on_behalf_of_caller(problem_.has_product, [&] { return place(problem_, slots_, arguments, device, workspace); });
  Bindings bound = bindings(placed.contents, placed.placement.reads_c);
  return {std::move(placed.placement), std::move(bound)};
}

Bindings Lowering::bindings(std::span<const Bindings::Input> contents, bool reads_c) const {
  const Epilogue& chosen = epilogue_for(reads_c);
  Bindings result;
  result.outputs.reserve(chosen.graph.outputs.size());
  for (std::size_t position = 0; position < slots_.size(); ++position) {
    const void* data = contents[position].data;
    if (slots_[position].shape != InputShape::full) continue;
    switch (slots_[position].role) {
      case Role::output: result.outputs.push_back(const_cast<void*>(data)); break;
      case Role::a: result.a.data = data; break;
      case Role::b: result.b.data = data; break;
      case Role::a_scales: result.a.scales = data; break;
      case Role::b_scales: result.b.scales = data; break;
      case Role::a_zero_points: result.a.zero_points = data; break;
      case Role::b_zero_points: result.b.zero_points = data; break;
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
