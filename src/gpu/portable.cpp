#include "gpu/portable.h"

#include <fmt/core.h>

#include <cstdlib>
#include <utility>

#include "gpu/source_text.h"

namespace stiletto::gpu {
namespace {

constexpr int side = 64, depth = 16, threads = 128;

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
  PortableLaunch(std::shared_ptr<const Contraction> contraction, const Target& target)
      : contraction_(std::move(contraction)), target_(target) {}

  KernelSource source() const override {
    const Contraction& contraction = *contraction_;
    const std::string config = fmt::format(R"(  using Arguments = PortableArguments<{}>;
  using OutputElement = {};
  static constexpr int side = {}, depth = {}, threads = {};
{}{}{})",
                                           input_slots(contraction), element_name(contraction.outputs.front().type),
                                           side, depth, threads, operand_struct('A', contraction.a),
                                           operand_struct('B', contraction.b), epilogue_struct(contraction));
    return assemble({"stiletto_portable_gemm",
                     {"portable_gemm.cuh", "primitives.cuh"},
                     config,
                     "Config::threads",
                     "PortableGemm<Config>(arguments).run()"},
                    target_.compute_capability);
  }

  void enqueue(const Kernel& kernel, Call& call) const override {
    const Contraction& contraction = *contraction_;
    PortableArguments<max_epilogue_inputs> arguments{
        .a = {bind(call.a.data, contraction.a.storage), bind_scales(call.a, contraction.a)},
        .b = {bind(call.b.data, contraction.b.storage), bind_scales(call.b, contraction.b)},
        .batch_count = contraction.batch_count,
        .k = contraction.k};
    bind_epilogue(contraction, call.bindings, arguments.epilogue);
    const std::int64_t tiles =
        contraction.batch_count * divide_up(contraction.m, side) * divide_up(contraction.n, side);
    kernel.launch(target_.looping_grid(tiles, threads), call.stream, &arguments);
  }

 private:
  std::shared_ptr<const Contraction> contraction_;
  Target target_;
};

}  // namespace

LaunchList::Contents portable_plan(std::shared_ptr<const Contraction> contraction, const Target& target) {
  LaunchList::Contents plan{.variant = fmt::format("portable_{0}x{0}x{1}", side, depth),
                            .description = {.engine = "portable",
                                            .tile = {side, side, depth},
                                            .cluster = {1, 1, 1},
                                            .warps = {2, 2, 1},
                                            .instruction = {1, 1, 1},
                                            .stages = 1,
                                            .min_compute_capability = 80,
                                            .max_compute_capability = 1024},
                            .gpu = target.gpu};
  if (contraction->batch_count > 0 && contraction->m > 0 && contraction->n > 0)
    plan.launches.push_back(std::make_shared<PortableLaunch>(std::move(contraction), target));
  return plan;
}

}  // namespace stiletto::gpu
