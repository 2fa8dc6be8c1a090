// The PTX that the GEMM kernels use, each instruction under one name. Shared memory is named by 32-bit addresses.
#pragma once

#include "runtime/integers.cuh"
#include "runtime/tensor_map.cuh"

namespace stiletto::gpu {

inline u32 shared_address(const void* pointer) { return static_cast<u32>(__cvta_generic_to_shared(pointer)); }

inline u32 lane_index() { return threadIdx.x % 32; }

// The shuffle shows the compiler that the whole warp agrees, so that what follows from it stays in uniform registers.
inline u32 uniform(u32 value) { return __shfl_sync(~0U, value, 0); }

inline u32 warp_index() { return uniform(threadIdx.x / 32); }

// True in one lane, the same each time. The whole warp must call it.
inline bool elect_one() {
  u32 elected;
  asm volatile("{.reg .pred p; elect.sync _|p, ~0; selp.u32 %0, 1, 0, p;}" : "=r"(elected));
  return elected != 0;
}

// ---- Registers. A whole warpgroup calls these, and `grow` blocks until another has shrunk.

template <int Count>
void shrink_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(Count));
}

template <int Count>
void grow_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(Count));
}

// ---- Clusters

// Threads that have exited are not waited for.
inline void arrive_with_cluster() { asm volatile("barrier.cluster.arrive.relaxed.aligned;" ::: "memory"); }
inline void wait_for_cluster() { asm volatile("barrier.cluster.wait.aligned;" ::: "memory"); }

inline void synchronize_cluster() {
  arrive_with_cluster();
  wait_for_cluster();
}

inline u32 cluster_rank() {
  u32 rank;
  asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(rank));
  return rank;
}

inline u32 cluster_size() {
  u32 size;
  asm("mov.u32 %0, %%cluster_nctarank;" : "=r"(size));
  return size;
}

// Writes four floats to another block, and counts their bytes on a barrier of that block.
inline void send_in_cluster(u32 address, const float* four, u32 barrier) {
  asm volatile("st.async.shared::cluster.mbarrier::complete_tx::bytes.v4.f32 [%0], {%1, %2, %3, %4}, [%5];"
               :
               : "r"(address), "f"(four[0]), "f"(four[1]), "f"(four[2]), "f"(four[3]), "r"(barrier)
               : "memory");
}

inline u32 address_in_block(u32 address, u32 rank) {
  u32 remote;
  asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(remote) : "r"(address), "r"(rank));
  return remote;
}

// ---- Barriers in shared memory

// Between two warpgroups, of which one passes the turn and the other waits for it.
inline void pass_turn(u32 to) { asm volatile("bar.arrive %0, 256;" ::"r"(2 + to) : "memory"); }
inline void wait_for_turn(u32 own) { asm volatile("bar.sync %0, 256;" ::"r"(2 + own) : "memory"); }

// Two warpgroups wait for each other. Unlike `bar`, `barrier` lets them do so at different places in the code.
inline void meet_other_warpgroup(u32 pair) { asm volatile("barrier.sync %0, 256;" ::"r"(2 + pair) : "memory"); }

inline void initialize_barrier(u32 barrier, u32 arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals) : "memory");
}

// Makes new barriers visible to TMA and, after the next cluster barrier, to the other blocks.
inline void publish_barriers() { asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory"); }

inline void arrive(u32 barrier) { asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory"); }

inline void arrive_in_cluster(u32 barrier) {
  asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(barrier) : "memory");
}

inline void arrive_and_expect(u32 barrier, u32 bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes) : "memory");
}

// Returns once the phase with this parity has ended. On a new barrier, parity 1 counts as ended.
inline void wait_for_phase(u32 barrier, u32 parity) {
  asm volatile("{.reg .pred p; again: mbarrier.try_wait.parity.shared::cta.b64 p, [%0], %1; @!p bra again;}"
               :
               : "r"(barrier), "r"(parity)
               : "memory");
}

// ---- Global memory

// `item` stays as it is unless `present`. A branch around each load would make kernels slower to compile.
template <class Item>
void load_if(bool present, const void* from, Item& item) {
  if constexpr (sizeof(Item) == 8) {
    asm volatile("{.reg .pred p; setp.ne.b32 p, %2, 0; @p ld.global.b64 %0, [%1];}"
                 : "+l"(item)
                 : "l"(from), "r"(int{present}));
  } else {
    u32 word = item;
    asm volatile("{.reg .pred p; setp.ne.b32 p, %2, 0; @p ld.global.u%3 %0, [%1];}"
                 : "+r"(word)
                 : "l"(from), "r"(int{present}), "n"(8 * sizeof(Item)));
    item = static_cast<Item>(word);
  }
}

inline void prefetch_into_l1(const void* address) { asm volatile("prefetch.global.L1 [%0];" ::"l"(address)); }
inline void prefetch_into_l2(const void* address) { asm volatile("prefetch.global.L2 [%0];" ::"l"(address)); }

// ---- Asynchronous copies of a few words

// Copies 4 or 16 bytes. Unless they are `present`, it reads nothing and writes zeros.
template <int Bytes>
void copy_words_async(u32 to, const void* from, bool present) {
  asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;"
               :
               : "r"(to), "l"(from), "n"(Bytes), "r"(present ? Bytes : 0)
               : "memory");
}

// Likewise 16 bytes that are not read again, and so pass L1 by.
inline void copy_line_piece_async(u32 to, const void* from, bool present) {
  asm volatile(
      "{.reg .pred absent; setp.eq.b32 absent, %2, 0; cp.async.cg.shared.global.L2::128B [%0], [%1], 16, absent;}"
      :
      : "r"(to), "l"(from), "r"(int{present})
      : "memory");
}

// Counts as one of the arrivals that the barrier was initialised with.
inline void arrive_after_word_copies(u32 barrier) {
  asm volatile("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" ::"r"(barrier) : "memory");
}

inline void wait_for_word_copies() { asm volatile("cp.async.wait_all;" ::: "memory"); }

// ---- TMA

// Innermost axis first.
struct BoxOrigin {
  u32 x, y, z;
};

// In a map with a window or with taps, which runtime/tensor_map.h explains.
struct BoxOrigin4 {
  u32 x, y, z, w;
};

// How many of a window's lines from `first` on come before `end`.
inline u32 lines_before(u32 end, u32 first, u32 window) { return min(end - min(first, end), window); }

inline void prefetch_tensor_map(const TensorMap& map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

// TMA keeps maps in a cache of its own. A map in global memory is released by its writer, and acquired by one thread of
// each block that uses it.
inline void release_tensor_maps() { asm volatile("fence.proxy.tensormap::generic.release.gpu;" ::: "memory"); }

inline void acquire_tensor_map(const TensorMap& map) {
  asm volatile("fence.proxy.tensormap::generic.acquire.gpu [%0], 128;" ::"l"(&map) : "memory");
}

inline void prefetch_box(const TensorMap& map, BoxOrigin at) {
  asm volatile("cp.async.bulk.prefetch.tensor.3d.L2.global [%0, {%1, %2, %3}];"
               :
               : "l"(&map), "r"(at.x), "r"(at.y), "r"(at.z)
               : "memory");
}

inline void load_box(u32 to, const TensorMap& map, BoxOrigin at, u32 barrier) {
  asm volatile(
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3, %4}], [%5];"
      :
      : "r"(to), "l"(&map), "r"(at.x), "r"(at.y), "r"(at.z), "r"(barrier)
      : "memory");
}

// Writes the box, and signals the barrier, at the same addresses in each block whose bit is set.
inline void multicast_box(u32 to, const TensorMap& map, BoxOrigin at, u32 barrier, u16 blocks) {
  asm volatile(
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
      " [%0], [%1, {%2, %3, %4}], [%5], %6;"
      :
      : "r"(to), "l"(&map), "r"(at.x), "r"(at.y), "r"(at.z), "r"(barrier), "h"(blocks)
      : "memory");
}

inline void store_box(const TensorMap& map, BoxOrigin at, u32 from) {
  asm volatile("cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%0, {%1, %2, %3}], [%4];"
               :
               : "l"(&map), "r"(at.x), "r"(at.y), "r"(at.z), "r"(from)
               : "memory");
}

inline void load_box(u32 to, const TensorMap& map, BoxOrigin4 at, u32 barrier) {
  asm volatile(
      "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3, %4, %5}], [%6];"
      :
      : "r"(to), "l"(&map), "r"(at.x), "r"(at.y), "r"(at.z), "r"(at.w), "r"(barrier)
      : "memory");
}

inline void multicast_box(u32 to, const TensorMap& map, BoxOrigin4 at, u32 barrier, u16 blocks) {
  asm volatile(
      "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
      " [%0], [%1, {%2, %3, %4, %5}], [%6], %7;"
      :
      : "r"(to), "l"(&map), "r"(at.x), "r"(at.y), "r"(at.z), "r"(at.w), "r"(barrier), "h"(blocks)
      : "memory");
}

inline void store_box(const TensorMap& map, BoxOrigin4 at, u32 from) {
  asm volatile("cp.async.bulk.tensor.4d.global.shared::cta.bulk_group [%0, {%1, %2, %3, %4}], [%5];"
               :
               : "l"(&map), "r"(at.x), "r"(at.y), "r"(at.z), "r"(at.w), "r"(from)
               : "memory");
}

inline void prefetch_box(const TensorMap& map, BoxOrigin4 at) {
  asm volatile("cp.async.bulk.prefetch.tensor.4d.L2.global [%0, {%1, %2, %3, %4}];"
               :
               : "l"(&map), "r"(at.x), "r"(at.y), "r"(at.z), "r"(at.w)
               : "memory");
}

// In im2col mode, with the last so many of three spatial axes, outermost first.
template <int Axes>
void load_pixels(u32 to, const TensorMap& map, u32 channel, u32 image, const u32* at, const u16* offsets, u32 barrier) {
  if constexpr (Axes == 1)
    asm volatile(
        "cp.async.bulk.tensor.3d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes"
        " [%0], [%1, {%3, %5, %4}], [%2], {%6};"
        :
        : "r"(to), "l"(&map), "r"(barrier), "r"(channel), "r"(image), "r"(at[2]), "h"(offsets[2])
        : "memory");
  else if constexpr (Axes == 2)
    asm volatile(
        "cp.async.bulk.tensor.4d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes"
        " [%0], [%1, {%3, %5, %7, %4}], [%2], {%6, %8};"
        :
        : "r"(to), "l"(&map), "r"(barrier), "r"(channel), "r"(image), "r"(at[2]), "h"(offsets[2]), "r"(at[1]),
          "h"(offsets[1])
        : "memory");
  else
    asm volatile(
        "cp.async.bulk.tensor.5d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes"
        " [%0], [%1, {%3, %5, %7, %9, %4}], [%2], {%6, %8, %10};"
        :
        : "r"(to), "l"(&map), "r"(barrier), "r"(channel), "r"(image), "r"(at[2]), "h"(offsets[2]), "r"(at[1]),
          "h"(offsets[1]), "r"(at[0]), "h"(offsets[0])
        : "memory");
}

inline void commit_box_stores() { asm volatile("cp.async.bulk.commit_group;" ::: "memory"); }

// Returns when all but the last `Pending` groups of this thread's stores have been read from shared memory.
template <int Pending>
void wait_for_box_stores() {
  asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(Pending) : "memory");
}

// TMA and wgmma read shared memory through the async proxy, which a barrier alone does not order after ordinary stores.
inline void publish_shared_writes_to_tma() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

// ---- Shared memory

// Stores four 8 x 8 matrices of 16-bit values. Lane l gives the address of line l % 8 of matrix l / 8.
template <bool Transposed>
void store_matrices(u32 line, const u32* words) {
  if constexpr (Transposed)
    asm volatile("stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0], {%1, %2, %3, %4};"
                 :
                 : "r"(line), "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3])
                 : "memory");
  else
    asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};"
                 :
                 : "r"(line), "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3])
                 : "memory");
}

inline void load_matrices(u32 line, u32& first, u32& second, u32& third, u32& fourth) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(first), "=r"(second), "=r"(third), "=r"(fourth)
               : "r"(line)
               : "memory");
}

template <class Value>
Value& shared_at(u32 address) {
  return *static_cast<Value*>(__cvta_shared_to_generic(address));
}

// ---- wgmma. The instruction itself depends on the tile's width, so the kernel's source spells it out.

inline void begin_multiplies() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }

inline void commit_multiplies() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

template <int Pending>
void wait_for_multiplies() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(Pending) : "memory");
}

// A loop that is never entered, since `count` is never all ones. The assembler moves no instruction across it, and
// would otherwise put a wait for wgmma before the work that is meant to fill that time.
inline void keep_order(u32 count) {
  asm volatile("{.reg .pred p; setp.eq.u32 p, %0, ~0; again: @p nanosleep.u32 0; @p bra again;}" ::"r"(count)
               : "memory");
}

// The compiler does not know that wgmma writes its sums late. This keeps their uses below the wait that precedes it.
template <int Count>
void pin(float* sums) {
#pragma unroll
  for (int i = 0; i + 8 <= Count; i += 8)
    asm volatile(""
                 : "+f"(sums[i]), "+f"(sums[i + 1]), "+f"(sums[i + 2]), "+f"(sums[i + 3]), "+f"(sums[i + 4]),
                   "+f"(sums[i + 5]), "+f"(sums[i + 6]), "+f"(sums[i + 7]));
  if constexpr (constexpr int i = Count - 4; Count % 8 != 0)
    asm volatile("" : "+f"(sums[i]), "+f"(sums[i + 1]), "+f"(sums[i + 2]), "+f"(sums[i + 3]));
}

}  // namespace stiletto::gpu
