#include "problem/validation.h"

#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include "numeric/types.h"
#include "problem/slots.h"
#include "quantize/checks.h"
#include "runtime/fail.h"

namespace stiletto {
namespace {

// Most roles take the first few of these.
constexpr DataType element_types[] = {DataType::f32,  DataType::f16,  DataType::bf16, DataType::e4m3, DataType::e5m2,
                                      DataType::e2m3, DataType::e3m2, DataType::e2m1, DataType::s8,   DataType::s4,
                                      DataType::s2,   DataType::u8,   DataType::u4,   DataType::u2};
constexpr DataType zero_point_types[] = {DataType::s32, DataType::s16, DataType::s8, DataType::s4, DataType::s2,
                                         DataType::u32, DataType::u16, DataType::u8, DataType::u4, DataType::u2};

std::span<const DataType> accepted_types(const Slot& slot, const GemmProblem& problem) {
  using Role = Slot::Role;
  const std::span<const DataType> all = element_types;
  if (slot.is_block_scales()) return quantization::scale_types;
  if (slot.is_zero_points()) return zero_point_types;
  if (slot.shape == InputShape::value) return all.first(1);
  if ((slot.role == Role::a && problem.a.scales) || (slot.role == Role::b && problem.b.scales)) return all;
  return all.first(slot.role == Role::c || slot.role == Role::d ? 3 : 5);
}

void check_type(const Slot& slot, const GemmProblem& problem) {
  const std::span<const DataType> accepted = accepted_types(slot, problem);
  if (std::ranges::count(accepted, slot.type) != 0) return;
  std::string choices(name_of(accepted.front()));
  for (const DataType type : accepted.subspan(1))
    choices += fmt::format("{}{}", type == accepted.back() ? " or " : ", ", name_of(type));
  fail(Status::not_supported, "gemm: {} has type {}, which is not supported {}; use {}", slot.label, name_of(slot.type),
       slot.shape == InputShape::value ? "for a number passed by value" : "there", choices);
}

void check_layout(const Slot& slot) {
  if (slot.layout != Layout::row_major && slot.layout != Layout::column_major)
    fail(Status::not_supported, "gemm: {} has layout {}, which is not supported; copy it to or from row or column",
         slot.label, name_of(slot.layout));
}

void check_size(const char* name, std::int64_t size) {
  if (size < 0) fail(Status::invalid_argument, "gemm: {} is {}; it must be 0 or more", name, size);
}

void check_block(const char* name, const Operand& operand) {
  if (!operand.scales && (operand.zero_point_type || operand.has_tensor_scale))
    fail(Status::invalid_argument, "gemm: {} has zero points or a tensor scale, but no scales; add those", name);
  if (operand.zero_point_type && format_of(operand.type).is_float())
    fail(Status::invalid_argument, "gemm: {} has zero points and type {}; leave them out, or use integers", name,
         name_of(operand.type));
  if (!operand.scales) return;
  const Block& block = operand.scales->block;
  if (block.rows <= 0 || block.columns <= 0)
    fail(Status::invalid_argument,
         "gemm: the scale block of {} is {} x {}; each side must be positive, or Block::whole", name, block.rows,
         block.columns);
}

void check_unscaled(const char* name, const Operand& operand) {
  if (operand.scales || operand.zero_point_type || operand.has_tensor_scale)
    fail(Status::not_supported, "gemm: {} has scales, which only a and b can have; scale in the epilogue instead",
         name);
}

}  // namespace

void validate(const GemmProblem& problem) {
  check_size("m", problem.m);
  check_size("n", problem.n);
  check_size("k", problem.k);
  check_size("batch_count", problem.batch_count);
  check_block("a", problem.a);
  check_block("b", problem.b);
  if (problem.c) check_unscaled("c", *problem.c);
  check_unscaled("d", problem.d);
  std::vector<Slot> slots = slots_of(problem);
  // D's type is often a default that follows from A's, and then A's is the one to change.
  std::ranges::stable_partition(
      slots, [](const Slot& slot) { return slot.role == Slot::Role::a || slot.role == Slot::Role::b; });
  for (const Slot& slot : slots) {
    check_type(slot, problem);
    check_layout(slot);
    packed_bytes(slot, problem.batch_count);
  }
}

}  // namespace stiletto
