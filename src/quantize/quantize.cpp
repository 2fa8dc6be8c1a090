#include "stiletto/quantize.h"

#include <vector>

#include "quantize/checks.h"
#include "quantize/job.h"
#include "runtime/fail.h"
#include "runtime/memory.h"

namespace stiletto {
namespace {

using quantization::Job;
using quantization::Part;
using quantization::Pass;
using quantization::Range;
using Given = QuantizeOptions::Given;

void run_pass(const Job& job, Pass pass, Stream stream, Range* ranges = nullptr) {
  const quantization::PassArguments arguments = job.arguments(pass, ranges);
  if ((visits_blocks(pass) ? arguments.quantized.blocks : arguments.quantized.shape).count() == 0) return;
  if (job.values.device.is_cuda()) {
    run_on_gpu(job, arguments, stream);
  } else {
    run_on_host(job, arguments);
  }
}

// Finds the range of each block, and runs a pass that reads them.
void store_from_ranges(const Job& job, Pass pass, Stream stream) {
  const i64 count = quantization::matrices_of(job.quantized).blocks.count();
  const std::shared_ptr<void> ranges = allocate_in_stream(job.values.device, count * sizeof(Range), stream);
  for (const Pass step : {Pass::clear_ranges, Pass::measure_ranges, pass})
    run_pass(job, step, stream, static_cast<Range*>(ranges.get()));
}

void store_tensor_scales(Job job, Stream stream) {
  job.quantized.block = Block::per_tensor();
  store_from_ranges(job, Pass::store_tensor_scales, stream);
}

void store_scales_and_codes(std::span<const Job> jobs, Stream stream) {
  if (jobs.front().values.device.is_cuda() && try_tiles_on_gpu(jobs, stream)) return;
  if (jobs.size() > 1) {
    for (const Job& job : jobs) store_scales_and_codes({&job, 1}, stream);
    return;
  }
  store_from_ranges(jobs.front(), Pass::store_scales, stream);
  run_pass(jobs.front(), Pass::store_codes, stream);
}

void check_arguments(const TensorView& from, const OperandView& to, const QuantizeOptions& options) {
  quantization::check_values(from, "quantize: from");
  std::vector<Part> written, read = {{"quantize: from", &from}};
  const auto add = [&](const OperandView& operand, std::string_view name, const TensorView& values) {
    quantization::check_destination(operand, name, values);
    if (options.given == Given::tensor_scale && !operand.tensor_scale)
      fail(Status::invalid_argument, "{}.tensor_scale is missing, but the options say that it is given; pass it", name);
    for (const Part& part : quantization::parts_of(operand, name)) {
      const bool is_tensor_scale = operand.tensor_scale && part.view == &*operand.tensor_scale;
      const bool is_given = options.given == Given::all_but_codes
                                ? part.view != &operand.data
                                : options.given == Given::tensor_scale && is_tensor_scale;
      const bool is_order = operand.order && part.view == &*operand.order;
      (is_given || is_order ? read : written).push_back(part);
    }
  };
  add(to, "quantize: to", from);
  if (options.transposed) add(*options.transposed, "quantize: transposed", from.transposed());
  quantization::check_outputs(written, read, from.shape);
}

}  // namespace

void quantize_into(const TensorView& from, const OperandView& to, const QuantizeOptions& options) {
  check_arguments(from, to, options);
  std::vector<Job> jobs = {Job(from, to, options.power_of_two)};
  if (options.transposed) jobs.emplace_back(from, options.transposed->transposed(), options.power_of_two);
  for (const Job& job : jobs) {
    if (options.given == Given::nothing && job.quantized.tensor_scale) store_tensor_scales(job, options.stream);
    if (options.given == Given::all_but_codes) run_pass(job, Pass::store_codes, options.stream);
  }
  if (options.given != Given::all_but_codes) store_scales_and_codes(jobs, options.stream);
}

void dequantize(const OperandView& from, const TensorView& to, Stream stream) {
  quantization::check_values(to, "dequantize: to");
  quantization::check_operand(from, "dequantize: from", to);
  const Part written[] = {{"dequantize: to", &to}};
  quantization::check_outputs(written, quantization::parts_of(from, "dequantize: from"), to.shape);
  run_pass(Job(to, from), Pass::store_values, stream);
}

Quantized quantize(const TensorView& from, const QuantizationScheme& scheme) {
  quantization::check_values(from, "quantize: from");
  Quantized result(scheme, from.shape, from.device);
  quantize_into(from, result, {.power_of_two = scheme.power_of_two});
  synchronize(from.device);
  return result;
}

std::pair<Quantized, Quantized> quantize_with_transpose(const TensorView& from, const QuantizationScheme& scheme) {
  quantization::check_values(from, "quantize: from");
  const Quantized direct(scheme, from.shape, from.device), transposed(scheme, from.transposed().shape, from.device);
  quantize_into(from, direct, {.power_of_two = scheme.power_of_two, .transposed = transposed});
  synchronize(from.device);
  return {direct, transposed};
}

}  // namespace stiletto
