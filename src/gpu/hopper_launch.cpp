#include "gpu/hopper_launch.h"

#include <algorithm>
#include <cstring>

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
    shape_ = lines.map_shape(depth, (config.k_major ? config.rows / config.halves : depth) / config.shares);
    edge_rows_ = config.has_edge_box() ? rows_ % config.rows : 0;
    second_shape_ = config.halves > 1 ? shape_ : lines.map_shape(depth, static_cast<int>(edge_rows_));
    shape_.fetches_256_bytes = second_shape_.fetches_256_bytes = fetching.in_wide_pieces;
    has_second_ = config.halves > 1 || edge_rows_ > 0;
    if (config.halves > 1) second_bytes_ = rows * source.storage.row_stride * lines.element_bytes;
    if (!source.scales) return;
    const Storage& scales = source.scales->storage;
    if (config.halves > 1) second_scales_ = rows / source.scales->block_rows * scales.row_stride;
    in_fours_ = scales.row_stride == 1 && scales.alignment == 16 &&
                (scales.column_stride | scales.batch_stride | second_scales_) % 4 == 0;
  }

  HopperOperand bind(const Bindings::Operand& operand) const {
    const u32 edge = edge_rows_ > 0 ? rows_ - edge_rows_ : ~0U;
    const void* second = static_cast<const std::byte*>(operand.data) + second_bytes_;
    return {.map = edge > 0 ? encode_tensor_map(operand.data, shape_) : TensorMap{},
            .second_map = has_second_ ? encode_tensor_map(second, second_shape_) : TensorMap{},
            .edge = edge,
            .edge_rows = edge_rows_,
            .rows = rows_,
            .batch_mask = source_.storage.batch_stride == 0 ? 0U : ~0U,
            .head_start = head_start_,
            .scales = bind_scales(operand, source_),
            .second_scales = second_scales_,
            .scales_come_in_fours = in_fours_};
  }

 private:
  Source source_;
  u32 rows_, edge_rows_;
  HeadStart head_start_;
  TensorMapShape shape_, second_shape_;
  std::int64_t second_bytes_ = 0, second_scales_ = 0;
  bool has_second_, in_fours_ = false;
};

struct EpilogueMap {
  int argument;
  TensorMapShape shape;
};

std::vector<EpilogueMap> epilogue_maps(const ChunkPlan& chunks, const HopperConfig& config) {
  const int chunk_columns = config.output.chunk_columns;
  std::vector<EpilogueMap> maps;
  for (const std::vector<StagedStore>& stores : chunks.lay_out(chunk_columns).stores)
    for (const StagedStore& store : stores)
      if (const Lines& lines = store.lines; store.map >= 0)
        maps.push_back({store.argument, lines.along_rows ? lines.map_shape(store.box_columns, 16)
                                                         : lines.map_shape(16, store.box_columns)});
  for (const RingInput& input : chunks.ring_inputs)
    maps.push_back(
        {input.argument, input.lines.map_shape(input.box_columns(chunk_columns), 64 * config.tiling.consumers)});
  return maps;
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

using LargestArguments = HopperArguments<max_epilogue_maps, max_epilogue_arguments>;
static_assert(sizeof(LargestArguments) <= 4096);

class HopperLaunch final : public Launch {
 public:
  HopperLaunch(const Contraction& contraction, const HopperConfig& config, const HopperSchedule& schedule,
               const HopperSetting& setting, const Target& target)
      : m_(contraction.m),
        n_(contraction.n),
        config_(config),
        work_(schedule.work),
        setting_(setting),
        shape_(shape_of(config, schedule, target)),
        a_(contraction.a, contraction, m_, config.a, setting.a),
        b_(contraction.b, contraction, n_, config.b, setting.b),
        maps_(epilogue_maps(*setting.chunks, config)) {}

  KernelSource source() const override { return hopper_source(*setting_.chunks, config_); }
  unsigned shared_bytes() const override { return shape_.shared_bytes; }

  void enqueue(const Kernel& kernel, Call& call) const override {
    LargestArguments arguments;
    arguments.product = {a_.bind(call.a), b_.bind(call.b), work_, call.workspace + setting_.slots_offset};
    arguments.epilogue.m = m_, arguments.epilogue.n = n_;
    InputArgument* const inputs = arguments.epilogue.inputs;
    bind_epilogue(setting_.epilogue, setting_.chunks->swapped, call, inputs);
    for (std::size_t i = 0; i < maps_.size(); ++i)
      arguments.maps[i] = encode_tensor_map(inputs[maps_[i].argument].tensor.data, maps_[i].shape);
    // The kernel declares only the maps that it has, so what follows them moves up.
    std::memmove(static_cast<void*>(arguments.maps + std::max<std::size_t>(maps_.size(), 1)), &arguments.epilogue,
                 2 * sizeof(i64) + setting_.epilogue.size() * sizeof(InputArgument));
    kernel.launch(shape_, call.stream, &arguments);
  }

 private:
  std::int64_t m_, n_;
  HopperConfig config_;
  HopperWork work_;
  HopperSetting setting_;
  LaunchShape shape_;
  OperandBinder a_, b_;
  std::vector<EpilogueMap> maps_;
};

}  // namespace

std::shared_ptr<const Launch> hopper_launch(const Contraction& contraction, const HopperConfig& config,
                                            const HopperSchedule& schedule, const HopperSetting& setting,
                                            const Target& target) {
  return std::make_shared<HopperLaunch>(contraction, config, schedule, setting, target);
}

}  // namespace stiletto::gpu
