// What the Hopper engine's kernels are launched with. Shared by host and device.
#pragma once

#include "gpu/kernels/arguments.cuh"
#include "gpu/kernels/group_arguments.cuh"
#include "gpu/kernels/hopper/shares.cuh"
#include "gpu/kernels/pixels.cuh"
#include "runtime/tensor_map.cuh"

namespace stiletto::gpu {

// Of each row of an operand, in one box of a step along K. Most steps have one box.
inline constexpr u32 step_bytes = 128;

// tile_queue.cuh and sidecars.cuh explain these.
inline constexpr u32 queue_length = 4, queue_place_bytes = 48, max_sidecars = 2;

// How many of a block's first steps of an operand get under way while the previous kernel is still running.
struct HeadStart {
  u32 loaded;      // Into their stages, which only an operand that no running kernel writes may be.
  u32 prefetched;  // Into L2. That reads nothing: the later loads still see what the previous kernel wrote.
};

struct HopperOperand {
  // Rows that TMA fills with zeros are slow, so tiles from `edge` on may have a second map with a shorter box. What
  // their stages hold beyond it reaches only results that are never stored. A gated operand has no such edge, and its
  // second map is that of its second half.
  TensorMap map, second_map;
  u32 edge, edge_rows;
  u32 rows;
  u32 batch_mask;  // 0 if one matrix serves the whole batch, or else all ones.
  u32 sidecar_batch_masks[max_sidecars];
  HeadStart head_start;
  Strided scales;
  i64 second_scales;          // How far those of a second half lie from the first's.
  bool scales_come_in_fours;  // From every fourth row on, four are 16 aligned bytes.
};

// The first patches of the order are computed whole, by one kernel. Another shares out the steps of the rest.
struct HopperWork {
  TileOrder order;  // Of the patches of tiles that one cluster computes.
  u32 whole_patches;
  Shares shares;
  u32 k_steps;
  u32 band_width;               // In patches, where groups have orders of their own.
  u32 first_cluster, clusters;  // This product's part of a grid that serves several.
  GroupArguments groups;
  IndexArgument gather;
};

// See gathering_loader.cuh. Rows start on 16 bytes, and their length in bytes is a multiple of that.
inline constexpr u32 most_gathered_rows = 16;

struct GatheredOperand {
  const void* data;
  int row_bytes;
  u32 length;
};

// See window_loader.cuh. Arrays have an entry for each spatial axis.
struct WindowArguments {
  PixelCounter positions, taps;
  Divisor steps_per_tap;
  u32 channels_per_entry;
  int lowest[3], step[3], first_offset[3], dilation[3];
  u32 tap_distance[3];  // In the filter's map.
};

struct HopperProduct {
  HopperOperand a, b;
  HopperWork work;
  void* slots;  // For the sums of parts.
  GatheredOperand gathered;
  SpreadArguments spread;
  WindowArguments windows;
};

template <int Maps, int Inputs>
struct HopperArguments {
  HopperProduct product;
  TensorMap maps[Maps];  // Of staged outputs, of inputs that come through the ring, and of sidecars.
  EpilogueArguments<Inputs> epilogue;
};

// Unrelated products in one launch, whose arguments may take this much.
inline constexpr u32 max_list_bytes = 32000;

template <class Arguments>
struct ListArguments {
  Arguments members[max_list_bytes / sizeof(Arguments)];
};

// A longer list, in global memory.
struct ListTable {
  const void* members;
  const u32* first_clusters;
  u32 count;
  u32 first_stride;  // Of a search that looks at 32 members at a time: the least power of 32 that reaches them all.
};

struct TablePart {
  u32* to;
  u32 count;
  u32 words[max_list_bytes / sizeof(u32)];
};

}  // namespace stiletto::gpu
