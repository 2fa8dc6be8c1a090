#include "profiler/workload.h"

#include <algorithm>
#include <variant>

#include "quantize/job.h"
#include "runtime/fail.h"
#include "runtime/integers.cuh"
#include "runtime/memory.h"

namespace stiletto::profiler {
namespace {

constexpr std::size_t rotation_bytes = 150'000'000;  // Three times an H100's L2.
// Limits for tiny problems, and for those whose output dwarfs their inputs and clears L2 by itself.
constexpr std::size_t max_copies = 1024;
constexpr std::size_t max_rotation_bytes = 4'000'000'000;
constexpr double max_bytes = 0x1p56;  // Beyond any machine, and far from overflow.
constexpr double input_value = 0.75;  // Of an epilogue's input that is passed by value.

std::size_t bytes_of(DataType type, const Extents& shape) {
  double estimate = 1;
  std::size_t bits = bits_of(type);
  for (const std::int64_t length : shape) {
    estimate *= static_cast<double>(length);
    bits *= length;
  }
  if (estimate > max_bytes / 64)
    fail(Status::out_of_memory, "a tensor of {:.3g} elements does not fit in memory; use smaller sizes", estimate);
  return divide_up(bits, 8);
}

// Places tensors one after another. Without memory it only measures.
class Arena {
 public:
  Arena(std::byte* memory, Device device) : memory_(memory), device_(device) {}

  TensorView place(DataType type, const Extents& shape, Layout layout) {
    const std::byte* data = memory_ != nullptr ? memory_ + used_ : nullptr;
    used_ += round_up(bytes_of(type, shape), 256);
    return packed_view(data, type, shape, layout, device_);
  }

  std::size_t used() const { return used_; }

 private:
  std::byte* memory_;
  Device device_;
  std::size_t used_ = 0;
};

OperandView place_operand(Arena& arena, const Operand& operand, const Extents& shape) {
  const TensorView data = arena.place(operand.type, shape, operand.layout);
  if (!operand.scales) return data;
  const auto& [block, layout, type] = *operand.scales;
  return {data, arena.place(type, quantization::shape_of_scales(shape, block), layout), block};
}

Inputs::mapped_type place_input(Arena& arena, const EpilogueInput& input, const Extents& result) {
  switch (input.shape) {
    case InputShape::value: break;
    case InputShape::scalar: return arena.place(input.type, {}, Layout::row_major);
    case InputShape::per_column: return arena.place(input.type, {result[2]}, Layout::row_major);
    case InputShape::per_row: return arena.place(input.type, {result[1], 1}, Layout::row_major);
    case InputShape::full: return arena.place(input.type, result, input.layout);
  }
  return input_value;
}

// D comes last.
GemmArguments place_arguments(Arena& arena, const GemmProblem& problem, const WorkloadOptions& options) {
  const Extents result = {problem.batch_count, problem.m, problem.n};
  GemmArguments arguments{.alpha = options.alpha, .beta = options.beta};
  arguments.a = place_operand(arena, problem.a, {problem.batch_count, problem.m, problem.k});
  arguments.b = place_operand(arena, problem.b, {problem.batch_count, problem.k, problem.n});
  if (problem.c) arguments.c = arena.place(problem.c->type, result, problem.c->layout);
  for (const EpilogueInput& input : problem.inputs) arguments.inputs[input.name] = place_input(arena, input, result);
  arguments.d = arena.place(problem.d.type, result, problem.d.layout);
  return arguments;
}

void fill_inputs(const GemmArguments& arguments, const WorkloadOptions& options) {
  std::uint64_t seed = options.seed;
  fill(arguments.a.data, options.values, seed++);
  fill(arguments.b.data, options.values, seed++);
  if (arguments.c) fill(*arguments.c, options.values, seed++);
  if (arguments.a.scales) fill(*arguments.a.scales, options.scales, seed++);
  if (arguments.b.scales) fill(*arguments.b.scales, options.scales, seed++);
  for (const auto& [name, input] : arguments.inputs)
    if (const auto* tensor = std::get_if<TensorView>(&input)) fill(*tensor, options.values, seed++);
}

// Two at least, so that one launch does not write where the one before it still does.
std::size_t copies_to_leave_cache(std::size_t input_bytes, std::size_t copy_bytes) {
  if (input_bytes == 0) return 1;
  const std::size_t wanted = std::clamp<std::size_t>(rotation_bytes / input_bytes + 1, 2, max_copies);
  return std::clamp<std::size_t>(max_rotation_bytes / copy_bytes, 1, wanted);
}

}  // namespace

Workload::Workload(const GemmProblem& problem, Device device, const WorkloadOptions& options)
    : problem_(problem), device_(device) {
  Arena measure(nullptr, device);
  const TensorView output = place_arguments(measure, problem, options).d;
  const std::size_t stride = measure.used();
  const std::size_t input_bytes = stride - round_up(bytes_of(output.type, output.shape), 256);
  std::size_t count = options.copy_count;
  if (count == 0) count = device.is_cuda() ? copies_to_leave_cache(input_bytes, stride) : 1;
  if (static_cast<double>(stride) * static_cast<double>(count) > max_bytes)
    fail(Status::out_of_memory, "{} copies of {} bytes do not fit in memory; use fewer", count, stride);

  // One allocation, so that too little memory is found out before any of it is touched.
  memory_ = allocate(device, stride * count);
  auto* const memory = static_cast<std::byte*>(memory_.get());
  Arena arena(memory, device);
  copies_.reserve(count);
  while (copies_.size() < count) copies_.push_back(place_arguments(arena, problem, options));

  fill_inputs(copies_.front(), options);
  for (std::size_t done = 1; done < count && stride > 0; done *= 2)
    copy_bytes(memory, device, memory + done * stride, device, std::min(done, count - done) * stride);
}

void Workload::poison_output() const {
  const TensorView& output = arguments().d;
  fill_bytes(output.data, device_, 0xff, bytes_of(output.type, output.shape));
}

Launch launch_of(const Operation& operation, const Workload& workload) {
  operation.prepare();
  const std::size_t bytes = operation.workspace_bytes(workload.arguments());
  return [operation, &workload, bytes, workspace = allocate(workload.device(), bytes)](int copy, Stream stream) {
    operation.run(workload.arguments(copy), stream, {workspace.get(), bytes});
  };
}

}  // namespace stiletto::profiler
