#include "tensor/fill.h"

#include <cmath>

#include "numeric/types.h"
#include "runtime/device.h"
#include "runtime/fail.h"
#include "tensor/fill.cuh"
#include "tensor/views.h"
#include "tensor/walk.h"

namespace stiletto {
namespace {

FillArguments describe_draw(const Distribution& distribution) {
  constexpr int max_fraction_bits = 1023;
  const auto [kind, first, second, fraction_bits] = distribution;
  if (kind == Distribution::Kind::constant) return {FillArguments::Draw::nothing, first};

  if (fraction_bits > max_fraction_bits)
    fail(Status::invalid_argument, "fill: fraction_bits is {}; use at most {}, or -1 for no rounding", fraction_bits,
         max_fraction_bits);
  const double steps = fraction_bits < 0 ? 0 : std::ldexp(1.0, fraction_bits);
  if (kind == Distribution::Kind::uniform) {
    if (!std::isfinite(second - first) || second < first)
      fail(Status::invalid_argument, "fill: the uniform range is {} to {}; use a finite one with its minimum first",
           first, second);
    return {FillArguments::Draw::uniform, first, second - first, steps};
  }
  if (!std::isfinite(first) || !std::isfinite(second) || second < 0)
    fail(Status::invalid_argument,
         "fill: the Gaussian has mean {} and deviation {}; use finite numbers, and a deviation of 0 or more", first,
         second);
  return {FillArguments::Draw::gaussian, first, second, steps};
}

void fill_on_host(const FillArguments& arguments) {
  walk_on_host(arguments.walk, [&arguments](const Run& run) {
    for (i64 i = 0; i < run.count; ++i)
      arguments.fill_element({run.first.from + i * run.step.from, run.first.to + i * run.step.to});
  });
}

}  // namespace

KernelSource fill_kernel_source(int compute_capability) {
  return {"stiletto_fill", R"(#include "tensor/fill.cuh"
extern "C" __global__ void stiletto_fill(const __grid_constant__ stiletto::FillArguments arguments) {
  walk_in_grid(arguments.walk, [&](stiletto::Offsets offsets) { arguments.fill_element(offsets); });
}
)",
          compute_capability};
}

void fill(const TensorView& to, const Distribution& distribution, std::uint64_t seed) {
  check_output_view(to, "fill: to");
  check_walkable(to.type);
  FillArguments arguments = describe_draw(distribution);
  arguments.seed = seed;
  arguments.format = format_of(to.type);
  arguments.data = to.data;
  arguments.walk = plan_walk(to.shape, packed_strides(to.shape), to.strides);
  if (arguments.walk.count == 0) return;
  if (!to.device.is_cuda()) return fill_on_host(arguments);

  const int gpu = to.device.index;
  walk_on_gpu(arguments.walk, fill_kernel_source(gpu_properties(gpu).compute_capability), gpu, &arguments);
}

}  // namespace stiletto
