#include "problem/placement.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <string>

#include "runtime/fail.h"
#include "runtime/spelling.h"
#include "tensor/overlap.h"
#include "tensor/views.h"

namespace stiletto {
namespace {

using Role = Slot::Role;

std::array<std::int64_t, 3> last_three(const Extents& values, std::int64_t missing) {
  std::array<std::int64_t, 3> padded = {missing, missing, missing};
  std::ranges::copy(values, padded.end() - values.rank());
  return padded;
}

// The batch, row and column strides, with 0 where the view has no such axis, or one of length 1.
std::array<std::int64_t, 3> steps_of(const TensorView& view) {
  Extents strides = view.strides;
  for (int axis = 0; axis < strides.rank(); ++axis)
    if (view.shape[axis] == 1) strides[axis] = 0;
  return last_three(strides, 0);
}

bool is_empty(const TensorView& view) { return std::ranges::count(view.shape, 0) != 0; }

std::string text_of(const Block& block) {
  const auto side = [](std::int64_t size) { return size == Block::whole ? "whole" : std::to_string(size); };
  return fmt::format("{} x {}", side(block.rows), side(block.columns));
}

void check_presence(const char* name, const char* part, bool declared, bool given) {
  if (declared != given)
    fail(Status::invalid_argument, "gemm: {0}.{1} is {2}, but the problem's {0} says otherwise; make them agree", name,
         part, given ? "given" : "missing");
}

void check_scales(const char* name, const Operand& declared, const OperandView& given) {
  check_presence(name, "zero_points", declared.zero_point_type.has_value(), given.zero_points.has_value());
  check_presence(name, "tensor_scale", declared.has_tensor_scale, given.tensor_scale.has_value());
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
    declared.reserve(problem.inputs.size());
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
  const auto found = inputs.find(slot.input_name);
  if (found == inputs.end())
    fail(Status::invalid_argument, "gemm: {} is missing; add it to the arguments' inputs", slot.label);
  const auto* view = std::get_if<TensorView>(&found->second);
  if ((view == nullptr) != (slot.shape == InputShape::value))
    fail(Status::invalid_argument, "gemm: {} is a {}, but the problem declares a {}; pass that, or change its shape",
         slot.label, view != nullptr ? "tensor" : "number", view != nullptr ? "number" : "tensor");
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
    case Role::a_zero_points: return if_present(arguments.a.zero_points);
    case Role::b_zero_points: return if_present(arguments.b.zero_points);
    case Role::a_tensor_scale: return if_present(arguments.a.tensor_scale);
    case Role::b_tensor_scale: return if_present(arguments.b.tensor_scale);
    case Role::alpha: return {nullptr, arguments.alpha};
    case Role::beta: return {nullptr, arguments.beta};
    case Role::c: return arguments.beta == 0 ? Given{} : if_present(arguments.c);
    case Role::input: break;
  }
  return given_input(slot, arguments.inputs);
}

std::string reason_for_shape(const Slot& slot, const GemmProblem& problem) {
  std::string sizes = fmt::format("m={}, n={}, k={}", problem.m, problem.n, problem.k);
  const bool is_of_a = slot.role == Role::a_scales || slot.role == Role::a_zero_points;
  const std::optional<BlockScales>& scales = is_of_a ? problem.a.scales : problem.b.scales;
  if ((slot.is_block_scales() || slot.is_zero_points()) && scales)
    return fmt::format("{} and blocks of {}, counting partial ones,", sizes, text_of(scales->block));
  return sizes;
}

void check_shape(const Slot& slot, const TensorView& view, const GemmProblem& problem) {
  const bool broadcasts = slot.role == Role::input;
  check_rank(slot.label, view, broadcasts ? 0 : 2);
  const auto [entries, rows, columns] = extents_of(view);
  const auto fits = [&](std::int64_t extent, std::int64_t wanted) {
    return extent == wanted || (broadcasts && extent == 1);
  };
  if (!fits(rows, slot.rows) || !fits(columns, slot.columns))
    fail(Status::invalid_argument, "gemm: {} has shape {}, but with {} it must {} [{}, {}]", slot.label,
         to_string(view.shape), reason_for_shape(slot, problem), broadcasts ? "broadcast to" : "end in", slot.rows,
         slot.columns);
  const bool may_be_shared = slot.role != Role::d;
  if (entries != problem.batch_count && !(may_be_shared && entries == 1))
    fail(Status::invalid_argument,
         "gemm: {0} has shape {1}, but the batch count is {2}; give it a batch axis of {2}{3}", slot.label,
         to_string(view.shape), problem.batch_count, may_be_shared ? " or 1, or none" : "");
}

void check_tensor(const Slot& slot, const TensorView& view, const GemmProblem& problem, std::optional<Device> device) {
  check_shape(slot, view, problem);
  if (view.type != slot.type)
    fail(Status::invalid_argument, "gemm: {} has type {}, but the problem says {}; convert it, or change the problem",
         slot.label, name_of(view.type), name_of(slot.type));
  if (device && view.device != *device)
    fail(Status::invalid_argument,
         "gemm: {} is on {}, but the operation runs on {}; move it there with Tensor::to, or choose another back end",
         slot.label, to_string(view.device), to_string(*device));
  try {
    (slot.role == Role::d ? check_output_view : check_view)(view, slot.label);
  } catch (const Error& error) {
    fail(error.status(), "gemm: {}", error.what());
  }
  const int element_bytes = std::max(bits_of(view.type) / 8, 1);
  if (reinterpret_cast<std::uintptr_t>(view.data) % element_bytes != 0 && !is_empty(view))
    fail(Status::invalid_argument, "gemm: {} starts at {}, but {} values must be aligned to {} bytes", slot.label,
         view.data, name_of(view.type), element_bytes);
}

void check_number(const Slot& slot, double value) {
  if (std::isfinite(value) && std::isinf(static_cast<float>(value)))
    fail(Status::invalid_argument, "gemm: {} is {}, which would overflow f32; keep it within 3.4e38", slot.label,
         value);
}

// Strides that are never followed take their packed values, so that they cannot cause another plan.
Storage storage_of(const Slot& slot, const TensorView* view, std::int64_t batch_count) {
  Storage storage = packed_storage(slot, batch_count);
  if (view == nullptr || is_empty(*view)) return storage;
  const auto [batch_stride, row_stride, column_stride] = steps_of(*view);
  storage.batch_stride = batch_stride;
  if (slot.rows > 1) storage.row_stride = row_stride;
  if (slot.columns > 1) storage.column_stride = column_stride;
  storage.alignment = 1 << std::countr_zero(reinterpret_cast<std::uintptr_t>(view->data) | 16);
  return storage;
}

const char* verb_for(Overlap found) { return found == Overlap::yes ? "overlaps" : "may overlap"; }

// D must have passed its own checks.
void check_apart_from_d(const Slot& slot, const TensorView& view, const TensorView& d) {
  if (slot.role == Role::d) return;
  if (slot.role == Role::c && view.data == d.data && view.type == d.type && steps_of(view) == steps_of(d)) return;
  if (const Overlap found = overlap(view, d); found != Overlap::no)
    fail(Status::invalid_argument,
         "gemm: d {} {}; write to other memory, or to exactly c, with its address, type, shape and strides",
         verb_for(found), slot.label);
}

void check_apart_from_workspace(const Slot& slot, const TensorView& view, Workspace workspace) {
  if (workspace.data == nullptr) return;
  const auto bytes = static_cast<std::int64_t>(std::min<std::size_t>(workspace.bytes, max_tensor_bytes));
  const TensorView scratch{workspace.data, DataType::e4m3, {bytes}, {1}, view.device};  // Any type of one byte.
  if (const Overlap found = overlap(view, scratch); found != Overlap::no)
    fail(Status::invalid_argument, "gemm: the workspace {} {}; give it memory of its own", verb_for(found), slot.label);
}

}  // namespace

std::array<std::int64_t, 3> extents_of(const TensorView& view) { return last_three(view.shape, 1); }

void check_rank(std::string_view label, const TensorView& view, int least) {
  if (view.shape.rank() < least || view.shape.rank() > 3)
    fail(Status::invalid_argument, "gemm: {} has shape {}, but it must {}[batch, rows, columns]", label,
         to_string(view.shape), least > 0 ? "be [rows, columns] or " : "broadcast to ");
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
    if (view != nullptr) {
      check_tensor(slot, *view, problem, device);
      check_apart_from_d(slot, *view, arguments.d);
      check_apart_from_workspace(slot, *view, workspace);
    } else {
      check_number(slot, value);
    }
    placed.placement.storages.push_back(storage_of(slot, view, problem.batch_count));
    placed.contents.push_back({view != nullptr ? view->data : nullptr, value});
  }
  return placed;
}

}  // namespace stiletto
