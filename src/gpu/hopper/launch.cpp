#include "gpu/hopper/launch.h"

#include <algorithm>
#include <cstring>

#include "gpu/groups.h"
#include "gpu/hopper/source.h"
#include "gpu/hopper/windows.h"
#include "gpu/tma.h"

namespace stiletto::gpu {
namespace {

// An operand's arguments, but for its pointers. The boxes are those of TileShare in kernels/hopper/operand_loader.cuh.
class OperandBinder {
 public:
  OperandBinder(const Source& source, const Contraction& contraction, std::int64_t rows,
                const HopperConfig::Operand& config, const Fetching& fetching)
      : source_(source), rows_(static_cast<u32>(rows)), head_start_(fetching.head_start) {
    const Lines lines = lines_of(source, contraction, rows);
    const int depth = config.line_bytes / lines.element_bytes;
    shape_ = lines.map_shape(depth, (config.k_major ? config.rows / config.halves : depth) / config.shares);
    shape_.fetches_256_bytes = fetching.in_wide_pieces;
    shape_.rounds_to_tf32 = config.type == DataType::f32;
    shape_.window = config.has_window ? depth : 0;
    if (source.windows) pixels_ = pixel_map(source, contraction.batch_count, config.k_major ? config.rows : depth);
    if (config.is_filter) add_taps(shape_, source, *windows_of(contraction));
    edge_rows_ = config.has_edge_box() ? rows_ % config.rows : 0;
    second_shape_ = shape_;
    if (config.halves == 1) second_shape_.box[1] = edge_rows_;
    has_first_ = !config.is_gathered;
    has_second_ = config.halves > 1 || edge_rows_ > 0;
    if (config.halves > 1) second_bytes_ = rows * source.storage.row_stride * bits_of(config.type) / 8;
    if (!source.scales) return;
    const Storage& scales = source.scales->storage;
    if (config.halves > 1) second_scales_ = rows / source.scales->block_rows * scales.row_stride;
    in_fours_ = scales.row_stride == 1 && scales.alignment == 16 &&
                (scales.column_stride | scales.batch_stride | second_scales_) % 4 == 0;
  }

  HopperOperand bind(const Bindings::Operand& operand) const {
    const u32 edge = edge_rows_ > 0 ? rows_ - edge_rows_ : ~0U;
    const void* second = static_cast<const std::byte*>(operand.data) + second_bytes_;
    return {.map = pixels_                  ? encode_tensor_map(operand.data, *pixels_)
                   : has_first_ && edge > 0 ? encode_tensor_map(operand.data, shape_)
                                            : TensorMap{},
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

  GatheredOperand gathered(const Bindings::Operand& operand) const {
    return {operand.data, static_cast<int>(source_.storage.row_stride * shape_.element_bytes),
            static_cast<u32>(shape_.extents[0] * shape_.element_bytes)};
  }

 private:
  Source source_;
  u32 rows_, edge_rows_;
  HeadStart head_start_;
  TensorMapShape shape_, second_shape_;
  std::optional<PixelMapShape> pixels_;
  std::int64_t second_bytes_ = 0, second_scales_ = 0;
  bool has_first_, has_second_, in_fours_ = false;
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
      if (const Lines& lines = store.lines; store.map >= 0) {
        maps.push_back({store.argument, lines.along_rows ? lines.map_shape(store.box_columns, 16)
                                                         : lines.map_shape(16, store.box_columns)});
        TensorMapShape& shape = maps.back().shape;
        if (store.has_window) shape.window = shape.box[1], shape.starts_early = true;
      }
  for (const RingInput& input : chunks.ring_inputs)
    maps.push_back(
        {input.argument, input.lines.map_shape(input.box_columns(chunk_columns), 64 * config.tiling.consumers)});
  return maps;
}

struct SidecarMap {
  const void* Bindings::Operand::* data;
  TensorMapShape shape;
};

// They cover both halves of a gate.
std::vector<SidecarMap> sidecar_maps(Contraction contraction, const HopperConfig& config) {
  contraction.m *= config.a.halves;
  std::vector<SidecarMap> maps;
  for (const SidecarSource& source : sidecars_of(contraction, config.reading)) {
    const HopperConfig::Sidecar& sidecar = config.sidecars[maps.size()];
    maps.push_back({source.part == prepare::Part::scales        ? &Bindings::Operand::scales
                    : source.part == prepare::Part::zero_points ? &Bindings::Operand::zero_points
                                                                : &Bindings::Operand::positions,
                    source.lines.map_shape(sidecar.line_bytes / source.lines.element_bytes, sidecar.lines)});
    maps.back().shape.swizzle_bytes = 0;
  }
  return maps;
}

LaunchShape shape_of(const HopperConfig& config, const HopperSchedule& schedule, const Target& target) {
  const Tiling& tiling = config.tiling;
  const auto shape = [&](std::int64_t blocks, int cluster) {
    return LaunchShape{.grid = {static_cast<unsigned>(blocks), 1, 1},
                       .threads = static_cast<unsigned>(config.threads()),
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

class BoundLaunch final : public HopperLaunch {
 public:
  BoundLaunch(const Contraction& contraction, const HopperConfig& config, const HopperSchedule& schedule,
              const HopperSetting& setting, const Target& target)
      : m_(contraction.m),
        n_(contraction.n),
        config_(config),
        work_(schedule.work),
        setting_(setting),
        shape_(shape_of(config, schedule, target)),
        a_(contraction.a, contraction, m_, config.a, setting.a),
        b_(contraction.b, contraction, n_, config.b, setting.b),
        maps_(epilogue_maps(*setting.chunks, config)),
        sidecars_(sidecar_maps(contraction, config)),
        groups_(contraction.groups),
        gather_(contraction.gather),
        spread_(bind_spread(contraction)),
        windows_(bind_windows(contraction)),
        entries_(contraction.batch_count),
        divided_(groups_ && !groups_->divides_rows() ? contraction.k
                 : setting.chunks->swapped           ? n_
                                                     : m_) {
    // The schedule may be that of a typical group.
    work_.k_steps = static_cast<u32>(divide_up(contraction.k, config.step_depth()));
  }

  KernelSource source() const override { return hopper_source(*setting_.chunks, config_); }
  unsigned shared_bytes() const override { return shape_.shared_bytes; }
  const HopperSetting& setting() const override { return setting_; }
  const HopperWork& work() const override { return work_; }
  const LaunchShape& shape() const override { return shape_; }

  KernelSource listed_source(Listing listing) const override {
    HopperConfig listed = config_;
    listed.listing = listing;
    return hopper_source(*setting_.chunks, listed);
  }

  std::size_t argument_bytes() const override {
    const std::size_t maps = std::max<std::size_t>(maps_.size() + sidecars_.size(), 1);
    return round_up(sizeof(HopperProduct) + maps * sizeof(TensorMap) + epilogue_bytes(), alignof(TensorMap));
  }

  void enqueue(const Kernel& kernel, Call& call) const override {
    Arguments arguments;
    fill(arguments, call);
    kernel.launch(shape_, call.stream, &arguments);
  }

  void fill(Arguments& arguments, const Call& call) const override {
    arguments.product = {a_.bind(call.a), b_.bind(call.b), work_, call.workspace + setting_.slots_offset, {},
                         spread_,         windows_};
    arguments.epilogue.m = m_, arguments.epilogue.n = n_;
    InputArgument* const inputs = arguments.epilogue.inputs;
    bind_epilogue(setting_.epilogue, setting_.chunks->swapped, call, inputs);
    for (std::size_t i = 0; i < maps_.size(); ++i)
      arguments.maps[i] = encode_tensor_map(inputs[maps_[i].argument].tensor.data, maps_[i].shape);
    TensorMap* next = arguments.maps + maps_.size();
    u32* batch_mask = arguments.product.a.sidecar_batch_masks;
    for (const auto& [data, shape] : sidecars_) {
      *next++ = encode_tensor_map(call.a.*data, shape);
      *batch_mask++ = shape.extents[2] > 1 ? ~0U : 0U;
    }
    if (gather_) {
      arguments.product.work.gather = bind_indices(call.bindings.gather, *gather_);
      arguments.product.gathered = setting_.chunks->swapped ? b_.gathered(call.b) : a_.gathered(call.a);
    }
    if (groups_) arguments.product.work.groups = bind_groups(*groups_, entries_, divided_, call.bindings);
    // The kernel declares only the maps that it has, so what follows them moves up.
    std::memmove(static_cast<void*>(std::max(next, arguments.maps + 1)), &arguments.epilogue, epilogue_bytes());
  }

 private:
  std::size_t epilogue_bytes() const { return 2 * sizeof(i64) + setting_.epilogue.size() * sizeof(InputArgument); }

  std::int64_t m_, n_;
  HopperConfig config_;
  HopperWork work_;
  HopperSetting setting_;
  LaunchShape shape_;
  OperandBinder a_, b_;
  std::vector<EpilogueMap> maps_;
  std::vector<SidecarMap> sidecars_;
  std::optional<GroupTable> groups_;
  std::optional<RowMap> gather_;
  SpreadArguments spread_;
  WindowArguments windows_;
  std::int64_t entries_, divided_;  // The length of the axis that groups divide.
};

}  // namespace

std::shared_ptr<const Launch> hopper_launch(const Contraction& contraction, const HopperConfig& config,
                                            const HopperSchedule& schedule, const HopperSetting& setting,
                                            const Target& target) {
  return std::make_shared<BoundLaunch>(contraction, config, schedule, setting, target);
}

}  // namespace stiletto::gpu
