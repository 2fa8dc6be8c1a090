// How a block finds its product in a launch that serves several. Each product has the clusters that follow those of
// the one before.
#pragma once

#include "gpu/kernels/hopper/cursors.cuh"
#include "gpu/kernels/ptx.cuh"
#include "runtime/dependent_launch.cuh"

namespace stiletto::gpu {

template <class Config>
const typename Config::Arguments& own_member(const ListArguments<typename Config::Arguments>& list) {
  const auto is_past = [](const HopperWork& work) {
    return blockIdx.x / Cluster<Config>::size >= work.first_cluster + work.clusters;
  };
  u32 member = 0;
  while (is_past(list.members[member].product.work)) ++member;
  return list.members[member];
}

// The block's next barrier hands the tensor maps on to all of its threads.
template <class Config>
const typename Config::Arguments& own_member(const ListTable& table) {
  wait_for_previous_kernel();
  u32 index = 0;
  for (u32 stride = table.first_stride; stride > 0; stride /= 32) {
    const u32 probe = index + lane_index() * stride;
    const bool has_begun = probe < table.count && table.first_clusters[probe] <= blockIdx.x / Cluster<Config>::size;
    index += (__popc(__ballot_sync(~0U, has_begun)) - 1) * stride;
  }
  const auto& member = static_cast<const typename Config::Arguments*>(table.members)[uniform(index)];
  if (threadIdx.x == 0) {
    const HopperProduct& product = member.product;
    acquire_tensor_map(product.a.map), acquire_tensor_map(product.a.second_map);
    acquire_tensor_map(product.b.map), acquire_tensor_map(product.b.second_map);
    for (const TensorMap& map : member.maps) acquire_tensor_map(map);
  }
  return member;
}

inline void write_table_part(const TablePart& part) {
  let_next_kernel_start();
  const u32 index = blockIdx.x * blockDim.x + threadIdx.x;
  const u32 word = part.words[min(index, part.count - 1)];
  wait_for_previous_kernel();
  if (index < part.count) part.to[index] = word;
  release_tensor_maps();
}

}  // namespace stiletto::gpu
