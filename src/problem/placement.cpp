#include "problem/placement.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <string>

#include "numeric/types.h"
#include "problem/agreement.h"
#include "problem/aliasing.h"
#include "problem/axes.h"
#include "problem/names.h"
#include "runtime/fail.h"
#include "tensor/views.h"

namespace stiletto {
namespace {

using Role = Slot::Role;

bool is_empty(const TensorView& view) { return std::ranges::count(view.shape, 0) != 0; }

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
  if (problem.groups) sizes += fmt::format(", {} groups by {}", problem.batch_count, name_of(problem.groups->kind));
  if (slot.is_positions() || (slot.role == Role::a && problem.a.is_sparse) ||
      (slot.role == Role::b && problem.b.is_sparse))
    return sizes + " and a compressed matrix";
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
    fail(Status::invalid_argument, "{} has shape {}, but with {} it must {} [{}, {}]{}{}", slot.label,
         to_string(view.shape), reason_for_shape(slot, problem), broadcasts ? "broadcast to" : "end in", slot.rows,
         slot.columns, slot.needs_row_axis && slot.needs_column_axis ? "" : ", with or without the 1",
         broadcasts && problem.groups && rows == problem.batch_count ? "; for a row per group, make it [groups, 1, n]"
                                                                     : "");
  if (slot.batch == Slot::Batch::none) {
    if (entries != 1)
      fail(Status::invalid_argument, "{} has shape {}, but all groups share it; leave out the batch axis", slot.label,
           to_string(view.shape));
    return;
  }
  const bool may_be_shared = slot.role != Role::output && !slot.has_pointers;
  if (entries != problem.batch_count && !(may_be_shared && entries == 1))
    fail(Status::invalid_argument, "{0} has shape {1}, but the batch count is {2}; give it a batch axis of {2}{3}",
         slot.label, to_string(view.shape), problem.batch_count, may_be_shared ? " or 1, or none" : "");
}

bool comes_as_image(const Slot& slot, const TensorView& view) {
  return slot.image.rank() > 0 && (slot.role == Role::a || slot.role == Role::b || view.shape.rank() > 3 ||
                                   view.shape.rank() == slot.image.rank());
}

void check_image_shape(const Slot& slot, const TensorView& view) {
  const bool broadcasts = slot.role == Role::input;
  const auto fits = [&](std::int64_t extent, std::int64_t wanted) {
    return extent == wanted || (broadcasts && extent == 1);
  };
  if (!std::ranges::equal(view.shape, slot.image, fits))
    fail(Status::invalid_argument, "{} has shape {}, but in this convolution it must {} {}", slot.label,
         to_string(view.shape), broadcasts ? "broadcast to" : "be", to_string(slot.image));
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

void check_interleave(const Slot& slot, const TensorView& view) {
  if (!slot.may_be_interleaved() || !slot.needs_row_axis || !slot.needs_column_axis || view.shape.rank() < 2 ||
      view.interleave.axis < view.shape.rank() - 2)
    fail(Status::invalid_argument,
         "{} is interleaved along axis {}, but only the rows or columns of a, b, c and the epilogue's matrices can be; "
         "copy it to a plain layout",
         slot.label, view.interleave.axis);
}

void check_memory(const Slot& slot, const TensorView& view, std::optional<Device> device) {
  if (device && view.device != *device)
    fail(Status::invalid_argument,
         "{} is on {}, but the operation runs on {}; move it there with Tensor::to, or choose another back end",
         slot.label, to_string(view.device), to_string(*device));
  (slot.role == Role::output ? check_any_output_view : check_any_view)(view, slot.label);
  if (view.interleave.group != 1 && !comes_as_image(slot, view)) check_interleave(slot, view);
  const int element_bytes = least_alignment(view.type);
  if (reinterpret_cast<std::uintptr_t>(view.data) % element_bytes != 0 && !is_empty(view))
    fail(Status::invalid_argument, "{} starts at {}, but {} values must be aligned to {} bytes", slot.label, view.data,
         name_of(view.type), element_bytes);
}

// A matrix behind an array of addresses is checked at an address that stands in for those.
std::vector<TensorView> checked_pieces(const Slot& slot, const TensorView& view, const Pieces& pieces,
                                       std::optional<Device> device) {
  if (slot.has_pointers) {
    alignas(16) static char stand_in = 0;
    TensorView entry = view;
    entry.data = &stand_in;
    if (entry.shape.rank() == 3) entry.shape[0] = 1;
    check_memory(slot, entry, device);
  }
  std::vector<TensorView> parts = views_of_pieces(view, pieces);
  for (const TensorView& part : parts) check_memory(slot, part, device);
  return parts;
}

int alignment_of(const void* data) { return 1 << std::countr_zero(reinterpret_cast<std::uintptr_t>(data) | 16); }

// Strides that are never followed keep their packed values, so that they cannot cause another plan.
void follow(const Slot& slot, const TensorView& view, const Axes& axes, Storage& storage) {
  if (is_empty(view)) return;
  const auto [batch_stride, row_stride, column_stride] = axes.steps;
  const auto [axis, group] = view.interleave;
  storage.interleave = group == 1 ? Interleave{} : Interleave{axis + 2 - view.shape.rank(), group};
  if (slot.rows > 1) storage.row_stride = row_stride;
  if (slot.columns > 1) storage.column_stride = column_stride;
  if (slot.has_pointers) return;
  storage.batch_stride = batch_stride;
  storage.alignment = alignment_of(view.data);
}

}  // namespace

Given given_for(const Slot& slot, std::size_t position, const Passed& arguments) {
  const auto if_present = [](const std::optional<TensorView>& view) { return Given{view ? &*view : nullptr}; };
  switch (slot.role) {
    case Role::output: return {&arguments.output(position), 0, &arguments.d_pieces};
    case Role::a: return {&arguments.a.data, 0, &arguments.a.pieces};
    case Role::b: return {&arguments.b.data, 0, &arguments.b.pieces};
    case Role::a_scales: return if_present(arguments.a.scales);
    case Role::b_scales: return if_present(arguments.b.scales);
    case Role::a_zero_points: return if_present(arguments.a.zero_points);
    case Role::b_zero_points: return if_present(arguments.b.zero_points);
    case Role::a_tensor_scale: return if_present(arguments.a.tensor_scale);
    case Role::b_tensor_scale: return if_present(arguments.b.tensor_scale);
    case Role::a_order: return if_present(arguments.a.order);
    case Role::b_order: return if_present(arguments.b.order);
    case Role::a_positions: return if_present(arguments.a.positions);
    case Role::b_positions: return if_present(arguments.b.positions);
    case Role::groups: return if_present(arguments.groups);
    case Role::gather: return if_present(arguments.gather);
    case Role::scatter: return if_present(arguments.scatter);
    case Role::alpha: return {nullptr, arguments.alpha.real()};
    case Role::imaginary_alpha: return {nullptr, arguments.alpha.imag()};
    case Role::beta: return {nullptr, arguments.beta.real()};
    case Role::imaginary_beta: return {nullptr, arguments.beta.imag()};
    case Role::c: return arguments.beta == 0.0 || !arguments.c ? Given{} : Given{&*arguments.c, 0, &arguments.c_pieces};
    case Role::input: break;
  }
  return given_input(slot, arguments.inputs);
}

std::vector<TensorView> views_of_pieces(const TensorView& view, const Pieces& pieces) {
  std::vector<TensorView> parts;
  if (has_pointers(pieces)) {
    for (void* const* entries : {pieces.entries, pieces.imaginary_entries})
      if (entries != nullptr)
        parts.push_back(packed_view(static_cast<const void*>(entries), DataType::u64, {axes_of(view).extents[0]},
                                    Layout::row_major, view.device));
    return parts;
  }
  for (void* data : {view.data, pieces.imaginary})
    parts.push_back({data, row_of(view.type).part_type, view.shape, view.strides, view.device, view.interleave});
  return parts;
}

void check_number(const Slot& slot, double value) {
  if (slot.is_seed && (std::abs(value) > 0x1p53 || value != std::trunc(value)))
    fail(Status::invalid_argument,
         "{} is {}, but a seed must be a whole number from -2^53 to 2^53; pass a larger one as an integer in memory",
         slot.label, value);
  if (slot.type != DataType::f64 && std::isfinite(value) && std::isinf(static_cast<float>(value)))
    fail(Status::invalid_argument, "{} is {}, which would overflow f32; keep it within 3.4e38", slot.label, value);
}

void follow_image(const Slot& slot, std::size_t position, const TensorView& view, ConvKind kind, Placement& placement) {
  const Image image = image_of(view, slot.image);
  Storage& storage = placement.storages[position];
  const auto steps = matrix_steps(image, has_pixel_rows(kind));
  if (slot.role != Role::a && slot.role != Role::b && (steps || is_empty(view))) {
    if (!steps) return;
    TensorView matrix = view;
    matrix.interleave = {};
    return follow(slot, matrix, {.steps = {0, (*steps)[0], (*steps)[1]}}, storage);
  }
  placement.images[position] = image;
  storage = {.type = slot.type, .alignment = alignment_of(view.data)};
}

PlacedArguments place(const GemmProblem& problem, std::span<const Slot> slots, const Passed& arguments,
                      std::optional<Device> device, Workspace workspace) {
  check_agreement(problem, slots, arguments);

  PlacedArguments placed;
  placed.placement.storages.reserve(slots.size());
  placed.contents.reserve(slots.size());
  if (problem.convolution) placed.placement.images.resize(slots.size());
  Aliasing aliasing(arguments.output_count(), workspace);
  for (const Slot& slot : slots) {
    const std::size_t position = placed.contents.size();
    const auto [view, value, pieces] = given_for(slot, position, arguments);
    Storage& storage = placed.placement.storages.emplace_back(packed_storage(slot, problem.batch_count));
    placed.contents.push_back({view != nullptr && !slot.has_pointers ? view->data : nullptr, value});
    if (view == nullptr) {
      check_number(slot, value);
      if (slot.role == Role::input && slot.shape != InputShape::value)
        placed.placement.left_out.push_back(static_cast<int>(position));
      continue;
    }
    const bool is_image = comes_as_image(slot, *view);
    const Axes axes = axes_in(slot, *view);
    is_image ? check_image_shape(slot, *view) : check_shape(slot, *view, axes, problem);
    check_type(slot, position, *view, problem);
    if (slot.is_in_pieces()) {
      aliasing.add_pieces(slot, checked_pieces(slot, *view, *pieces, device));
    } else {
      check_memory(slot, *view, device);
      aliasing.add(slot, *view);
    }
    if (is_image)
      follow_image(slot, position, *view, problem.convolution->kind, placed.placement);
    else
      follow(slot, *view, axes, storage);
    if (slot.is_planar && !slot.has_pointers && !is_empty(*view))
      storage.alignment = std::min(storage.alignment, alignment_of(pieces->imaginary));
  }
  return placed;
}

}  // namespace stiletto
