#include "problem/placement.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <string>

#include "problem/overlap.h"
#include "runtime/fail.h"
#include "runtime/spelling.h"

namespace stiletto {
namespace {

using Role = Slot::Role;

std::array<std::int64_t, 3> last_three(const Extents& values, std::int64_t missing) {
  std::array<std::int64_t, 3> padded = {missing, missing, missing};
  std::ranges::copy(values, padded.end() - values.rank());
  return padded;
}

Footprint footprint_of(const TensorView& view) {
  return {reinterpret_cast<std::uintptr_t>(view.data), bits_of(view.type) / 8, extents_of(view),
          last_three(view.strides, 0)};
}

std::string text_of(const Extents& values) { return fmt::format("[{}]", fmt::join(values, ", ")); }

std::string text_of(Device device) { return device.is_cuda() ? fmt::format("GPU {}", device.index) : "the host"; }

std::string text_of(const Block& block) {
  const auto side = [](std::int64_t size) { return size == Block::whole ? "whole" : std::to_string(size); };
  return fmt::format("{} x {}", side(block.rows), side(block.columns));
}

void check_scales(const char* name, const Operand& declared, const OperandView& given) {
  if (declared.scales && !given.scales)
    fail(Status::invalid_argument,
         "gemm: {0}.scales is missing, but the problem's {0} has a scale for each block of {1}", name,
         text_of(declared.scales->block));
  if (!declared.scales && given.scales)
    fail(Status::invalid_argument, "gemm: {0}.scales is given, but the problem's {0} has none; declare them there",
         name);
  if (!given.scales && given.block != Block{})
    fail(Status::invalid_argument, "gemm: {0}.block is {1}, but {0}.scales is missing; pass the scales too", name,
         text_of(given.block));
  if (declared.scales && given.block != declared.scales->block)
    fail(Status::invalid_argument, "gemm: {}.block is {}, but the problem's is {}; they must be the same", name,
         text_of(given.block), text_of(declared.scales->block));
}

void check_input_names(const GemmProblem& problem, const Inputs& inputs) {
  for (const auto& [name, input] : inputs) {
    if (std::ranges::count(problem.inputs, name, &EpilogueInput::name) != 0) continue;
    std::vector<std::string_view> declared;
    for (const EpilogueInput& known : problem.inputs) declared.emplace_back(known.name);
    const std::string suggestion = did_you_mean(name, declared);
    fail(Status::invalid_argument, "gemm: the problem declares no input '{}'{}", name,
         suggestion.empty() ? "; leave it out, or declare it" : suggestion);
  }
}

void check_c(const GemmProblem& problem, const GemmArguments& arguments) {
  if (arguments.beta == 0) return;
  if (!arguments.c)
    fail(Status::invalid_argument, "gemm: beta is {}, but c is missing; pass c, or set beta to 0", arguments.beta);
  if (!problem.c)
    fail(Status::invalid_argument, "gemm: beta is {}, but the problem has no c; declare it there, or set beta to 0",
         arguments.beta);
}

// What was passed for a slot: a tensor, or else a number.
struct Given {
  const TensorView* view = nullptr;
  double value = 0;
};

Given given_input(const Slot& slot, const Inputs& inputs) {
  const auto found = inputs.find(slot.name);
  if (found == inputs.end())
    fail(Status::invalid_argument, "gemm: {} is missing; add it to the arguments' inputs", label_of(slot));
  const auto* view = std::get_if<TensorView>(&found->second);
  if ((view == nullptr) != (slot.shape == InputShape::value))
    fail(Status::invalid_argument, "gemm: {} is a {}, but the problem declares a {}; pass that, or change its shape",
         label_of(slot), view != nullptr ? "tensor" : "number", view != nullptr ? "number" : "tensor");
  return view != nullptr ? Given{view} : Given{nullptr, std::get<double>(found->second)};
}

Given given_for(const Slot& slot, const GemmArguments& arguments) {
  const auto if_present = [](const std::optional<TensorView>& view) { return Given{view ? &*view : nullptr}; };
  switch (slot.role) {
    case Role::d: return {&arguments.d};
    case Role::a: return {&arguments.a.data};
    case Role::b: return {&arguments.b.data};
    case Role::a_scales: return if_present(arguments.a.scales);
    case Role::b_scales: return if_present(arguments.b.scales);
    case Role::alpha: return {nullptr, arguments.alpha};
    case Role::beta: return {nullptr, arguments.beta};
    case Role::c: return arguments.beta == 0 ? Given{} : if_present(arguments.c);
    case Role::input: break;
  }
  return given_input(slot, arguments.inputs);
}

std::string reason_for_shape(const Slot& slot, const GemmProblem& problem) {
  const std::string sizes = fmt::format("m={}, n={}, k={}", problem.m, problem.n, problem.k);
  const std::optional<BlockScales>& scales = slot.role == Role::a_scales ? problem.a.scales : problem.b.scales;
  if ((slot.role == Role::a_scales || slot.role == Role::b_scales) && scales)
    return fmt::format("{} and blocks of {}, counting partial ones,", sizes, text_of(scales->block));
  return sizes;
}

void check_shape(const Slot& slot, const TensorView& view, const GemmProblem& problem) {
  const bool broadcasts = slot.role == Role::input;
  check_rank(slot, view, broadcasts ? 0 : 2);
  const auto [entries, rows, columns] = extents_of(view);
  const auto fits = [&](std::int64_t extent, std::int64_t wanted) {
    return extent == wanted || (broadcasts && extent == 1);
  };
  if (!fits(rows, slot.rows) || !fits(columns, slot.columns))
    fail(Status::invalid_argument, "gemm: {} has shape {}, but with {} it must {} [{}, {}]", label_of(slot),
         text_of(view.shape), reason_for_shape(slot, problem), broadcasts ? "broadcast to" : "end in", slot.rows,
         slot.columns);
  const bool may_be_shared = slot.role != Role::d;
  if (entries != problem.batch_count && !(may_be_shared && entries == 1))
    fail(Status::invalid_argument,
         "gemm: {0} has shape {1}, but the batch count is {2}; give it a batch axis of {2}{3}", label_of(slot),
         text_of(view.shape), problem.batch_count, may_be_shared ? " or 1, or none" : "");
}

// Whether every byte has an address, and every offset leaves room in 64 bits.
bool is_addressable(const Footprint& footprint) {
  std::int64_t below = 0;
  std::int64_t above = footprint.element_bytes;
  for (int axis = 0; axis < 3; ++axis) {
    std::int64_t offset = (footprint.extents[axis] - 1) * footprint.element_bytes;
    if (__builtin_mul_overflow(offset, footprint.strides[axis], &offset)) return false;
    if (offset < -max_tensor_bytes || offset > max_tensor_bytes) return false;
    (offset < 0 ? below : above) += std::abs(offset);
  }
  return below + above <= max_tensor_bytes && footprint.address > static_cast<std::uintptr_t>(below) &&
         footprint.address + above > footprint.address;
}

Footprint checked_footprint(const Slot& slot, const TensorView& view, const GemmProblem& problem,
                            std::optional<Device> device) {
  check_shape(slot, view, problem);
  if (view.type != slot.type)
    fail(Status::invalid_argument, "gemm: {} has type {}, but the problem says {}; convert it, or change the problem",
         label_of(slot), name_of(view.type), name_of(slot.type));
  if (device && view.device != *device)
    fail(Status::invalid_argument,
         "gemm: {} is on {}, but the operation runs on {}; move it there with Tensor::to, or choose another back end",
         label_of(slot), text_of(view.device), text_of(*device));

  const Footprint footprint = footprint_of(view);
  if (footprint.is_empty()) return footprint;
  if (view.data == nullptr)
    fail(Status::invalid_argument, "gemm: {} is a null pointer with shape {}; only an empty tensor may be null",
         label_of(slot), text_of(view.shape));
  if (footprint.address % footprint.element_bytes != 0)
    fail(Status::invalid_argument, "gemm: {} starts at {}, but {} values must be aligned to {} bytes", label_of(slot),
         view.data, name_of(view.type), footprint.element_bytes);
  if (!is_addressable(footprint))
    fail(Status::invalid_argument,
         "gemm: {} has shape {} and strides {}, which reach outside the address space; strides count elements",
         label_of(slot), text_of(view.shape), text_of(view.strides));
  return footprint;
}

// Strides that are never used take their packed values, so that they cannot cause another plan.
Storage storage_of(const Slot& slot, const Footprint& footprint, std::int64_t batch_count) {
  Storage storage = packed_storage(slot, batch_count);
  if (footprint.is_empty()) return storage;
  const auto stride = [&](int axis) { return footprint.extents[axis] == 1 ? 0 : footprint.strides[axis]; };
  storage.batch_stride = stride(0);
  if (slot.rows > 1) storage.row_stride = stride(1);
  if (slot.columns > 1) storage.column_stride = stride(2);
  storage.alignment = 1 << std::countr_zero(footprint.address | 16);
  return storage;
}

const char* verb_for(Overlap found) { return found == Overlap::yes ? "overlaps" : "may overlap"; }

bool are_same_elements(const TensorView& first, const TensorView& second) {
  const Footprint one = footprint_of(first);
  const Footprint other = footprint_of(second);
  for (int axis = 0; axis < 3; ++axis)
    if (one.extents[axis] > 1 && one.strides[axis] != other.strides[axis]) return false;
  return first.data == second.data && first.type == second.type && one.extents == other.extents;
}

// D must have passed its own checks.
void check_apart_from_d(const Slot& slot, const TensorView& view, const Footprint& footprint, const TensorView& d) {
  if (slot.role == Role::d) {
    if (const Overlap found = self_overlap(footprint); found != Overlap::no)
      fail(Status::invalid_argument,
           "gemm: d, of shape {} and strides {}, {} itself; give each element its own address", text_of(d.shape),
           text_of(d.strides), verb_for(found));
  } else if (view.device == d.device && !(slot.role == Role::c && are_same_elements(view, d))) {
    if (const Overlap found = overlap(footprint, footprint_of(d)); found != Overlap::no)
      fail(Status::invalid_argument,
           "gemm: d {} {}; write to other memory, or to exactly c, with its address, type, shape and strides",
           verb_for(found), label_of(slot));
  }
}

void check_apart_from_workspace(const Slot& slot, const Footprint& footprint, Workspace workspace) {
  const auto bytes = static_cast<std::int64_t>(std::min<std::size_t>(workspace.bytes, max_tensor_bytes));
  const Footprint scratch{reinterpret_cast<std::uintptr_t>(workspace.data), 1, {1, 1, bytes}, {0, 0, 1}};
  if (const Overlap found = overlap(footprint, scratch); found != Overlap::no)
    fail(Status::invalid_argument, "gemm: the workspace {} {}; give it memory of its own", verb_for(found),
         label_of(slot));
}

}  // namespace

std::array<std::int64_t, 3> extents_of(const TensorView& view) { return last_three(view.shape, 1); }

void check_rank(const Slot& slot, const TensorView& view, int least) {
  if (view.shape.rank() < least || view.shape.rank() > 3)
    fail(Status::invalid_argument, "gemm: {} has shape {}, but it must {}[batch, rows, columns]", label_of(slot),
         text_of(view.shape), least > 0 ? "be [rows, columns] or " : "broadcast to ");
  if (view.strides.rank() != view.shape.rank())
    fail(Status::invalid_argument, "gemm: {} has shape {}, but strides {}; give one stride for each axis",
         label_of(slot), text_of(view.shape), text_of(view.strides));
}

PlacedArguments place(const GemmProblem& problem, std::span<const Slot> slots, const GemmArguments& arguments,
                      std::optional<Device> device, Workspace workspace) {
  check_scales("a", problem.a, arguments.a);
  check_scales("b", problem.b, arguments.b);
  check_c(problem, arguments);
  check_input_names(problem, arguments.inputs);

  PlacedArguments placed{{arguments.beta != 0}};
  placed.placement.storages.reserve(slots.size());
  placed.contents.reserve(slots.size());
  for (const Slot& slot : slots) {
    const auto [view, value] = given_for(slot, arguments);
    Footprint footprint;
    if (view != nullptr) {
      footprint = checked_footprint(slot, *view, problem, device);
      check_apart_from_d(slot, *view, footprint, arguments.d);
      check_apart_from_workspace(slot, footprint, workspace);
    }
    placed.placement.storages.push_back(storage_of(slot, footprint, problem.batch_count));
    placed.contents.push_back({view != nullptr ? view->data : nullptr, value});
  }
  return placed;
}

}  // namespace stiletto
