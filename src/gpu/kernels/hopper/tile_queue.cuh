// Where finding the next tile takes a search, one warp does it for the block, and queues the results in shared memory.
// It runs a few tiles ahead, so nobody else waits for the sizes of groups or keeps the search in registers.
#pragma once

#include "gpu/kernels/hopper/stage_ring.cuh"

namespace stiletto::gpu {

// No steps mean that there are no more tiles.
struct QueuedTile {
  Corner corner;
  u32 first_step, steps;
};

// One thread's position in the queue, whose places have barriers like those of the stages.
template <class Config>
class QueuePlace {
 public:
  static void initialize_barriers() {
    constexpr u32 warps = 4 * Config::consumers * Config::teams * Config::shifts + SharedLayout<Config>::copying_warps;
    for (QueuePlace place; place.turn_ < queue_length; place = place.next()) {
      initialize_barrier(place.full_barrier(), 1);
      initialize_barrier(place.empty_barrier(), 32 * warps + 1);
    }
  }

  // The whole warp calls this.
  void fill(const QueuedTile& with) const {
    wait_for_phase(empty_barrier(), lap() ^ 1);
    if (lane_index() == 0) {
      shared_at<QueuedTile>(address()) = with;
      arrive(full_barrier());
    }
    __syncwarp();
  }

  void wait_until_full() const { wait_for_phase(full_barrier(), lap()); }
  const QueuedTile& tile() const { return shared_at<QueuedTile>(address()); }
  void release() const { arrive(empty_barrier()); }

  bool is_first() const { return turn_ == 0; }
  QueuePlace next() const {
    QueuePlace place;
    place.turn_ = turn_ + 1;
    return place;
  }

 private:
  static_assert(sizeof(QueuedTile) <= queue_place_bytes - 16);

  u32 lap() const { return turn_ / queue_length % 2; }
  u32 full_barrier() const {
    return SharedLayout<Config>::address(SharedLayout<Config>::queue + turn_ % queue_length * queue_place_bytes);
  }
  u32 empty_barrier() const { return full_barrier() + 8; }
  u32 address() const { return full_barrier() + 16; }

  u32 turn_ = 0;
};

// Steps through the queued tiles, with a whole warp or with one thread.
template <class Config, bool WholeWarp = true>
class QueueCursor {
 public:
  using ForOneThread = QueueCursor<Config, false>;

  explicit QueueCursor(const HopperWork& work) : work_(work) {}

  bool done() const { return steps_at(place_) == 0; }
  bool is_first() const { return place_.is_first(); }
  bool is_last() const { return steps_at(place_.next()) == 0; }
  void advance() {
    place_.release();
    place_ = place_.next();
  }

  Corner corner() const {
    const Corner& at = place_.tile().corner;
    return {agreed(at.batch), agreed(at.row), agreed(at.column), agreed(at.end), at.start};
  }
  u32 first_step() const { return Config::Tiles::vary_in_depth ? agreed(place_.tile().first_step) : 0; }
  u32 steps() const { return Config::Tiles::vary_in_depth ? agreed(place_.tile().steps) : work_.k_steps; }

 private:
  static u32 agreed(u32 value) { return WholeWarp ? uniform(value) : value; }

  static u32 steps_at(const QueuePlace<Config>& place) {
    place.wait_until_full();
    return agreed(place.tile().steps);
  }

  const HopperWork& work_;
  QueuePlace<Config> place_;
};

// `Search` gives the tile at a position of the whole grid's order, which rises from call to call.
template <class Config, class Search>
void queue_tiles(const typename Config::Arguments& arguments) {
  constexpr u32 cluster = Cluster<Config>::size;
  Search search(arguments);
  QueuePlace<Config> place;
#pragma unroll 1
  for (u32 position = blockIdx.x / cluster;; position += gridDim.x / cluster, place = place.next()) {
    const QueuedTile tile = search.at(position);
    place.fill(tile);
    if (tile.steps == 0) return;
  }
}

}  // namespace stiletto::gpu
