#include "problem/validation.h"

#include <algorithm>
#include <span>
#include <string>

#include "problem/slots.h"
#include "runtime/fail.h"

namespace stiletto {
namespace {

// Each role takes the first few of these.
constexpr DataType float_types[] = {DataType::f32, DataType::f16, DataType::bf16, DataType::e4m3, DataType::e5m2};

std::span<const DataType> accepted_types(const Slot& slot) {
  const std::span<const DataType> all = float_types;
  if (slot.shape == InputShape::value || slot.role == Slot::Role::a_scales || slot.role == Slot::Role::b_scales)
    return all.first(1);
  return slot.role == Slot::Role::c || slot.role == Slot::Role::d ? all.first(3) : all;
}

void check_type(const Slot& slot) {
  const std::span<const DataType> accepted = accepted_types(slot);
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
  if (!operand.scales) return;
  const Block& block = operand.scales->block;
  if (block.rows <= 0 || block.columns <= 0)
    fail(Status::invalid_argument,
         "gemm: the scale block of {} is {} x {}; each side must be positive, or Block::whole", name, block.rows,
         block.columns);
}

void check_unscaled(const char* name, const Operand& operand) {
  if (operand.scales)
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
  for (const Slot& slot : slots_of(problem)) {
    check_type(slot);
    check_layout(slot);
    packed_bytes(slot, problem.batch_count);
  }
}

}  // namespace stiletto
