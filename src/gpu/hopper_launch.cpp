#include "gpu/hopper_launch.h"

#include <algorithm>
#include <utility>

#include "gpu/hopper_source.h"
#include "gpu/tma.h"

namespace stiletto::gpu {
namespace {

// An operand's arguments, but for its pointers. The boxes are those of TileShare in kernels/operand_loader.cuh.
class OperandBinder {
 public:
  OperandBinder(const Source& source, const Contraction& contraction, std::int64_t rows,
                const HopperConfig::Operand& config, const Fetching& fetching)
      : source_(source), rows_(static_cast<u32>(rows)), head_start_(fetching.head_start) {
    const Lines lines(source.storage, contraction.batch_count, rows, contraction.k);
    const int depth = step_depth(config.type);
    shape_ = lines.map_shape(depth, (config.k_major ? config.rows : depth) / config.shares);
    edge_rows_ = config.has_edge_box() ? rows_ % config.rows : 0;
    edge_shape_ = lines.map_shape(depth, static_cast<int>(edge_rows_));
    shape_.fetches_256_bytes = edge_shape_.fetches_256_bytes = fetching.in_wide_pieces;
  }

  HopperOperand bind(const Bindings::Operand& operand) const {
    const u32 edge = edge_rows_ > 0 ? rows_ - edge_rows_ : ~0U;
    return {.map = edge > 0 ? encode_tensor_map(operand.data, shape_) : TensorMap{},
            .edge_map = edge_rows_ > 0 ? encode_tensor_map(operand.data, edge_shape_) : TensorMap{},
            .edge = edge,
            .edge_rows = edge_rows_,
            .rows = rows_,
            .batch_mask = source_.storage.batch_stride == 0 ? 0U : ~0U,
            .head_start = head_start_,
            .scales = bind_scales(operand, source_)};
  }

 private:
  const Source& source_;
  u32 rows_, edge_rows_;
  HeadStart head_start_;
  TensorMapShape shape_, edge_shape_;
};

TensorMapShape output_map(const Contraction& contraction, const HopperConfig::Output& output) {
  const Lines lines(contraction.outputs.front(), contraction.batch_count, contraction.m, contraction.n);
  return output.row_major ? lines.map_shape(output.box_columns, 16) : lines.map_shape(16, output.box_columns);
}

LaunchShape shape_of(const HopperConfig& config, const HopperSchedule& schedule, const Target& target) {
  const Tiling& tiling = config.tiling;
  const auto shape = [&](std::int64_t blocks, int cluster) {
    return LaunchShape{.grid = {static_cast<unsigned>(blocks), 1, 1},
                       .threads = static_cast<unsigned>(tiling.threads()),
                       .shared_bytes = static_cast<unsigned>(config.shared_bytes()),
                       .cluster = static_cast<unsigned>(cluster),
                       .pdl = target.pdl};
  };
  const Shares& shares = schedule.work.shares;
  switch (config.role) {
    case Role::whole_tiles:
      return shape(std::int64_t{schedule.clusters()} * tiling.cluster_size(), tiling.cluster_size());
    case Role::slice_of_cluster: return shape(shares.count(), schedule.slices());
    case Role::parts: return shape(std::min(shares.count(), schedule.workers), 1);
    case Role::finish_parts: break;
  }
  LaunchShape finishing = target.looping_grid(std::int64_t{shares.tiles()} * config.chunks(), 128 * tiling.consumers);
  finishing.shared_bytes = config.staging_bytes();
  return finishing;
}

static_assert(sizeof(HopperArguments<max_epilogue_inputs>) <= 4096);

class HopperLaunch final : public Launch {
 public:
  HopperLaunch(std::shared_ptr<const Contraction> contraction, const HopperConfig& config,
               const HopperSchedule& schedule, const HopperSetting& setting, const Target& target)
      : contraction_(std::move(contraction)),
        config_(config),
        work_(schedule.work),
        slots_offset_(setting.slots_offset),
        shape_(shape_of(config, schedule, target)),
        a_(contraction_->a, *contraction_, contraction_->m, config.a, setting.a),
        b_(contraction_->b, *contraction_, contraction_->n, config.b, setting.b),
        output_map_(output_map(*contraction_, config.output)) {}

  KernelSource source() const override { return hopper_source(*contraction_, config_); }
  unsigned shared_bytes() const override { return shape_.shared_bytes; }

  void enqueue(const Kernel& kernel, Call& call) const override {
    const Contraction& contraction = *contraction_;
    HopperArguments<max_epilogue_inputs> arguments{
        .a = a_.bind(call.a),
        .b = b_.bind(call.b),
        .output_map =
            config_.output.by_tma ? encode_tensor_map(call.bindings.outputs.front(), output_map_) : TensorMap{},
        .work = work_,
        .slots = config_.role == Role::whole_tiles ? nullptr : call.workspace + slots_offset_};
    bind_epilogue(contraction, call.bindings, arguments.epilogue);
    kernel.launch(shape_, call.stream, &arguments);
  }

 private:
  std::shared_ptr<const Contraction> contraction_;
  HopperConfig config_;
  HopperWork work_;
  std::size_t slots_offset_;
  LaunchShape shape_;
  OperandBinder a_, b_;
  TensorMapShape output_map_;
};

}  // namespace

std::shared_ptr<const Launch> hopper_launch(std::shared_ptr<const Contraction> contraction, const HopperConfig& config,
                                            const HopperSchedule& schedule, const HopperSetting& setting,
                                            const Target& target) {
  return std::make_shared<HopperLaunch>(std::move(contraction), config, schedule, setting, target);
}

}  // namespace stiletto::gpu
