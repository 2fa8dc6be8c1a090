#include "profiler/workload.h"

#include <algorithm>
#include <map>
#include <string>
#include <variant>

#include "epilogue/parser.h"
#include "epilogue/usage.h"
#include "numeric/types.h"
#include "quantize/job.h"
#include "runtime/fail.h"
#include "runtime/integers.cuh"
#include "runtime/memory.h"
#include "tensor/views.h"

namespace stiletto::profiler {
namespace {

constexpr std::size_t rotation_bytes = 150'000'000;  // Three times an H100's L2.
// Limits for tiny problems, and for those whose output dwarfs their inputs and clears L2 by itself.
constexpr std::size_t max_copies = 1024;
constexpr std::size_t max_rotation_bytes = 4'000'000'000;
constexpr double max_bytes = 0x1p56;                  // Beyond any machine, and far from overflow.
constexpr double input_value = 0.75, seed_value = 7;  // Of an epilogue's input that is passed by value.

std::size_t checked_bytes(DataType type, const Extents& shape) {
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
    used_ += round_up(checked_bytes(type, shape), 256);
    return packed_view(data, type, shape, layout, device_);
  }

  TensorView place(const OutputDescription& output, std::int64_t batch_count) {
    TensorView view = {memory_ != nullptr ? memory_ + used_ : nullptr,
                       output.type,
                       {batch_count, output.rows, output.columns},
                       {output.batch_stride, output.row_stride, output.column_stride},
                       device_};
    const std::size_t packed = checked_bytes(view.type, view.shape);  // It refuses sizes that could overflow.
    used_ += round_up(std::max(packed, byte_span(view).size()), 256);
    return view;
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

Inputs::mapped_type place_input(Arena& arena, const EpilogueInput& input, const GemmProblem& problem, bool is_seed) {
  const std::int64_t columns = input.columns != 0 ? input.columns : problem.n;
  switch (input.shape) {
    case InputShape::value: break;
    case InputShape::scalar: return arena.place(input.type, {}, Layout::row_major);
    case InputShape::per_column: return arena.place(input.type, {columns}, Layout::row_major);
    case InputShape::per_row: return arena.place(input.type, {problem.m, 1}, Layout::row_major);
    case InputShape::full: return arena.place(input.type, {problem.batch_count, problem.m, columns}, input.layout);
    case InputShape::table: return arena.place(input.type, {input.rows, columns}, input.layout);
  }
  return is_seed ? seed_value : input_value;
}

GemmArguments place_inputs(Arena& arena, const GemmProblem& problem, const epilogue::Usage& usage,
                           const WorkloadOptions& options) {
  GemmArguments arguments{.alpha = options.alpha, .beta = options.beta};
  if (problem.has_product) {
    arguments.a = place_operand(arena, problem.a, {problem.batch_count, problem.m, problem.k});
    arguments.b = place_operand(arena, problem.b, {problem.batch_count, problem.k, problem.n});
  }
  if (problem.c)
    arguments.c = arena.place(problem.c->type, {problem.batch_count, problem.m, problem.n}, problem.c->layout);
  for (const EpilogueInput& input : problem.inputs)
    arguments.inputs[input.name] = place_input(arena, input, problem, usage.seeds.contains(input.name));
  return arguments;
}

void place_outputs(Arena& arena, std::span<const OutputDescription> outputs, std::int64_t batch_count,
                   GemmArguments& arguments) {
  arguments.d = arena.place(outputs.front(), batch_count);
  for (const OutputDescription& output : outputs.subspan(1))
    arguments.extra_outputs.push_back(arena.place(output, batch_count));
}

// For each index, the rows of the shortest table that it looks into.
std::map<std::string, std::int64_t> index_limits(const GemmProblem& problem) {
  const epilogue::Graph graph = epilogue::parse(problem);
  std::map<std::string, std::int64_t> limits;
  for (const epilogue::Node& node : graph.nodes) {
    const auto* lookup = std::get_if<epilogue::Lookup>(&node);
    if (lookup == nullptr) continue;
    const std::int64_t rows = graph.inputs[lookup->table].rows;
    std::int64_t& limit = limits.try_emplace(graph.inputs[lookup->index].name, rows).first->second;
    limit = std::min(limit, rows);
  }
  return limits;
}

Distribution values_of_input(DataType type, const WorkloadOptions& options) {
  if (type == DataType::b1) return Distribution::whole_numbers(0, 1);
  return format_of(type).is_float() && !format_of(type).is_signed ? options.scales : options.values;
}

void fill_inputs(const GemmProblem& problem, const GemmArguments& arguments, const WorkloadOptions& options) {
  std::uint64_t seed = options.seed;
  if (problem.has_product) {
    fill(arguments.a.data, options.values, seed++);
    fill(arguments.b.data, options.values, seed++);
  }
  if (arguments.c) fill(*arguments.c, options.values, seed++);
  if (arguments.a.scales) fill(*arguments.a.scales, options.scales, seed++);
  if (arguments.b.scales) fill(*arguments.b.scales, options.scales, seed++);
  const std::map<std::string, std::int64_t> limits = index_limits(problem);
  for (const auto& [name, input] : arguments.inputs) {
    const auto* tensor = std::get_if<TensorView>(&input);
    if (tensor == nullptr) continue;
    Distribution values = values_of_input(tensor->type, options);
    if (const auto limit = limits.find(name); limit != limits.end())
      values = {Distribution::Kind::uniform, 0, static_cast<double>(std::max<std::int64_t>(limit->second - 1, 0)), 0};
    fill(*tensor, values, seed++);
  }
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
  const std::vector<OutputDescription> outputs = outputs_of(problem);
  const epilogue::Usage usage = epilogue::usage_of(problem.epilogue);
  Arena measure(nullptr, device);
  GemmArguments unplaced = place_inputs(measure, problem, usage, options);
  const std::size_t input_bytes = measure.used();
  place_outputs(measure, outputs, problem.batch_count, unplaced);
  const std::size_t stride = measure.used();
  std::size_t count = options.copy_count;
  if (count == 0) count = device.is_cuda() ? copies_to_leave_cache(input_bytes, stride) : 1;
  if (static_cast<double>(stride) * static_cast<double>(count) > max_bytes)
    fail(Status::out_of_memory, "{} copies of {} bytes do not fit in memory; use fewer", count, stride);

  // One allocation, so that too little memory is found out before any of it is touched.
  memory_ = allocate(device, stride * count);
  auto* const memory = static_cast<std::byte*>(memory_.get());
  Arena arena(memory, device);
  copies_.reserve(count);
  while (copies_.size() < count)
    place_outputs(arena, outputs, problem.batch_count,
                  copies_.emplace_back(place_inputs(arena, problem, usage, options)));

  fill_inputs(problem, copies_.front(), options);
  for (std::size_t done = 1; done < count && stride > 0; done *= 2)
    copy_bytes(memory, device, memory + done * stride, device, std::min(done, count - done) * stride);
}

void Workload::poison_output() const {
  for (const TensorView& output : outputs_in(arguments()))
    fill_bytes(output.data, device_, 0xff, byte_span(output).size());
}

std::vector<TensorView> outputs_in(const GemmArguments& arguments) {
  std::vector<TensorView> outputs = {arguments.d};
  outputs.insert(outputs.end(), arguments.extra_outputs.begin(), arguments.extra_outputs.end());
  return outputs;
}

Launch launch_of(const Operation& operation, const Workload& workload) {
  operation.prepare();
  const std::size_t bytes = operation.workspace_bytes(workload.arguments());
  return [operation, &workload, bytes, workspace = allocate(workload.device(), bytes)](int copy, Stream stream) {
    operation.run(workload.arguments(copy), stream, {workspace.get(), bytes});
  };
}

}  // namespace stiletto::profiler
