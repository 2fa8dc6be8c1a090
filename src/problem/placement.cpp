#include "problem/placement.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <string>

#include "problem/aliasing.h"
#include "problem/axes.h"
#include "runtime/fail.h"
#include "runtime/spelling.h"
#include "tensor/views.h"

namespace stiletto {
namespace {

using Role = Slot::Role;

bool is_empty(const TensorView& view) { return std::ranges::count(view.shape, 0) != 0; }

std::string text_of(const Block& block) {
  const auto side = [](std::int64_t size) { return size == Block::whole ? "whole" : std::to_string(size); };
  return fmt::format("{} x {}", side(block.rows), side(block.columns));
}

void check_presence(const char* name, const char* part, bool declared, bool given) {
  if (declared != given)
    fail(Status::invalid_argument, "{0}.{1} is {2}, but the problem's {0} says otherwise; make them agree", name, part,
         given ? "given" : "missing");
}

void check_scales(const char* name, const Operand& declared, const OperandView& given) {
  check_presence(name, "zero_points", declared.zero_point_type.has_value(), given.zero_points.has_value());
  check_presence(name, "tensor_scale", declared.has_tensor_scale, given.tensor_scale.has_value());
  if (declared.scales && !given.scales)
    fail(Status::invalid_argument, "{0}.scales is missing, but the problem's {0} has a scale for each block of {1}",
         name, text_of(declared.scales->block));
  if (!declared.scales && given.scales)
    fail(Status::invalid_argument, "{0}.scales is given, but the problem's {0} has none; declare them there", name);
  if (!given.scales && given.block != Block{})
    fail(Status::invalid_argument, "{0}.block is {1}, but {0}.scales is missing; pass the scales too", name,
         text_of(given.block));
  if (declared.scales && given.block != declared.scales->block)
    fail(Status::invalid_argument, "{}.block is {}, but the problem's is {}; they must be the same", name,
         text_of(given.block), text_of(declared.scales->block));
}

void check_input_names(const GemmProblem& problem, const Inputs& inputs) {
  for (const auto& [name, input] : inputs) {
    if (std::ranges::count(problem.inputs, name, &EpilogueInput::name) != 0) continue;
    std::vector<std::string_view> declared;
    declared.reserve(problem.inputs.size());
    for (const EpilogueInput& known : problem.inputs) declared.emplace_back(known.name);
    const std::string suggestion = did_you_mean(name, declared);
    fail(Status::invalid_argument, "the problem declares no input '{}'{}", name,
         suggestion.empty() ? "; leave it out, or declare it" : suggestion);
  }
}

void check_c(const GemmProblem& problem, const Passed& arguments) {
  if (arguments.beta == 0.0) return;
  if (!arguments.c)
    fail(Status::invalid_argument, "beta is {}, but c is missing; pass c, or set beta to 0", arguments.beta.real());
  if (!problem.c)
    fail(Status::invalid_argument, "beta is {}, but the problem has no c; declare it there, or set beta to 0",
         arguments.beta.real());
}

void check_counts(const GemmProblem& problem, std::span<const Slot> slots, const Passed& arguments) {
  const auto wanted = static_cast<std::size_t>(std::ranges::count(slots, Role::output, &Slot::role));
  if (arguments.output_count() != wanted)
    fail(Status::invalid_argument, "the epilogue has {} output{}, but the call has {}; pass one tensor for each{}",
         wanted, wanted == 1 ? "" : "s", arguments.output_count(),
         problem.has_product ? ", those after d in extra_outputs" : "");
  if (!problem.has_product && (arguments.alpha != 1.0 || arguments.beta != 0.0))
    fail(Status::invalid_argument, "alpha is {} and beta is {}, but there is no product; leave them at 1 and 0",
         arguments.alpha.real(), arguments.beta.real());
}

Given given_input(const Slot& slot, const Inputs& inputs) {
  const auto found = inputs.find(slot.input_name);
  if (found == inputs.end() && slot.default_value) return {nullptr, *slot.default_value};
  if (found == inputs.end())
    fail(Status::invalid_argument, "{} is missing; add it to the arguments' inputs", slot.label);
  const auto* view = std::get_if<TensorView>(&found->second);
  if ((view == nullptr) != (slot.shape == InputShape::value))
    fail(Status::invalid_argument, "{} is a {}, but the problem declares a {}; pass that, or change its shape",
         slot.label, view != nullptr ? "tensor" : "number", view != nullptr ? "number" : "tensor");
  return view != nullptr ? Given{view} : Given{nullptr, std::get<double>(found->second)};
}

std::string reason_for_shape(const Slot& slot, const GemmProblem& problem) {
  std::string sizes = fmt::format("m={}, n={}", problem.m, problem.n);
  if (problem.has_product) sizes += fmt::format(", k={}", problem.k);
  if (slot.role == Role::output && !problem.epilogue.empty()) return sizes + " and this epilogue";
  const bool is_of_a = slot.role == Role::a_scales || slot.role == Role::a_zero_points;
  const std::optional<BlockScales>& scales = is_of_a ? problem.a.scales : problem.b.scales;
  if ((slot.is_block_scales() || slot.is_zero_points()) && scales)
    return fmt::format("{} and blocks of {}, counting partial ones,", sizes, text_of(scales->block));
  return sizes;
}

Axes axes_in(const Slot& slot, const TensorView& view) {
  const bool is_whole_matrix = view.shape.rank() == 2 && view.shape[0] == slot.rows && view.shape[1] == slot.columns;
  if (is_whole_matrix || (slot.needs_row_axis && slot.needs_column_axis)) return axes_of(view);
  if (slot.needs_row_axis) return axes_of(view, Without::columns);
  Axes axes = axes_of(view, Without::rows);
  if (!slot.needs_column_axis && view.shape.rank() == 1) {  // Only the batch is left.
    std::swap(axes.extents[0], axes.extents[2]);
    std::swap(axes.steps[0], axes.steps[2]);
  }
  return axes;
}

void check_shape(const Slot& slot, const TensorView& view, const Axes& axes, const GemmProblem& problem) {
  const bool broadcasts = slot.role == Role::input && slot.shape != InputShape::table;
  check_rank(slot.label, view, !broadcasts && slot.needs_row_axis && slot.needs_column_axis ? 2 : 0);
  const auto [entries, rows, columns] = axes.extents;
  const auto fits = [&](std::int64_t extent, std::int64_t wanted) {
    return extent == wanted || (broadcasts && extent == 1);
  };
  if (!fits(rows, slot.rows) || !fits(columns, slot.columns))
    fail(Status::invalid_argument, "{} has shape {}, but with {} it must {} [{}, {}]{}", slot.label,
         to_string(view.shape), reason_for_shape(slot, problem), broadcasts ? "broadcast to" : "end in", slot.rows,
         slot.columns, slot.needs_row_axis && slot.needs_column_axis ? "" : ", with or without the 1");
  const bool may_be_shared = slot.role != Role::output;
  if (entries != problem.batch_count && !(may_be_shared && entries == 1))
    fail(Status::invalid_argument, "{0} has shape {1}, but the batch count is {2}; give it a batch axis of {2}{3}",
         slot.label, to_string(view.shape), problem.batch_count, may_be_shared ? " or 1, or none" : "");
}

void check_type(const Slot& slot, std::size_t position, const TensorView& view, const GemmProblem& problem) {
  if (view.type == slot.type) return;
  const bool is_extra = position > 0 && position <= problem.extra_outputs.size();
  if (slot.role == Role::output && (is_extra ? problem.extra_outputs[position - 1] : problem.d).type != slot.type)
    fail(Status::invalid_argument,
         "{0} has type {1}, but the epilogue gives {2}; pass a tensor of that type, or cast to {1} in the text",
         slot.label, name_of(view.type), name_of(slot.type));
  fail(Status::invalid_argument, "{} has type {}, but the problem says {}; convert it, or change the problem",
       slot.label, name_of(view.type), name_of(slot.type));
}

void check_memory(const Slot& slot, const TensorView& view, std::optional<Device> device) {
  if (device && view.device != *device)
    fail(Status::invalid_argument,
         "{} is on {}, but the operation runs on {}; move it there with Tensor::to, or choose another back end",
         slot.label, to_string(view.device), to_string(*device));
  (slot.role == Role::output ? check_output_view : check_view)(view, slot.label);
  const int element_bytes = std::max(bits_of(view.type) / 8, 1);
  if (reinterpret_cast<std::uintptr_t>(view.data) % element_bytes != 0 && !is_empty(view))
    fail(Status::invalid_argument, "{} starts at {}, but {} values must be aligned to {} bytes", slot.label, view.data,
         name_of(view.type), element_bytes);
}

// Strides that are never followed keep their packed values, so that they cannot cause another plan.
void follow(const Slot& slot, const TensorView& view, const Axes& axes, Storage& storage) {
  if (is_empty(view)) return;
  const auto [batch_stride, row_stride, column_stride] = axes.steps;
  storage.batch_stride = batch_stride;
  if (slot.rows > 1) storage.row_stride = row_stride;
  if (slot.columns > 1) storage.column_stride = column_stride;
  storage.alignment = 1 << std::countr_zero(reinterpret_cast<std::uintptr_t>(view.data) | 16);
}

}  // namespace

Given given_for(const Slot& slot, std::size_t position, const Passed& arguments) {
  const auto if_present = [](const std::optional<TensorView>& view) { return Given{view ? &*view : nullptr}; };
  switch (slot.role) {
    case Role::output: return {&arguments.output(position)};
    case Role::a: return {&arguments.a.data};
    case Role::b: return {&arguments.b.data};
    case Role::a_scales: return if_present(arguments.a.scales);
    case Role::b_scales: return if_present(arguments.b.scales);
    case Role::a_zero_points: return if_present(arguments.a.zero_points);
    case Role::b_zero_points: return if_present(arguments.b.zero_points);
    case Role::a_tensor_scale: return if_present(arguments.a.tensor_scale);
    case Role::b_tensor_scale: return if_present(arguments.b.tensor_scale);
    case Role::alpha: return {nullptr, arguments.alpha.real()};
    case Role::beta: return {nullptr, arguments.beta.real()};
    case Role::c: return arguments.beta == 0.0 ? Given{} : if_present(arguments.c);
    case Role::input: break;
  }
  return given_input(slot, arguments.inputs);
}

void check_number(const Slot& slot, double value) {
  if (slot.is_seed && (std::abs(value) > 0x1p53 || value != std::trunc(value)))
    fail(Status::invalid_argument,
         "{} is {}, but a seed must be a whole number from -2^53 to 2^53; pass a larger one as an integer in memory",
         slot.label, value);
  if (std::isfinite(value) && std::isinf(static_cast<float>(value)))
    fail(Status::invalid_argument, "{} is {}, which would overflow f32; keep it within 3.4e38", slot.label, value);
}

PlacedArguments place(const GemmProblem& problem, std::span<const Slot> slots, const Passed& arguments,
                      std::optional<Device> device, Workspace workspace) {
  check_counts(problem, slots, arguments);
  if (problem.has_product) {
    check_scales("a", problem.a, arguments.a);
    check_scales("b", problem.b, arguments.b);
    check_c(problem, arguments);
  }
  check_input_names(problem, arguments.inputs);

  PlacedArguments placed{{arguments.beta != 0.0}};
  placed.placement.storages.reserve(slots.size());
  placed.contents.reserve(slots.size());
  std::vector<Footprint> outputs;
  outputs.reserve(arguments.output_count());
  for (const Slot& slot : slots) {
    const std::size_t position = placed.contents.size();
    const auto [view, value] = given_for(slot, position, arguments);
    Storage& storage = placed.placement.storages.emplace_back(packed_storage(slot, problem.batch_count));
    placed.contents.push_back({view != nullptr ? view->data : nullptr, value});
    if (view == nullptr) {
      check_number(slot, value);
      if (slot.role == Role::input && slot.shape != InputShape::value)
        placed.placement.left_out.push_back(static_cast<int>(position));
      continue;
    }
    const Axes axes = axes_in(slot, *view);
    check_shape(slot, *view, axes, problem);
    check_type(slot, position, *view, problem);
    check_memory(slot, *view, device);
    const Footprint footprint(slot, *view);
    check_apart(footprint, outputs, workspace);
    if (slot.role == Role::output) outputs.push_back(footprint);
    follow(slot, *view, axes, storage);
  }
  return placed;
}

}  // namespace stiletto
