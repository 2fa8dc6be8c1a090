#include "profiler/limits.h"

#include <algorithm>

#include "numeric/types.h"
#include "problem/counts.h"

namespace stiletto::profiler {
namespace {

// Measured on an H100 SXM: a kernel that only reads, and wgmma on random tiles that already lie in shared memory.
constexpr double read_latency_seconds = 1.2e-6, read_bytes_per_second = 3.15e12;
constexpr double flops_per_second_16_bits = 939e12, flops_per_second_8_bits = 1833e12;

}  // namespace

std::optional<double> limit_seconds(const GemmProblem& problem, double beta, const GpuProperties& card) {
  const int bits = problem.has_product ? std::max(bits_of(problem.a.type), bits_of(problem.b.type)) : 0;
  if (card.name != h100_properties().name || card.sm_count != h100_properties().sm_count || bits > 16)
    return std::nullopt;
  std::int64_t written = 0;
  for (const OutputDescription& output : outputs_of(problem))
    written += bytes_of(output.type, problem.batch_count * output.rows * output.columns);
  const auto read = static_cast<double>(byte_count(problem, beta) - written);
  const auto flops = static_cast<double>(flop_count(problem));
  return std::max(read_latency_seconds + read / read_bytes_per_second,
                  flops / (bits == 16 ? flops_per_second_16_bits : flops_per_second_8_bits));
}

}  // namespace stiletto::profiler
