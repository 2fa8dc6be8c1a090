#include "profiler/counts.h"

#include <algorithm>
#include <functional>

#include "numeric/types.h"
#include "problem/convolution.h"
#include "problem/counts.h"
#include "runtime/fail.h"
#include "runtime/integers.cuh"
#include "tensor/views.h"

namespace stiletto::profiler {
namespace {

// Measured on an H100 SXM: a kernel that only reads, and wgmma on random tiles that already lie in shared memory.
constexpr double read_latency_seconds = 1.2e-6;
constexpr double flops_per_second_16_bits = 939e12, flops_per_second_8_bits = 1833e12;
// From its data sheet: F32 without tensor cores, and F64 with them.
constexpr double flops_per_second_wide = 67e12;

// A group as a product by itself.
GemmProblem alone(GemmProblem problem, const Shape& size) {
  problem.groups.reset();
  problem.batch_count = 1;
  problem.m = size[0];
  problem.k = size[2];
  return problem;
}

std::int64_t sum_over_products(const Case& work, const std::function<std::int64_t(const GemmProblem&)>& count) {
  std::int64_t sum = 0;
  const bool has_groups = work.is_list() || !work.groups.empty();
  const auto add = [&](const GemmProblem& product) {
    if (has_groups && (product.m == 0 || product.n == 0)) return;
    if (__builtin_add_overflow(sum, count(product), &sum))
      fail(Status::invalid_argument, "the work of all groups does not fit 64 bits; check the sizes");
  };
  if (work.groups.empty()) std::ranges::for_each(work.products, add);
  for (const Shape& size : work.groups) add(alone(work.problem(), size));
  return sum;
}

std::int64_t bytes_of_operand(const Operand& operand, std::int64_t across, const GemmProblem& problem) {
  return bytes_of(operand.type, problem.batch_count * across * problem.k);
}

// The product that a convolution would be if its windows were written out.
GemmProblem implicit_gemm(GemmProblem problem) {
  problem.convolution.reset();
  problem.a.layout = problem.b.layout = problem.d.layout = Layout::row_major;
  if (problem.c) problem.c->layout = Layout::row_major;
  for (EpilogueInput& input : problem.inputs) input.layout = Layout::row_major;
  return problem;
}

std::int64_t bytes_of_product(const GemmProblem& problem, double beta) {
  if (!problem.convolution) return byte_count(problem, beta);
  const Convolution& convolution = *problem.convolution;
  GemmProblem without_operands = implicit_gemm(problem);
  without_operands.k = 0;
  // Windows that lie apart skip pixels.
  const auto read = [&](const Operand& operand, const Extents& shape, std::int64_t across) {
    return bytes_of(operand.type, std::min(element_count(shape), across * problem.k * convolution.window.groups));
  };
  const ConvShapes shapes = shapes_of(convolution);
  return byte_count(without_operands, beta) + read(problem.a, shapes.a, problem.m) +
         read(problem.b, shapes.b, problem.n);
}

std::int64_t written_bytes(const GemmProblem& problem) {
  const bool is_triangle = problem.d.form.structure != Structure::general;
  std::int64_t bytes = 0;
  for (const OutputDescription& output : outputs_of(problem)) {
    const std::int64_t elements = is_triangle ? output.rows * (output.rows + 1) / 2 : output.rows * output.columns;
    bytes += bytes_of(output.type, problem.batch_count * elements);
  }
  return bytes;
}

}  // namespace

// Hopper's tensor cores take nothing narrower than 8 bits, and TF32 at half the rate of 16.
double peak_flops_per_second(const GemmProblem& problem) {
  const auto peak_for = [&](const Operand& operand) {
    const DataType part = row_of(operand.type).part_type;
    if (bits_of(part) <= 8) return flops_per_second_8_bits;
    if (bits_of(part) == 16) return flops_per_second_16_bits;
    if (part == DataType::tf32 || problem.math == Math::tf32) return flops_per_second_16_bits / 2;
    return problem.math == Math::three_tf32 ? flops_per_second_16_bits / 6 : flops_per_second_wide;
  };
  return std::min(peak_for(problem.a), peak_for(problem.b)) * (problem.a.is_sparse || problem.b.is_sparse ? 2 : 1);
}

std::int64_t flops_of(const Case& work) { return sum_over_products(work, flop_count); }

std::int64_t reported_flops(const Case& work) {
  const std::int64_t flops = flops_of(work);  // It also refuses what overflows.
  const GemmProblem& problem = work.problem();
  if (!problem.convolution || problem.convolution->kind != ConvKind::data_gradient) return flops;
  const std::int64_t phases = geometry_of(*problem.convolution).count(&Geometry::Axis::stride);
  GemmProblem without_sums = implicit_gemm(problem);
  without_sums.k = 0;
  const std::int64_t of_results = flop_count(without_sums);
  return (flop_count(implicit_gemm(problem)) - of_results) / phases + of_results;
}

std::int64_t bytes_of_tensors(const Case& work) {
  return sum_over_products(work,
                           [&](const GemmProblem& product) { return bytes_of_product(product, std::abs(work.beta)); });
}

std::int64_t bytes_with_padded_scales(const Case& work) {
  const GemmProblem& problem = work.problem();
  const auto scale_bytes = [&](std::int64_t across, std::int64_t depth) {
    return problem.batch_count * round_up(across, 128) * round_up(divide_up(problem.k, depth), 4);
  };
  return bytes_without_scales(work) + (problem.a.scales ? scale_bytes(problem.m, problem.a.scales->block.columns) : 0) +
         (problem.b.scales ? scale_bytes(problem.n, problem.b.scales->block.rows) : 0);
}

std::int64_t bytes_without_scales(const Case& work) {
  return sum_over_products(work, [&](GemmProblem product) {
    for (Operand* operand : {&product.a, &product.b}) *operand = {operand->type, operand->layout};
    return byte_count(product, std::abs(work.beta));
  });
}

std::int64_t bytes_of_rank_2k(const Case& work) {
  const GemmProblem& problem = work.problem();
  return bytes_of_tensors(work) + bytes_of_operand(problem.a, problem.m, problem) +
         bytes_of_operand(problem.b, problem.n, problem);
}

std::int64_t bytes_of_implicit_gemm(const Case& work) {
  return byte_count(implicit_gemm(work.problem()), std::abs(work.beta));
}

std::optional<double> limit_seconds(const Case& work, const GpuProperties& card) {
  const GemmProblem& problem = work.problem();
  if (card.name != h100_properties().name || card.sm_count != h100_properties().sm_count ||
      (problem.has_product && problem.a.type == DataType::b1 && problem.b.type == DataType::b1))
    return std::nullopt;
  std::int64_t read = bytes_of_tensors(work) - sum_over_products(work, written_bytes);
  if (work.b_is_a) read -= bytes_of_operand(problem.b, problem.n, problem);
  return std::max(read_latency_seconds + static_cast<double>(read) / read_bytes_per_second,
                  static_cast<double>(flops_of(work)) / peak_flops_per_second(problem));
}

}  // namespace stiletto::profiler
