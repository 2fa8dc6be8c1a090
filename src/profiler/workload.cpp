#include "profiler/workload.h"

#include <algorithm>
#include <utility>

#include "numeric/types.h"
#include "problem/axes.h"
#include "problem/validation.h"
#include "profiler/host_memory.h"
#include "profiler/input_data.h"
#include "runtime/device.h"
#include "runtime/fail.h"
#include "runtime/integers.cuh"
#include "runtime/memory.h"
#include "tensor/views.h"

namespace stiletto::profiler {
namespace {

using Role = Slot::Role;

// Limits for tiny problems, and for those whose output dwarfs their inputs and clears L2 by itself.
constexpr std::size_t max_copies = 1024;
constexpr std::size_t max_rotation_bytes = 4'000'000'000;
constexpr double max_bytes = 0x1p56;                  // Beyond any machine, and far from overflow.
constexpr double input_value = 0.75, seed_value = 7;  // Of an epilogue's input that is passed by value.

Extents shape_of(const Slot& slot, std::int64_t batch_count) {
  if (slot.lies_as_image) return slot.image;
  if (slot.is_of_groups()) return {slot.rows};
  if (slot.is_batched()) return {batch_count, slot.rows, slot.columns};
  if (slot.role != Role::input || slot.varies_by_row()) return {slot.rows, slot.columns};
  return slot.varies_by_column() ? Extents{slot.columns} : Extents{};
}

// The kernels that decode weights read their scales and zero points where they lie, if the lines start on 16 bytes.
int pitch_multiple_of(const Slot& slot) {
  const bool is_decoded = slot.is_zero_points() || (slot.is_block_scales() && slot.type != DataType::f32);
  return is_decoded && slot.is_matrix() ? 128 / bits_of(slot.type) : slot.pitch_multiple;
}

// Places tensors one after another. Without memory it only measures.
class Arena {
 public:
  Arena(std::byte* memory, Device device) : memory_(memory), device_(device) {}

  TensorView place(const Slot& slot, std::int64_t batch_count, Pieces& pieces) {
    const Extents shape = shape_of(slot, batch_count);
    Extents padded = shape;
    const Layout layout = shape.rank() < 2 ? Layout::row_major : slot.layout;
    if (const int multiple = pitch_multiple_of(slot); multiple > 1) {
      std::int64_t& pitch = padded[matrix_layout(layout).value_or(MatrixLayout{}).is_row_major ? -1 : -2];
      pitch = round_up(pitch, multiple);
    }
    TensorView view = packed_view(nullptr, slot.is_planar ? row_of(slot.type).part_type : slot.type, padded, layout);
    const std::size_t bytes = byte_span(view).size();
    view = {take(bytes), slot.type, shape, view.strides, device_, view.interleave};
    if (slot.is_planar) pieces.imaginary = take(bytes);
    return view;
  }

  void* take(std::size_t bytes) {
    if (static_cast<double>(used_) + static_cast<double>(bytes) > max_bytes)
      fail(Status::out_of_memory, "a tensor of {} bytes does not fit in memory; use smaller sizes", bytes);
    const std::size_t start = std::exchange(used_, used_ + round_up(std::max<std::size_t>(bytes, 1), 256));
    return memory_ != nullptr ? memory_ + start : nullptr;
  }

  std::size_t used() const { return used_; }

 private:
  std::byte* memory_;
  Device device_;
  std::size_t used_ = 0;
};

void place_source(Arena& arena, const Slot& slot, std::int64_t batch_count, GemmArguments& arguments) {
  if (slot.shape == InputShape::value) {
    if (slot.role == Role::input) arguments.inputs[slot.input_name] = slot.is_seed ? seed_value : input_value;
    return;
  }
  OperandView &a = arguments.a, &b = arguments.b;
  Pieces& pieces = slot.role == Role::a ? a.pieces : slot.role == Role::b ? b.pieces : arguments.c_pieces;
  const TensorView view = arena.place(slot, batch_count, pieces);
  const std::pair<Role, std::optional<TensorView>*> optional_views[] = {{Role::a_scales, &a.scales},
                                                                        {Role::a_zero_points, &a.zero_points},
                                                                        {Role::a_tensor_scale, &a.tensor_scale},
                                                                        {Role::a_order, &a.order},
                                                                        {Role::a_positions, &a.positions},
                                                                        {Role::b_scales, &b.scales},
                                                                        {Role::b_zero_points, &b.zero_points},
                                                                        {Role::b_tensor_scale, &b.tensor_scale},
                                                                        {Role::b_order, &b.order},
                                                                        {Role::b_positions, &b.positions},
                                                                        {Role::groups, &arguments.groups},
                                                                        {Role::gather, &arguments.gather},
                                                                        {Role::scatter, &arguments.scatter},
                                                                        {Role::c, &arguments.c}};
  for (const auto& [role, field] : optional_views)
    if (role == slot.role) *field = view;
  if (slot.role == Role::a) a.data = view;
  if (slot.role == Role::b) b.data = view;
  if (slot.role == Role::input) arguments.inputs[slot.input_name] = view;
}

GemmArguments place_sources(Arena& arena, const Case& work, const GemmProblem& problem, std::span<const Slot> slots) {
  GemmArguments arguments{.alpha = work.alpha, .beta = work.beta};
  for (const Slot& slot : slots) {
    if (slot.role == Role::b && work.b_is_a) {
      arguments.b = arguments.a.transposed();
    } else if (slot.role != Role::output) {
      place_source(arena, slot, problem.batch_count, arguments);
    }
  }
  for (const auto& [view, operand] : {std::pair{&arguments.a, &problem.a}, {&arguments.b, &problem.b}}) {
    view->form = operand->form;
    if (operand->scales) view->block = operand->scales->block;
  }
  return arguments;
}

void place_outputs(Arena& arena, std::span<const Slot> slots, std::int64_t batch_count, GemmArguments& arguments) {
  arguments.d = arena.place(slots.front(), batch_count, arguments.d_pieces);
  for (const Slot& slot : slots.subspan(1))
    if (slot.role == Role::output)
      arguments.extra_outputs.push_back(arena.place(slot, batch_count, arguments.d_pieces));
}

void add_pointer_arrays(const GemmProblem& problem, GemmArguments& arguments, Arena& arena, bool is_real) {
  const auto add = [&](const Operand& operand, const TensorView& view, Pieces& pieces) {
    if (!operand.has_pointers) return;
    const std::size_t count = problem.batch_count, planes = operand.is_planar ? 2 : 1;
    void* const array = arena.take(planes * count * sizeof(void*));
    if (!is_real) return;
    std::vector<void*> addresses;
    for (const TensorView& plane : planes_of(view, pieces)) {
      const std::int64_t bits = plane.strides[0] * bits_of(plane.type);
      if (count > 1 && bits % 8 != 0)
        fail(Status::not_supported, "an array of pointers needs entries of whole bytes; use even sizes");
      for (std::size_t entry = 0; entry < count; ++entry)
        addresses.push_back(static_cast<std::byte*>(plane.data) + entry * bits / 8);
    }
    copy_bytes(static_cast<const void*>(addresses.data()), Device::host(), array, view.device,
               addresses.size() * sizeof(void*));
    pieces.entries = static_cast<void* const*>(array);
    if (operand.is_planar) pieces = {.entries = pieces.entries, .imaginary_entries = pieces.entries + count};
  };
  add(problem.a, arguments.a.data, arguments.a.pieces);
  add(problem.b, arguments.b.data, arguments.b.pieces);
  if (problem.c && arguments.c) add(*problem.c, *arguments.c, arguments.c_pieces);
  add(problem.d, arguments.d, arguments.d_pieces);
}

// The inputs exceed three times the cache. Two at least, so that one launch does not write where the one before it
// still does.
std::size_t copies_to_leave_cache(std::size_t cache_bytes, std::size_t input_bytes, std::size_t copy_bytes) {
  if (cache_bytes == 0 || input_bytes == 0) return 1;
  const std::size_t wanted = std::clamp<std::size_t>(3 * cache_bytes / input_bytes + 1, 2, max_copies);
  return std::clamp<std::size_t>(max_rotation_bytes / copy_bytes, 1, wanted);
}

}  // namespace

Workload::Workload(Case work, Device device, const WorkloadOptions& options)
    : Workload(std::move(work), device, options, [&](const Workload& unfilled) {
        if (options.fills_on_host && device.is_cuda()) {
          WorkloadOptions one_copy = options;
          one_copy.copy_count = 1;
          return unfilled.take_first_copy_of(Workload(unfilled.work(), Device::host(), one_copy));
        }
        for (std::size_t index = 0; index < unfilled.products().size(); ++index)
          fill_sources(unfilled.work(), index, unfilled.products()[index], options);
      }) {}

Workload::Workload(Case work, Device device, const WorkloadOptions& options, const Contents& fill)
    : work_(std::move(work)), device_(device) {
  const std::vector<GemmProblem>& problems = work_.products;
  std::vector<ValidProblem> valid(problems.size());
  std::ranges::transform(problems, valid.begin(), validate);
  const auto add_copy = [&](Arena& arena) {
    const std::size_t first = arguments_.size(), start = arena.used();
    for (std::size_t index = 0; index < problems.size(); ++index)
      arguments_.push_back(place_sources(arena, work_, problems[index], valid[index].slots));
    input_bytes_ = arena.used() - start;
    for (std::size_t index = 0; index < problems.size(); ++index)
      place_outputs(arena, valid[index].slots, problems[index].batch_count, arguments_[first + index]);
    output_bytes_ = arena.used() - start - input_bytes_;
  };
  const auto add_all_pointer_arrays = [&](Arena& arena, bool is_real) {
    for (std::size_t index = 0; index < arguments_.size(); ++index)
      add_pointer_arrays(problems[index % problems.size()], arguments_[index], arena, is_real);
  };

  Arena measure(nullptr, device);
  add_copy(measure);
  const std::size_t stride = measure.used();
  add_all_pointer_arrays(measure, false);
  std::size_t count = options.copy_count;
  const std::int64_t cache_bytes =
      options.cache_bytes.value_or(device.is_cuda() ? gpu_properties(device.index).l2_bytes : 0);
  if (count == 0) count = copies_to_leave_cache(cache_bytes, input_bytes_, stride);
  if (static_cast<double>(measure.used()) * static_cast<double>(count) > max_bytes)
    fail(Status::out_of_memory, "{} copies of {} bytes do not fit in memory; use fewer", count, stride);

  // One allocation, so that too little memory is found out before any of it is touched.
  memory_ = allocate_checked(device, measure.used() * count);
  auto* const memory = static_cast<std::byte*>(memory_.get());
  Arena arena(memory, device);
  arguments_.clear();
  arguments_.reserve(count * problems.size());
  for (std::size_t copy = 0; copy < count; ++copy) add_copy(arena);

  fill(*this);
  for (std::size_t done = 1; done < count && stride > 0; done *= 2)
    copy_bytes(memory, device, memory + done * stride, device, std::min(done, count - done) * stride);
  add_all_pointer_arrays(arena, true);
}

Workload Workload::copy_on(Device device) const {
  return {work_, device, {.copy_count = 1}, [&](const Workload& unfilled) { unfilled.take_first_copy_of(*this); }};
}

void Workload::take_first_copy_of(const Workload& other) const {
  copy_bytes(other.memory_.get(), other.device_, memory_.get(), device_, input_bytes_ + output_bytes_);
}

void Workload::poison_output() const {
  fill_bytes(static_cast<std::byte*>(memory_.get()) + input_bytes_, device_, 0xff, output_bytes_);
}

std::vector<TensorView> outputs_in(const GemmArguments& arguments) {
  std::vector<TensorView> outputs = {arguments.d};
  outputs.insert(outputs.end(), arguments.extra_outputs.begin(), arguments.extra_outputs.end());
  return outputs;
}

std::shared_ptr<void> allocate_checked(Device device, std::size_t bytes) {
  if (device.is_cuda()) return allocate(device, bytes);
  require_host_memory(static_cast<double>(bytes), "for the tensors");
  std::shared_ptr<void> memory = allocate(device, bytes);
  fill_bytes(memory.get(), device, 0, bytes);  // Until then the pages would count as free.
  return memory;
}

Launch launch_of(const Operation& operation, const Workload& workload) {
  operation.prepare();
  const std::size_t bytes = operation.workspace_bytes(workload.arguments());
  return [operation, &workload, bytes, workspace = allocate_checked(workload.device(), bytes)](
             int copy, Stream stream) { operation.run(workload.arguments(copy), stream, {workspace.get(), bytes}); };
}

}  // namespace stiletto::profiler
