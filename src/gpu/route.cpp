#include "gpu/route.h"

#include <algorithm>
#include <utility>

#include "gpu/node_source.h"
#include "gpu/standalone/planner.h"

namespace stiletto::gpu {
namespace {

using namespace epilogue;

// Where a GEMM kernel takes a sum or a product, the order follows from its tiling.
bool depends_on_order(const Node& node) {
  const auto* reduce = std::get_if<Reduce>(&node);
  return reduce != nullptr && info_of(info_of(reduce->reduction).combine).relative_error > 0;
}

bool suits_every_kernel(const Fusion& fusion) {
  constexpr std::size_t few_arguments = 10;
  constexpr int few_picked = 2;  // Each takes many registers.
  return fusion.can_swap && !fusion.is_gated && fusion.column_divisor % 32 == 0 &&
         fusion.arguments.size() <= few_arguments &&
         std::ranges::count(fusion.arguments, Argument::Kind::logical_tensor, &Argument::kind) <= few_picked;
}

}  // namespace

double Route::microseconds_after(double elements) const {
  constexpr double launch = 2, bytes_per_element = 6, bandwidth = 2.8e6;
  if (unfused) return launch + elements * bytes_per_element / bandwidth;
  return fusion->left_over.empty() ? 0 : launch;
}

Contraction product_of(Contraction contraction) {
  contraction.epilogue = {}, contraction.inputs = {}, contraction.outputs = {};
  return contraction;
}

Pass gpu_pass_of(const Contraction& contraction) {
  Pass pass = pass_of(contraction);
  pass.graph = with_multiply_adds(pass.graph);
  return pass;
}

std::vector<Route> routes_for(const Contraction& contraction, std::vector<Rejection>& rejections) {
  const Pass pass = gpu_pass_of(contraction);
  const Graph& graph = pass.graph;
  std::variant<Fusion, std::string> fused = "the order of a reduction would depend on the tiling";
  if (graph.precision != DataType::f32 && !pass.is_bare())
    fused = "it computes in F64";
  else if (!contraction.batch_invariant || std::ranges::none_of(graph.nodes, depends_on_order))
    fused = fuse(pass);
  std::vector<Route> routes;
  if (auto* fusion = std::get_if<Fusion>(&fused))
    routes.push_back({std::make_shared<const Fusion>(std::move(*fusion))});
  else
    rejections.push_back({"fused epilogue", std::get<std::string>(fused)});
  if (pass.spreads_rows || (!routes.empty() && suits_every_kernel(*routes.front().fusion))) return routes;

  Arena arena;
  Unfused cut = cut_after_product(pass, arena);
  routes.push_back({std::make_shared<const Fusion>(std::get<Fusion>(fuse(cut.product))), std::move(cut.rest), arena});
  return routes;
}

Sequel::Sequel(const Route& route, Shape chunk, Arena arena, const Target& target)
    : arena_(arena), finishing_(finish_reductions(*route.fusion, chunk, arena_)) {
  if (const std::optional<Pass>& rest = route.unfused ? route.unfused : finishing_.rest)
    launches_ = plan_standalone(*rest, arena_, target).launches;
}

void Sequel::append_to(LaunchList::Contents& plan) const {
  plan.launches.insert(plan.launches.end(), launches_.begin(), launches_.end());
  plan.workspace_bytes = arena_.bytes();
}

}  // namespace stiletto::gpu
