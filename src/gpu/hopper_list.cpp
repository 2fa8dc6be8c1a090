#include "gpu/hopper_list.h"

#include <algorithm>
#include <cstring>
#include <functional>
#include <vector>

namespace stiletto::gpu {
namespace {

// The grid is several waves long, so the members run one after the other, and each has L2 to itself. More waves would
// pay for more starts of blocks, and fewer would end less evenly.
std::vector<u32> deal_out(std::span<const ListMember> members, u32 workers) {
  constexpr u64 waves = 8, least_steps = 32;
  u64 all_steps = 0;
  for (const ListMember& member : members)
    all_steps += u64{member.launch->work().whole_patches} * member.launch->work().k_steps;
  const u64 steps_each = std::max(all_steps / workers / waves, std::min(all_steps / workers, least_steps));
  std::vector<u32> clusters;
  for (const ListMember& member : members) {
    const HopperWork& work = member.launch->work();
    clusters.push_back(divide_up(work.whole_patches, std::max<u64>(1, (steps_each + work.k_steps / 2) / work.k_steps)));
  }
  return clusters;
}

void enqueue_at_once(const Kernel& kernel, std::span<ListMember> members, const Target& target) {
  const HopperLaunch& first = *members.front().launch;
  LaunchShape shape = first.shape();
  const std::vector<u32> clusters = deal_out(members, target.sm_count / shape.cluster);
  alignas(TensorMap) std::byte list[max_list_bytes];
  u32 dealt = 0;
  for (std::size_t i = 0; i < members.size(); ++i) {
    HopperLaunch::Arguments arguments;
    members[i].launch->fill(arguments, *members[i].call);
    arguments.product.work.first_cluster = dealt;
    arguments.product.work.clusters = clusters[i];
    std::memcpy(list + i * first.argument_bytes(), &arguments, first.argument_bytes());
    dealt += clusters[i];
  }
  shape.grid[0] = dealt * shape.cluster;
  kernel.launch(shape, members.front().call->stream, list);
}

}  // namespace

void enqueue_list(const Kernel& kernel, std::span<ListMember> members, const Target& target) {
  const HopperLaunch& first = *members.front().launch;
  std::ranges::stable_sort(members, std::greater(),
                           [](const ListMember& member) { return member.launch->work().k_steps; });
  const std::size_t most = max_list_bytes / first.argument_bytes();
  const std::size_t each = divide_up(members.size(), divide_up(members.size(), most));
  for (std::size_t start = 0; start < members.size(); start += each)
    enqueue_at_once(kernel, members.subspan(start, std::min(each, members.size() - start)), target);
}

}  // namespace stiletto::gpu
