#include "problem/slots.h"

#include "quantize/job.h"
#include "runtime/fail.h"
#include "runtime/integers.cuh"

namespace stiletto {
namespace {

using Role = Slot::Role;

// A scale that is constant along K can wait until after the sum. `vector` is what it is then with blocks of 1.
InputShape shape_of_scales(std::int64_t block_across, std::int64_t block_depth, InputShape vector) {
  if (block_depth != Block::whole) return InputShape::full;
  if (block_across == Block::whole) return InputShape::scalar;
  return block_across == 1 ? vector : InputShape::full;
}

Slot matrix_slot(Role role, const char* label, const Operand& operand, std::int64_t rows, std::int64_t columns) {
  return {role, label, operand.type, InputShape::full, rows, columns, operand.layout};
}

Slot scales_slot(Role role, const Slot& operand, const BlockScales& scales) {
  const Block& block = scales.block;
  const InputShape shape = role == Role::a_scales ? shape_of_scales(block.rows, block.columns, InputShape::per_row)
                                                  : shape_of_scales(block.columns, block.rows, InputShape::per_column);
  const Extents counts = quantization::shape_of_scales({operand.rows, operand.columns}, block);
  // The epilogue reads only F32 scales.
  return {role,         operand.label + ".scales",
          scales.type,  scales.type == DataType::f32 ? shape : InputShape::full,
          counts[0],    counts[1],
          scales.layout};
}

void add_scaling_slots(const Slot& data, const Operand& operand, std::vector<Slot>& slots) {
  if (!operand.scales) return;
  const bool is_a = data.role == Role::a;
  const Slot scales = scales_slot(is_a ? Role::a_scales : Role::b_scales, data, *operand.scales);
  slots.push_back(scales);
  if (operand.zero_point_type)
    slots.push_back({is_a ? Role::a_zero_points : Role::b_zero_points, data.label + ".zero_points",
                     *operand.zero_point_type, InputShape::full, scales.rows, scales.columns, scales.layout});
  if (operand.has_tensor_scale)
    slots.push_back({is_a ? Role::a_tensor_scale : Role::b_tensor_scale, data.label + ".tensor_scale", DataType::f32,
                     InputShape::scalar});
}

Slot input_slot(const EpilogueInput& input, const GemmProblem& problem, const epilogue::Usage& usage) {
  Slot slot{Role::input, label_of_input(input.name), input.type, input.shape, 1, 1, input.layout, input.name};
  if (slot.varies_by_row()) slot.rows = input.rows != 0 || input.shape == InputShape::table ? input.rows : problem.m;
  if (slot.varies_by_column()) slot.columns = input.columns != 0 ? input.columns : problem.n;
  const bool is_of_lookup = usage.tables.contains(input.name) || usage.indices.contains(input.name);
  slot.needs_column_axis = !is_of_lookup || slot.columns != 1;
  slot.is_seed = usage.seeds.contains(input.name);
  if (const auto found = usage.defaults.find(input.name); found != usage.defaults.end() && !is_of_lookup)
    slot.default_value = found->second;
  return slot;
}

}  // namespace

std::vector<Slot> source_slots(const GemmProblem& problem, const epilogue::Usage& usage) {
  std::vector<Slot> slots;
  if (problem.has_product) {
    const Slot a = matrix_slot(Role::a, "a", problem.a, problem.m, problem.k);
    const Slot b = matrix_slot(Role::b, "b", problem.b, problem.k, problem.n);
    slots = {a, b};
    add_scaling_slots(a, problem.a, slots);
    add_scaling_slots(b, problem.b, slots);
    slots.push_back({Role::alpha, "alpha"});
  }
  if (problem.c) {
    slots.push_back({Role::beta, "beta"});
    slots.push_back(matrix_slot(Role::c, "c", *problem.c, problem.m, problem.n));
  }
  for (const EpilogueInput& input : problem.inputs) slots.push_back(input_slot(input, problem, usage));
  return slots;
}

std::vector<Slot> output_slots(const GemmProblem& problem, const epilogue::Graph& graph) {
  std::vector<Slot> slots;
  for (std::size_t index = 0; index < graph.outputs.size(); ++index) {
    const epilogue::Output& output = graph.outputs[index];
    const auto [rows, columns] = graph.shapes[output.node];
    Slot slot{Role::output, label_of_output(index, problem), output.type, InputShape::full, rows, columns};
    slot.needs_row_axis = output.has_row_axis;
    slot.needs_column_axis = output.has_column_axis;
    if (index == 0) {
      slot.layout = problem.d.layout;
    } else if (const std::optional<Block>& block = graph.outputs[index - 1].scale_block) {
      lay_out_as_scales(slot, *block);
    } else if (index <= problem.extra_outputs.size()) {
      slot.layout = problem.extra_outputs[index - 1].layout;
    }
    slots.push_back(std::move(slot));
  }
  return slots;
}

std::string label_of_output(std::size_t index, const GemmProblem& problem) {
  return index == 0 && problem.has_product ? "d" : fmt::format("output {}", index);
}

std::string label_of_input(std::string_view name) { return fmt::format("the input '{}'", name); }

// A GEMM loads the scales of one step of K for a whole tile, 16 bytes at a time if they lie side by side.
void lay_out_as_scales(Slot& slot, const Block& block) {
  slot.layout = block.rows == 1 ? Layout::column_major : Layout::row_major;
  if (block.rows == 1 || block.columns == 1) slot.pitch_multiple = 4;
}

Storage packed_storage(const Slot& slot, std::int64_t batch_count) {
  Storage storage{slot.type};
  const bool is_row_major = slot.layout == Layout::row_major;
  const std::int64_t pitch = round_up(is_row_major ? slot.columns : slot.rows, slot.pitch_multiple);
  if (slot.is_batched() && batch_count > 1) storage.batch_stride = pitch * (is_row_major ? slot.rows : slot.columns);
  if (slot.varies_by_row()) storage.row_stride = is_row_major ? pitch : 1;
  if (slot.varies_by_column()) storage.column_stride = is_row_major ? 1 : pitch;
  return storage;
}

std::int64_t packed_bytes(const Slot& slot, std::int64_t batch_count) {
  if (slot.shape == InputShape::value) return 0;
  const std::int64_t entries = slot.is_batched() ? batch_count : 1;
  const int bits = bits_of(slot.type);
  std::int64_t bytes = divide_up(bits, 8);
  for (const std::int64_t extent : {slot.rows, slot.columns, entries})
    if (__builtin_mul_overflow(bytes, extent, &bytes) || bytes > max_tensor_bytes)
      fail(Status::invalid_argument, "{} would hold {} x {} x {} values, which is 2^60 bytes or more; check the sizes",
           slot.label, entries, slot.rows, slot.columns);
  return bits < 8 ? divide_up(bytes * bits, 8) : bytes;
}

}  // namespace stiletto
