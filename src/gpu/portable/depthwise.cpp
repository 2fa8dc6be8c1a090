#include "gpu/portable/depthwise.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "gpu/epilogue_source.h"
#include "gpu/portable/launch.h"
#include "gpu/portable/windows.h"
#include "gpu/source_text.h"

namespace stiletto::gpu::portable {
namespace {

using prepare::Which;

constexpr int threads = 256, chunk_columns = 16;

bool needs_no_neighbours(const Fusion& fusion) {
  if (!fusion.can_swap || fusion.is_gated || fusion.reduces || fusion.sections.size() > 1 || !fusion.is_uncut())
    return false;
  const Section& section = fusion.sections.front();
  return std::ranges::none_of(section.steps, [&](const Step& step) {
    const auto* load = std::get_if<epilogue::Load>(&step.node);
    const bool reads = load != nullptr || std::holds_alternative<epilogue::Lookup>(step.node);
    return step.view.period != 0 || (reads && access_of(fusion, section, step, false).paired);
  });
}

class DepthwiseLaunch final : public Launch {
 public:
  struct Parts {
    Contraction product;
    std::shared_ptr<const Fusion> fusion;
    std::vector<Argument> epilogue;
    DepthwiseOrder order;
    Slicing slicing;
    Target target;
  };

  explicit DepthwiseLaunch(Parts parts) : parts_(std::move(parts)) {}

  KernelSource source() const override {
    const Contraction& product = parts_.product;
    const bool windows_are_a = product.a.windows.has_value(), has_integers = product.sums == DataType::s32;
    const char* real = product.sums == DataType::f64 ? "double" : "float";
    const std::string config = fmt::format(
        R"(  using Arguments = portable::Arguments<{}>;
  using Sum = {};
  static constexpr bool has_integers = {};
{}{}{})",
        parts_.epilogue.size(), has_integers ? "u32" : real, has_integers,
        Mapping(product, windows_are_a ? Which::a : Which::b).source("Windows"),
        Mapping(product, windows_are_a ? Which::b : Which::a).source("Other"),
        epilogue_struct(ChunkPlan(parts_.fusion, false), chunk_columns, {.sums_are_integers = has_integers}));
    return assemble({"stiletto_depthwise",
                     {"portable/depthwise.cuh", "chunk_loads.cuh", "primitives.cuh"},
                     config,
                     fmt::format("{}, 3", threads),
                     "portable::Depthwise<Config>(arguments).run()"},
                    parts_.target.compute_capability);
  }

  void enqueue(const Kernel& kernel, Call& call) const override {
    auto arguments = bind_arguments(parts_.product, *parts_.fusion, parts_.epilogue, parts_.slicing, call);
    arguments.product.depthwise = parts_.order;
    const std::int64_t count = std::int64_t{parts_.order.items.value} *
                               (parts_.slicing.phase == Phase::store_slices ? parts_.slicing.slices : 1);
    kernel.launch(parts_.target.looping_grid(divide_up(count, threads), threads), call.stream, &arguments);
  }

 private:
  Parts parts_;
};

}  // namespace

std::vector<std::shared_ptr<const Plan>> depthwise_plans(const Contraction& contraction, const Route& route,
                                                         const Target& target, const PlanOptions& options) {
  constexpr std::int64_t most_other_rows = 4;  // Beyond that a tile wastes less than the loads here do.
  const Windows* windows = find_windows(contraction);
  if (windows == nullptr || !needs_no_neighbours(*route.fusion)) return {};
  const bool is_gradient = windows->pixels_run_along_k;
  const std::int64_t others = is_gradient ? contraction.m : contraction.n;
  const std::int64_t runs = divide_up(is_gradient ? contraction.n : contraction.m, depthwise_rows);
  const double items = static_cast<double>(runs * others) * static_cast<double>(contraction.batch_count);
  if (others > most_other_rows || items >= 0x1p30) return {};

  // A weight gradient has few results, and needs slices to fill the card.
  constexpr std::int64_t least_depth = 32, most_slices = 1024;
  const double at_once = 1024.0 * target.sm_count;
  std::int64_t slices =
      std::min({static_cast<std::int64_t>(at_once / items), contraction.k / least_depth, most_slices});
  if (options.split_k_slices > 0) slices = options.split_k_slices;
  if (contraction.batch_invariant || (options.split_k != SplitK::automatic && options.split_k != SplitK::parallel))
    slices = 1;
  slices = std::max<std::int64_t>(slices, 1);
  if ((slices == 1 && must_split(options)) || items * static_cast<double>(slices) >= 0x1p30) return {};

  const Source& image = is_gradient ? contraction.b : contraction.a;
  const bool rows_are_inner = !is_gradient && std::abs(windows->axes[2].stride) < std::abs(image.storage.batch_stride);
  const Divisor of_batch(contraction.batch_count), of_others(others), of_runs(runs);
  const DepthwiseOrder order{.digits = rows_are_inner ? PixelCounter{of_batch, of_others, of_runs}
                                                      : PixelCounter{of_runs, of_batch, of_others},
                             .items = Divisor(static_cast<u32>(items)),
                             .slice_depth = static_cast<u32>(divide_up(contraction.k, slices)),
                             .rows_are_inner = rows_are_inner};

  // Estimates: a step along K takes a thread some 70 instructions, and waits for memory once in three.
  const double depth = order.slice_depth, count = items * static_cast<double>(slices);
  const double cycles = std::max(count * (70 * depth + 250) / (100.0 * target.sm_count), 200 * depth);
  LaunchList::Contents plan{
      .variant = fmt::format("portable_depthwise{}{}", slices > 1 ? "_parallel" : "", route.suffix()),
      .description = {.engine = "portable",
                      .warps = {threads / 32, 1, 1},
                      .instruction = {1, 1, 1},
                      .split_k = slices > 1 ? SplitK::parallel : SplitK::none,
                      .split_k_slices = static_cast<int>(slices),
                      .predicted_microseconds =
                          (slices > 1 ? 8 : 3) + cycles / 1750 + route.microseconds_after(items * depthwise_rows),
                      .min_compute_capability = 80,
                      .max_compute_capability = 1024},
      .gpu = target.gpu};
  Arena arena = route.arena;
  const std::size_t slots =
      slices > 1 ? arena.take(static_cast<std::size_t>(count) * depthwise_rows * sizeof(double)) : 0;
  const Sequel sequel(route, {16, chunk_columns}, arena, target);
  for (const Slicing& slicing : phases_of(static_cast<int>(slices), slots))
    plan.launches.push_back(std::make_shared<DepthwiseLaunch>(
        DepthwiseLaunch::Parts{product_of(contraction), route.fusion, sequel.arguments(), order, slicing, target}));
  sequel.append_to(plan);
  return {std::make_shared<LaunchList>(std::move(plan))};
}

}  // namespace stiletto::gpu::portable
