#include "profiler/plan_search.h"

#include <optional>
#include <string_view>
#include <utility>

#include "library/precompile.h"
#include "profiler/race.h"
#include "stiletto/error.h"

namespace stiletto::profiler {
namespace {

// Returns its flops in a second.
double keep_fastest_plan(PlannedProblem& planned, const Options& options) {
  precompile(planned.operations);
  const Placing winner = race(planned.operations, planned.problem, options).front();
  planned.operations = {planned.operations[winner.position]};
  planned.kernels = {planned.kernels[winner.position]};
  return static_cast<double>(planned.result.flops) / winner.seconds;
}

}  // namespace

std::vector<std::int64_t> cubes_to_search(const OperationKind& operation, const Options& options) {
  constexpr std::pair<std::string_view, std::int64_t> smallest_sides[] = {
      {"gemm", 1024}, {"blockwise_gemm", 1024}, {"block_scaled_gemm", 3072}};
  constexpr std::int64_t cube_count = 8, step = 1024;
  std::vector<std::int64_t> sides;
  for (const auto& [name, smallest] : smallest_sides)
    if (options.finds_best_size && name == operation.name())
      for (std::int64_t cube = 0; cube < cube_count; ++cube) sides.push_back(smallest + cube * step);
  return sides;
}

void keep_fastest(PlannedProblem& planned, const Options& options, std::span<const std::int64_t> cubes) {
  if (!options.races_plans() || planned.operations.size() < (cubes.empty() ? 2 : 1)) return;
  double best_rate = 0;
  try {
    best_rate = keep_fastest_plan(planned, options);
  } catch (const Error&) {
    return;
  }
  for (const std::int64_t side : cubes) {
    std::optional<PlannedProblem> cube;
    try {
      cube = plan_problem(options, planned, {side, side, side});
      const double rate = keep_fastest_plan(*cube, options);
      if (rate <= best_rate) continue;
      best_rate = rate;
      planned = std::move(*cube);
    } catch (const Error& error) {
      if (!cube || error.status() == Status::out_of_memory) continue;  // This problem has no such size here.
      planned = std::move(*cube);
      return;
    }
  }
}

}  // namespace stiletto::profiler
