#include "problem/validation.h"

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "epilogue/parser.h"
#include "numeric/types.h"
#include "problem/axes.h"
#include "problem/caller.h"
#include "problem/combinations.h"
#include "problem/convolution.h"
#include "problem/grouping.h"
#include "quantize/checks.h"
#include "runtime/fail.h"
#include "tensor/views.h"

namespace stiletto {
namespace {

using Role = Slot::Role;

constexpr DataType zero_point_types[] = {DataType::s32, DataType::s16, DataType::s8, DataType::s4, DataType::s2,
                                         DataType::u32, DataType::u16, DataType::u8, DataType::u4, DataType::u2};
constexpr DataType index_types[] = {DataType::s32, DataType::s64};
constexpr DataType number_types[] = {DataType::f32, DataType::f64};

// Every float, and the integers whose products a sum in S32 has room for.
std::span<const DataType> operand_types() {
  static const std::vector<DataType> types = [] {
    std::vector<DataType> found;
    for (const TypeRow& row : type_rows)
      if (row.format.is_float() || (row.format.bits <= 8 && !is_complex(row.type))) found.push_back(row.type);
    return found;
  }();
  return types;
}

// Empty if any will do.
std::span<const DataType> accepted_types(const Slot& slot) {
  if (slot.is_block_scales()) return quantization::scale_types;
  if (slot.is_zero_points()) return zero_point_types;
  if (slot.is_of_groups()) return index_types;
  if (slot.shape == InputShape::value) return number_types;
  if (slot.role == Role::a || slot.role == Role::b) return operand_types();
  return {};
}

void check_type(const Slot& slot) {
  const std::string_view name = name_of(slot.type);
  const std::span<const DataType> accepted = accepted_types(slot);
  if (accepted.empty() || std::ranges::count(accepted, slot.type) != 0) return;
  std::string choices(name_of(accepted.front()));
  for (const DataType type : accepted.subspan(1))
    choices += fmt::format("{}{}", type == accepted.back() ? " or " : ", ", name_of(type));
  fail(Status::not_supported, "{} has type {}, which is not supported {}; use {}", slot.label, name,
       slot.shape == InputShape::value ? "for a number passed by value" : "there", choices);
}

void check_layout(std::string_view label, Layout layout, bool may_be_interleaved) {
  if (const std::optional<MatrixLayout> matrix = matrix_layout(layout);
      !matrix || (matrix->group != 1 && !may_be_interleaved))
    fail(Status::not_supported, "{} has layout {}, which is not supported; copy it to or from row or column", label,
         name_of(layout));
}

void check_layout(const Slot& slot) {
  if (!slot.lies_as_image) return check_layout(slot.label, slot.layout, slot.may_be_interleaved());
  on_behalf_of(slot.label.c_str(), [&] { packed_strides(slot.image, slot.layout); });
}

void check_pieces(const Slot& slot) {
  if (slot.has_pointers && slot.batch == Slot::Batch::none)
    fail(Status::invalid_argument, "{} has an address for each entry, but the groups share it; pass it in one piece",
         slot.label);
  if (slot.is_planar && !is_complex(slot.type))
    fail(Status::invalid_argument, "{} has imaginary parts, but type {}; give it a complex type, or leave them out",
         slot.label, name_of(slot.type));
}

void check_size(const char* name, std::int64_t size) {
  if (size < 0) fail(Status::invalid_argument, "{} is {}; it must be 0 or more", name, size);
}

void check_block(const char* name, const Operand& operand) {
  if (!operand.scales && (operand.zero_point_type || operand.has_tensor_scale))
    fail(Status::invalid_argument, "{} has zero points or a tensor scale, but no scales; add those", name);
  if (operand.zero_point_type && format_of(operand.type).is_float())
    fail(Status::invalid_argument, "{} has zero points and type {}; leave them out, or use integers", name,
         name_of(operand.type));
  if (!operand.scales) return;
  const Block& block = operand.scales->block;
  if (block.rows <= 0 || block.columns <= 0)
    fail(Status::invalid_argument, "the scale block of {} is {} x {}; each side must be positive, or Block::whole",
         name, block.rows, block.columns);
}

void check_plain(std::string_view label, const Operand& operand) {
  if (operand.scales || operand.zero_point_type || operand.has_tensor_scale)
    fail(Status::not_supported,
         "{} has scales, which only the operands can have; scale or quantize in the epilogue instead", label);
  if (operand.is_sparse || operand.is_reordered)
    fail(Status::not_supported, "{} is sparse or reordered, which only the operands can be; make it a plain matrix",
         label);
}

void check_extra_output(std::string_view label, const Operand& operand) {
  check_plain(label, operand);
  if (operand.form != Form{} || operand.is_planar || operand.has_pointers)
    fail(Status::not_supported, "{} has a form or pieces, which of the outputs only the first can have; leave them out",
         label);
}

void check_sizes(const GemmProblem& problem) {
  check_size("m", problem.m);
  check_size("n", problem.n);
  check_size("k", problem.k);
  check_size("batch_count", problem.batch_count);
  if (!problem.has_product && problem.k != 0)
    fail(Status::invalid_argument, "k is {}, but the problem has no product; set k to 0", problem.k);
  if (!problem.has_product && problem.c)
    fail(Status::invalid_argument, "the problem has a c, but no product to add it to; declare it as an input");
}

// All that the parser relies on.
std::vector<Slot> checked_sources(const GemmProblem& problem, const epilogue::Usage& usage) {
  if (problem.convolution) check_convolution(problem);
  check_sizes(problem);
  if (problem.has_product) {
    check_block(tensor_names(problem).a, problem.a);
    check_block(tensor_names(problem).b, problem.b);
    check_groups(problem);
  }
  check_combinations(problem);
  // D's type is often a default that follows from A's, and then A's is the one to change. So D comes last.
  std::vector<Slot> slots = source_slots(problem, usage);
  for (const Slot& slot : slots) {
    check_type(slot);
    check_layout(slot);
  }
  if (problem.c) check_plain("c", *problem.c);
  check_plain(label_of_output(0, problem), problem.d);
  for (std::size_t index = 0; index < problem.extra_outputs.size(); ++index)
    check_extra_output(label_of_output(index + 1, problem), problem.extra_outputs[index]);
  return slots;
}

void check_memory(const GemmProblem& problem, const ValidProblem& valid) {
  for (const Slot& slot : valid.slots) packed_bytes(slot, problem.batch_count);
  // An engine may keep any of these in its workspace.
  Slot value{Slot::Role::output, "a value of the epilogue", valid.graph.precision, InputShape::full, problem.m,
             problem.n};
  if (shares_rows(problem)) value.batch = Slot::Batch::none;
  packed_bytes(value, problem.batch_count);
  for (const epilogue::Shape& shape : valid.graph.shapes) {
    value.rows = shape.rows;
    value.columns = shape.columns;
    packed_bytes(value, problem.batch_count);
  }
}

}  // namespace

ValidProblem validate(const GemmProblem& problem) {
  const epilogue::Usage usage = epilogue::usage_of(problem.epilogue);
  const std::vector<Slot> sources = on_behalf_of(caller_of(problem), [&] { return checked_sources(problem, usage); });
  ValidProblem valid{epilogue::parse(problem)};
  valid.slots = output_slots(problem, valid.graph);
  valid.slots.insert(valid.slots.end(), sources.begin(), sources.end());
  for (Slot& slot : valid.slots)
    if (slot.shape == InputShape::value) slot.type = valid.graph.precision;
  on_behalf_of(caller_of(problem), [&] {
    if (problem.extra_outputs.size() >= valid.graph.outputs.size())
      fail(Status::invalid_argument, "{} outputs are given, but the epilogue has {}; return more, or leave some out",
           problem.extra_outputs.size() + 1, valid.graph.outputs.size());
    for (std::size_t index = 0; index < valid.graph.outputs.size(); ++index) check_layout(valid.slots[index]);
    std::ranges::for_each(valid.slots, check_pieces);
    check_memory(problem, valid);
  });
  return valid;
}

}  // namespace stiletto
