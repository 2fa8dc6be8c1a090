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

Slot input_slot(const EpilogueInput& input, const GemmProblem& problem) {
  Slot slot{Role::input, label_of_input(input.name), input.type, input.shape, 1, 1, input.layout, input.name};
  if (slot.varies_by_row()) slot.rows = problem.m;
  if (slot.varies_by_column()) slot.columns = problem.n;
  return slot;
}

}  // namespace

std::vector<Slot> slots_of(const GemmProblem& problem) {
  const Slot a = matrix_slot(Role::a, "a", problem.a, problem.m, problem.k);
  const Slot b = matrix_slot(Role::b, "b", problem.b, problem.k, problem.n);
  std::vector<Slot> slots = {matrix_slot(Role::d, "d", problem.d, problem.m, problem.n), a, b};
  add_scaling_slots(a, problem.a, slots);
  add_scaling_slots(b, problem.b, slots);
  slots.push_back({Role::alpha, "alpha"});
  if (problem.c) {
    slots.push_back({Role::beta, "beta"});
    slots.push_back(matrix_slot(Role::c, "c", *problem.c, problem.m, problem.n));
  }
  for (const EpilogueInput& input : problem.inputs) slots.push_back(input_slot(input, problem));
  return slots;
}

std::string label_of_input(std::string_view name) { return fmt::format("the input '{}'", name); }

Storage packed_storage(const Slot& slot, std::int64_t batch_count) {
  Storage storage{slot.type};
  if (slot.is_batched() && batch_count > 1) storage.batch_stride = slot.rows * slot.columns;
  if (slot.varies_by_row()) storage.row_stride = slot.layout == Layout::row_major ? slot.columns : 1;
  if (slot.varies_by_column()) storage.column_stride = slot.layout == Layout::row_major ? 1 : slot.rows;
  return storage;
}

std::int64_t packed_bytes(const Slot& slot, std::int64_t batch_count) {
  if (slot.shape == InputShape::value) return 0;
  const std::int64_t entries = slot.is_batched() ? batch_count : 1;
  const int bits = bits_of(slot.type);
  std::int64_t bytes = divide_up(bits, 8);
  for (const std::int64_t extent : {slot.rows, slot.columns, entries})
    if (__builtin_mul_overflow(bytes, extent, &bytes) || bytes > max_tensor_bytes)
      fail(Status::invalid_argument,
           "gemm: {} would hold {} x {} x {} values, which is 2^60 bytes or more; check the sizes", slot.label, entries,
           slot.rows, slot.columns);
  return bits < 8 ? divide_up(bytes * bits, 8) : bytes;
}

}  // namespace stiletto
