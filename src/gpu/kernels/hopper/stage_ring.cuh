// The Hopper engine's shared memory, and the ring of stages in it that carries operands from producer to consumers.
//
// A stage holds one step along K: a line, mostly of 128 bytes, of every row of the tiles of A and B, and their
// scales. Beside a narrow or sparse A, B has several such boxes. A stage has two
// barriers: `full` passes it to the consumers, `empty` hands it back. Blocks of a cluster write into each other's
// stages, so a stage is empty only when every consumer of the whole cluster has released it.
#pragma once

#include "gpu/kernels/hopper/cursors.cuh"
#include "gpu/kernels/ptx.cuh"

namespace stiletto::gpu {

extern __shared__ __align__(1024) u8 shared_memory[];

// Offsets in bytes. Stages and staging buffers are swizzled, and so start on 1 KiB.
template <class Config>
struct SharedLayout {
  static constexpr u32 a_bytes = Config::A::rows * Config::A::line_bytes;
  static constexpr u32 stage_bytes = a_bytes + Config::B::boxes * Config::B::rows * step_bytes;
  static constexpr u32 a_scale_bytes = round_up(Config::A::scale_count * 4, 16);
  static constexpr u32 scale_bytes = a_scale_bytes + round_up(Config::B::scale_count * 4, 16);
  static constexpr u32 copying_warps = (scale_bytes > 0 ? 1 : 0) + Config::gathering_warps;

  static constexpr u32 staging = Config::stages * stage_bytes;
  // Where a cluster that splits K collects its sums: in room of its own, or else where the stages were.
  static constexpr u32 inbox = Config::inbox_bytes > 0 ? staging + Config::Output::staging_bytes : 0;
  static constexpr u32 handover = staging + Config::Output::staging_bytes + Config::inbox_bytes;
  static constexpr u32 sidecars = handover + (Config::shifts - 1) * Config::A::rows * Config::B::rows * 4;
  static constexpr u32 scales = sidecars + Config::stages * Config::sidecar_bytes;
  static constexpr u32 queue = scales + Config::stages * scale_bytes;
  static constexpr u32 full_barriers = queue + (Config::Tiles::are_queued ? queue_length * queue_place_bytes : 0);
  static constexpr u32 empty_barriers = full_barriers + Config::stages * 8;
  static constexpr u32 inbox_barrier = empty_barriers + Config::stages * 8;
  static_assert(inbox_barrier + 8 == Config::shared_bytes, "the planner counted differently");

  static u32 address(u32 offset) { return shared_address(shared_memory) + offset; }
};

// One thread's position in the ring.
template <class Config>
class Stage {
 public:
  // One thread calls this, before the cluster synchronises.
  static void initialize_barriers() {
    constexpr u32 loaders = 1 + 32 * Shared::copying_warps;  // One thread drives TMA.
    for (Stage stage; stage.lap_ == 0; stage.advance()) {
      initialize_barrier(stage.full_barrier(), loaders);
      initialize_barrier(stage.empty_barrier(), Config::consumers * 4 * (own_releases + Cluster<Config>::size - 1));
    }
    if constexpr (Config::splits_k) initialize_barrier(Shared::address(Shared::inbox_barrier), Config::consumers * 128);
    publish_barriers();
  }

  u32 index() const { return index_; }
  u32 offset() const { return index_ * Shared::stage_bytes; }
  u32 a() const { return Shared::address(offset()); }
  u32 b() const { return a() + Shared::a_bytes; }
  u32 sidecars() const { return Shared::address(Shared::sidecars + index_ * Config::sidecar_bytes); }
  u32 a_scales() const { return Shared::address(Shared::scales + index_ * Shared::scale_bytes); }
  u32 b_scales() const { return a_scales() + Shared::a_scale_bytes; }
  u32 full_barrier() const { return Shared::address(Shared::full_barriers + index_ * 8); }

  void expect(u32 bytes) const { arrive_and_expect(full_barrier(), bytes); }
  void wait_until_full() const {
    wait_for_phase(full_barrier(), lap_);
    if constexpr (Config::gathering_warps > 0)
      publish_shared_writes_to_tma();  // The copying lanes never learn when to.
  }
  void wait_until_empty() const { wait_for_phase(empty_barrier(), lap_ ^ 1); }

  // Each consumer warp calls this once it has read all that it needs.
  void release() const {
    constexpr u32 size = Cluster<Config>::size;
    if constexpr (own_releases > 1) {
      arrive(empty_barrier());
#pragma unroll
      for (u32 other = 1; other < size; ++other)
        if (elect_one()) arrive_in_cluster(address_in_block(empty_barrier(), blockIdx.x % size ^ other));
    } else if constexpr (size > 1) {
      if (lane_index() < size) arrive_in_cluster(address_in_block(empty_barrier(), lane_index()));
    } else {
      if (lane_index() == 0) arrive(empty_barrier());
    }
  }

  void advance() {
    if (++index_ == Config::stages) index_ = 0, lap_ ^= 1;
  }

  void skip(u32 steps) {
    lap_ ^= (index_ + steps) / Config::stages % 2;
    index_ = (index_ + steps) % Config::stages;
  }

  Stage next() const {
    Stage stage = *this;
    stage.advance();
    return stage;
  }

 private:
  using Shared = SharedLayout<Config>;
  // wgmma reads for a whole warp, but each lane reads its own scales, and so releases for itself.
  static constexpr u32 own_releases = Shared::scale_bytes > 0 ? 32 : 1;

  u32 empty_barrier() const { return Shared::address(Shared::empty_barriers + index_ * 8); }

  u32 index_ = 0, lap_ = 0;
};

}  // namespace stiletto::gpu
