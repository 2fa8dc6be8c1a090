#include "gpu/portable/planner.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "gpu/epilogue_source.h"
#include "gpu/hopper_schedule.h"
#include "gpu/kernels/portable/arguments.cuh"
#include "gpu/node_source.h"
#include "gpu/route.h"
#include "gpu/source_text.h"

namespace stiletto::gpu {
namespace {

constexpr int side = 64, depth = 16, threads = 128, chunk_columns = side / 2;

std::string operand_struct(char name, const Source& source) {
  const Scales scales = source.scales.value_or(Scales{});
  return fmt::format(R"(  struct {} {{
    using Element = {};
    static constexpr bool k_major = {}, scaled = {};
    static constexpr i64 scale_rows = {}, scale_depth = {};
  }};
)",
                     name, element_name(source.storage.type),
                     std::abs(source.storage.column_stride) <= std::abs(source.storage.row_stride),
                     source.scales.has_value(), scales.block_rows, scales.block_depth);
}

class PortableLaunch final : public Launch {
 public:
  PortableLaunch(Contraction product, std::shared_ptr<const Fusion> fusion, std::vector<Argument> epilogue,
                 const Target& target)
      : product_(std::move(product)), fusion_(std::move(fusion)), epilogue_(std::move(epilogue)), target_(target) {}

  KernelSource source() const override {
    const std::string config =
        fmt::format(R"(  using Arguments = PortableArguments<{}>;
  static constexpr int side = {}, depth = {}, threads = {};
{}{}{})",
                    epilogue_.size(), side, depth, threads, operand_struct('A', product_.a),
                    operand_struct('B', product_.b), epilogue_struct(ChunkPlan(fusion_, false), chunk_columns));
    return assemble({"stiletto_portable_gemm",
                     {"portable/gemm.cuh", "chunk_loads.cuh", "primitives.cuh"},
                     config,
                     "Config::threads",
                     "PortableGemm<Config>(arguments).run()"},
                    target_.compute_capability);
  }

  void enqueue(const Kernel& kernel, Call& call) const override {
    const Contraction& contraction = product_;
    PortableArguments<max_epilogue_arguments> arguments{
        .a = {bind_tensor(call.a.data, contraction.a.storage), bind_scales(call.a, contraction.a)},
        .b = {bind_tensor(call.b.data, contraction.b.storage), bind_scales(call.b, contraction.b)},
        .batch_count = contraction.batch_count,
        .k = contraction.k,
        .epilogue = {contraction.m, contraction.n}};
    bind_epilogue(epilogue_, false, call, arguments.epilogue.inputs);
    const std::int64_t tiles =
        contraction.batch_count * divide_up(contraction.m, side) * divide_up(contraction.n, side);
    kernel.launch(target_.looping_grid(tiles, threads), call.stream, &arguments);
  }

 private:
  Contraction product_;
  std::shared_ptr<const Fusion> fusion_;
  std::vector<Argument> epilogue_;
  Target target_;
};

}  // namespace

Offers portable_offers(const Contraction& contraction, const Target& target, const PlanOptions& options) {
  if (must_split(options) && contraction.k > 0) return {.rejections = {{"portable", "it does not split K"}}};
  std::vector<Rejection> unfusable;
  const std::vector<Route> routes = routes_for(contraction, unfusable);
  const double products = static_cast<double>(contraction.batch_count * contraction.m) *
                          static_cast<double>(contraction.n) * static_cast<double>(contraction.k);
  const Route& route = *std::ranges::find_if(routes, [](const Route& offered) {
    const Fusion& fusion = *offered.fusion;
    return !fusion.is_gated && fusion.column_multiple <= chunk_columns && fusion.column_divisor % chunk_columns == 0;
  });
  LaunchList::Contents plan{.variant = fmt::format("portable_{0}x{0}x{1}{2}", side, depth, route.suffix()),
                            .description = {.engine = "portable",
                                            .tile = {side, side, depth},
                                            .cluster = {1, 1, 1},
                                            .warps = {2, 2, 1},
                                            .instruction = {1, 1, 1},
                                            .stages = 1,
                                            .predicted_microseconds = 5 + products / (4e4 * target.sm_count),
                                            .min_compute_capability = 80,
                                            .max_compute_capability = 1024},
                            .gpu = target.gpu};
  const Sequel sequel(route, {16, chunk_columns}, route.arena, target);
  plan.launches.push_back(std::make_shared<PortableLaunch>(contraction, route.fusion, sequel.arguments(), target));
  sequel.append_to(plan);
  return {.plans = {std::make_shared<LaunchList>(std::move(plan))}};
}

}  // namespace stiletto::gpu
