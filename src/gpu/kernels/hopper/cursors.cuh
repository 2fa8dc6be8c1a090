// Which tiles, or parts of tiles, a block of the Hopper engine computes.
#pragma once

#include "gpu/kernels/hopper/arguments.cuh"

namespace stiletto::gpu {

// The first element of a tile, and the part of the divided axis that its group has.
struct Corner {
  u32 batch, row, column, end, start;
};

// A cluster computes a patch of cluster_m x cluster_n tiles at a time. Ranks run down its columns.
template <class Config>
struct Cluster {
  static constexpr u32 size = Config::cluster_m * Config::cluster_n;
  static constexpr u32 tile_rows = Config::A::rows / Config::A::halves, rows = tile_rows * Config::cluster_m;
  static constexpr u32 tile_columns = Config::B::rows / Config::B::halves, columns = tile_columns * Config::cluster_n;

  static u32 row() { return blockIdx.x % Config::cluster_m; }
  static u32 column() { return blockIdx.x / Config::cluster_m % Config::cluster_n; }

  static Corner corner_in(const TileIndex& patch) {
    return {patch.batch, patch.row * rows + row() * tile_rows, patch.column * columns + column() * tile_columns};
  }

  // Masks of ranks: the blocks that need the same tile of A as this one, and of B.
  static u16 blocks_in_row() { return ((1 << size) - 1) / ((1 << Config::cluster_m) - 1) << row(); }
  static u16 blocks_in_column() { return ((1 << Config::cluster_m) - 1) << column() * Config::cluster_m; }
};

// Some forty dependent instructions, so consumers ask for it while the tensor cores have work.
template <class Config>
Corner corner_at(const HopperWork& work, u32 position) {
  Corner corner = Cluster<Config>::corner_in(work.order[position]);
  asm volatile("" : "+r"(corner.batch), "+r"(corner.row), "+r"(corner.column));  // Here, and not at the first use.
  return corner;
}

// Steps through this block's whole tiles.
template <class Config>
class TileCursor {
 public:
  using ForOneThread = TileCursor;

  explicit TileCursor(const HopperWork& work) : work_(work) {}

  bool done() const { return position_ >= work_.whole_patches; }
  bool is_first() const { return position_ < stride(); }
  bool is_last() const { return position_ + stride() >= work_.whole_patches; }
  void advance() { position_ += stride(); }

  Corner corner() const { return corner_at<Config>(work_, position_); }
  u32 first_step() const { return 0; }
  u32 steps() const { return work_.k_steps; }

 private:
  u32 stride() const { return Config::is_listed ? work_.clusters : gridDim.x / Cluster<Config>::size; }

  const HopperWork& work_;
  u32 position_ = blockIdx.x / Cluster<Config>::size - (Config::is_listed ? work_.first_cluster : 0);
};

// Steps through the parts of this block's shares, of the tiles that follow the whole ones. A patch is one tile.
template <class Config>
class PartCursor {
 public:
  using ForOneThread = PartCursor;

  explicit PartCursor(const HopperWork& work) : work_(work), part_(work.shares.first_part(blockIdx.x)) {}

  bool done() const { return part_.share >= work_.shares.count(); }
  void advance() {
    const Shares& shares = work_.shares;
    part_ = shares.is_last(part_) ? shares.first_part(part_.share + gridDim.x) : shares.after(part_);
  }

  Corner corner() const { return corner_at<Config>(work_, work_.whole_patches + part_.tile); }
  u32 first_step() const { return part_.first_step; }
  u32 steps() const { return part_.steps; }
  u32 slot() const { return part_.slot(); }

 private:
  const HopperWork& work_;
  Shares::Part part_;
};

}  // namespace stiletto::gpu
