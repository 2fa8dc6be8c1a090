#include "gpu/repack.h"

#include <fmt/core.h>

#include "gpu/source_text.h"
#include "gpu/tma.h"

namespace stiletto::gpu {
namespace {

constexpr int threads = 256;

class RepackLaunch final : public Launch {
 public:
  // If `transposes`, the copy's lines run across those of `from`.
  RepackLaunch(Bindings::Operand Call::* operand, const Lines& from, bool transposes, std::size_t offset,
               const Target& target)
      : operand_(operand),
        batch_count_(from.batch_count),
        element_bytes_(from.element_bytes),
        transposes_(transposes),
        offset_(offset),
        target_(target) {
    arguments_.rows = static_cast<int>(from.count);
    arguments_.columns = static_cast<int>(from.length);
    arguments_.from = {nullptr, from.batch_stride, from.line_stride, from.element_stride};
    // Lines that start on 128 bytes spare TMA a second cache line for each one that it loads.
    const i64 line_bytes = (transposes ? from.count : from.length) * element_bytes_;
    const i64 pitch = round_up(line_bytes, line_bytes > 128 ? 128 : 16) / element_bytes_;
    arguments_.to = {nullptr, from.batch_count > 1 ? lines() * pitch : 0, pitch, 1};
    const TileIndex tiles{static_cast<u32>(from.batch_count), static_cast<u32>(divide_up(from.count, tile_rows())),
                          static_cast<u32>(divide_up(from.length, tile_columns()))};
    arguments_.order = TileOrder(tiles, tiles.column, false);
  }

  const Strided& destination() const { return arguments_.to; }
  std::size_t bytes() const { return batch_count_ * lines() * arguments_.to.row_stride * element_bytes_; }

  KernelSource source() const override {
    const std::string config = fmt::format(R"(  using Arguments = RepackArguments;
  using Code = u{};
  static constexpr bool transposes = {};
  static constexpr int rows = {}, columns = {}, threads = {};
)",
                                           8 * element_bytes_, transposes_, tile_rows(), tile_columns(), threads);
    return assemble({"stiletto_repack", {"repack.cuh"}, config, "Config::threads", "Repack<Config>(arguments).run()"},
                    target_.compute_capability);
  }

  void enqueue(const Kernel& kernel, Call& call) const override {
    RepackArguments arguments = arguments_;
    arguments.from.data = const_cast<void*>((call.*operand_).data);
    arguments.to.data = call.workspace + offset_;
    kernel.launch(target_.looping_grid(arguments.order.count(), threads), call.stream, &arguments);
    (call.*operand_).data = arguments.to.data;
  }

 private:
  i64 lines() const { return transposes_ ? arguments_.columns : arguments_.rows; }
  int tile_rows() const { return transposes_ ? 128 : 32; }
  int tile_columns() const { return (transposes_ ? 128 : 512) / element_bytes_; }

  Bindings::Operand Call::* operand_;
  i64 batch_count_;
  int element_bytes_;
  bool transposes_;
  std::size_t offset_;
  Target target_;
  RepackArguments arguments_{};
};

// Returns whether it had to.
bool repack_operand(Repacking& repacking, Bindings::Operand Call::* operand, Storage& storage, std::int64_t rows,
                    Arena& arena, const Target& target) {
  const Lines lines(storage, repacking.contraction.batch_count, rows, repacking.contraction.k);
  // Only 16-bit wgmma can read an operand whose lines run across K.
  const bool transposes = !lines.along_rows && lines.element_bytes == 1;
  if (lines.tma_can_load() && !transposes) return false;

  const std::size_t offset = arena.take(0);
  auto launch = std::make_shared<RepackLaunch>(operand, lines, transposes, offset, target);
  const Strided& to = launch->destination();
  const bool k_major = lines.along_rows || transposes;
  storage = {storage.type, to.batch_stride, k_major ? to.row_stride : 1, k_major ? 1 : to.row_stride};
  arena.take(launch->bytes());
  repacking.copied_bytes += launch->bytes();
  repacking.launches.push_back(std::move(launch));
  return true;
}

}  // namespace

Repacking repack_for_hopper(const Contraction& contraction, Arena& arena, const Target& target) {
  Repacking repacking{contraction};
  repacking.copies_a =
      repack_operand(repacking, &Call::a, repacking.contraction.a.storage, contraction.m, arena, target);
  repacking.copies_b =
      repack_operand(repacking, &Call::b, repacking.contraction.b.storage, contraction.n, arena, target);
  return repacking;
}

}  // namespace stiletto::gpu
