#include "profiler/row_sample.h"

#include <algorithm>
#include <cstddef>
#include <variant>

#include "runtime/integers.cuh"

namespace stiletto::profiler {

RowSample sample_rows(const GemmProblem& problem, const GemmArguments& arguments) {
  // An odd step meets every place within a tile.
  constexpr std::int64_t least_rows = 128, longest_step = 31;
  const std::int64_t step = std::min((problem.m / least_rows - 1) | 1, longest_step);
  const std::int64_t block_rows = problem.a.scales ? problem.a.scales->block.rows : 1;
  RowSample sample = {problem, arguments};
  if (step <= 1 || (block_rows != 1 && block_rows != Block::whole)) return sample;

  sample.problem.m = divide_up(problem.m, step);
  const auto thin_out = [&](TensorView& view) {
    if (view.shape.rank() < 2 || view.shape[-2] == 1) return;
    view.data = static_cast<std::byte*>(view.data) + (problem.m - 1) % step * view.strides[-2] * bits_of(view.type) / 8;
    view.shape[-2] = sample.problem.m;
    view.strides[-2] *= step;
  };
  thin_out(sample.arguments.a.data);
  if (sample.arguments.a.scales) thin_out(*sample.arguments.a.scales);
  if (sample.arguments.c) thin_out(*sample.arguments.c);
  thin_out(sample.arguments.d);
  for (auto& [name, input] : sample.arguments.inputs)
    if (auto* view = std::get_if<TensorView>(&input)) thin_out(*view);
  return sample;
}

}  // namespace stiletto::profiler
