// Which tiles a block of the Hopper engine computes.
#pragma once

#include "gpu/kernels/tile_order.cuh"

namespace stiletto::gpu {

// The first element of a tile.
struct Corner {
  u32 batch, row, column;
};

// A cluster computes a patch of cluster_m x cluster_n tiles at a time. Ranks run down its columns.
template <class Config>
struct Cluster {
  static constexpr u32 size = Config::cluster_m * Config::cluster_n;

  static u32 row() { return blockIdx.x % Config::cluster_m; }
  static u32 column() { return blockIdx.x / Config::cluster_m % Config::cluster_n; }

  // Masks of ranks: the blocks that need the same tile of A as this one, and of B.
  static u16 blocks_in_row() { return ((1 << size) - 1) / ((1 << Config::cluster_m) - 1) << row(); }
  static u16 blocks_in_column() { return ((1 << Config::cluster_m) - 1) << column() * Config::cluster_m; }
};

// Steps through this block's tiles.
template <class Config>
class TileCursor {
 public:
  explicit TileCursor(const TileOrder& order) : order_(order) {}

  bool done() const { return position_ >= order_.count(); }
  bool is_first() const { return position_ < stride(); }
  void advance() { position_ += stride(); }

  // Some forty dependent instructions, so consumers call it while the tensor cores have work.
  Corner corner() const {
    const TileIndex patch = order_[position_];
    Corner corner{patch.batch, (patch.row * Config::cluster_m + Patch::row()) * Config::A::rows,
                  (patch.column * Config::cluster_n + Patch::column()) * Config::B::rows};
    asm volatile("" : "+r"(corner.batch), "+r"(corner.row), "+r"(corner.column));  // Here, and not at the first use.
    return corner;
  }

 private:
  using Patch = Cluster<Config>;

  static u32 stride() { return gridDim.x / Patch::size; }

  const TileOrder& order_;
  u32 position_ = blockIdx.x / Patch::size;
};

}  // namespace stiletto::gpu
