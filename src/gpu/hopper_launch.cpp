#include "gpu/hopper_launch.h"

#include <utility>

#include "gpu/hopper_source.h"
#include "gpu/tma.h"

namespace stiletto::gpu {
namespace {

// The boxes are those of load_share in kernels/producer.cuh.
TensorMapShape operand_map(const Lines& lines, const HopperConfig::Operand& operand, int depth) {
  return lines.map_shape(depth, (operand.k_major ? operand.rows : depth) / operand.shares);
}

TensorMapShape output_map(const Lines& lines, const HopperConfig::Output& output) {
  return output.row_major ? lines.map_shape(output.box_columns, 16) : lines.map_shape(16, output.box_columns);
}

HopperOperand bind_operand(const Bindings::Operand& operand, const Source& source, std::int64_t rows) {
  return {bind_scales(operand, source), static_cast<u32>(rows), source.storage.batch_stride == 0 ? 0U : ~0U};
}

class HopperLaunch final : public Launch {
 public:
  HopperLaunch(std::shared_ptr<const Contraction> contraction, const HopperConfig& config,
               const HopperSchedule& schedule, const Target& target)
      : contraction_(std::move(contraction)),
        config_(config),
        schedule_(schedule),
        order_(schedule.patches, schedule.band_width, schedule.bands_of_rows),
        shape_{.grid = {static_cast<unsigned>(schedule.clusters * config.tiling.cluster_size()), 1, 1},
               .threads = static_cast<unsigned>(config.tiling.threads()),
               .shared_bytes = static_cast<unsigned>(config.shared_bytes()),
               .cluster = static_cast<unsigned>(config.tiling.cluster_size()),
               .pdl = target.pdl} {
    const Contraction& c = *contraction_;
    a_map_ = operand_map({c.a.storage, c.batch_count, c.m, c.k}, config.a, config.step_depth());
    b_map_ = operand_map({c.b.storage, c.batch_count, c.n, c.k}, config.b, config.step_depth());
    output_map_ = output_map({c.outputs.front(), c.batch_count, c.m, c.n}, config.output);
  }

  KernelSource source() const override { return hopper_source(*contraction_, config_); }
  unsigned shared_bytes() const override { return shape_.shared_bytes; }

  void enqueue(const Kernel& kernel, Call& call) const override {
    const Contraction& contraction = *contraction_;
    HopperArguments<max_epilogue_inputs> arguments{
        .a_map = encode_tensor_map(call.a.data, a_map_),
        .b_map = encode_tensor_map(call.b.data, b_map_),
        .output_map =
            config_.output.by_tma ? encode_tensor_map(call.bindings.outputs.front(), output_map_) : TensorMap{},
        .a = bind_operand(call.a, contraction.a, contraction.m),
        .b = bind_operand(call.b, contraction.b, contraction.n),
        .order = order_,
        .k_steps = static_cast<u32>(schedule_.k_steps),
        .filled_steps = static_cast<u32>(schedule_.filled_steps)};
    bind_epilogue(contraction, call.bindings, arguments.epilogue);
    kernel.launch(shape_, call.stream, &arguments);
  }

 private:
  std::shared_ptr<const Contraction> contraction_;
  HopperConfig config_;
  HopperSchedule schedule_;
  TileOrder order_;
  LaunchShape shape_;
  TensorMapShape a_map_, b_map_, output_map_;
};

}  // namespace

std::shared_ptr<const Launch> hopper_launch(std::shared_ptr<const Contraction> contraction, const HopperConfig& config,
                                            const HopperSchedule& schedule, const Target& target) {
  return std::make_shared<HopperLaunch>(std::move(contraction), config, schedule, target);
}

}  // namespace stiletto::gpu
