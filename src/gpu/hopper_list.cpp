#include "gpu/hopper_list.h"

#include <algorithm>
#include <cstring>
#include <vector>

namespace stiletto::gpu {
namespace {

// One cluster for each, and every further one for the member that would then end last.
std::vector<u32> deal_out(std::span<const ListMember> members, u32 workers) {
  constexpr u64 epilogue_steps = 3;
  std::vector<u32> clusters(members.size(), 1);
  const auto time_of = [&](const u32& count) {
    const HopperWork& work = members[&count - clusters.data()].launch->work();
    return count == work.whole_patches ? 0 : divide_up(work.whole_patches, count) * (work.k_steps + epilogue_steps);
  };
  for (std::size_t dealt = members.size(); dealt < workers; ++dealt) {
    u32& slowest = *std::ranges::max_element(clusters, {}, time_of);
    if (time_of(slowest) == 0) break;
    ++slowest;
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
    members[i].launch->fill(arguments, members[i].call);
    arguments.product.work.first_cluster = dealt;
    arguments.product.work.clusters = clusters[i];
    std::memcpy(list + i * first.argument_bytes(), &arguments, first.argument_bytes());
    dealt += clusters[i];
  }
  shape.grid[0] = dealt * shape.cluster;
  kernel.launch(shape, members.front().call.stream, list);
}

}  // namespace

void enqueue_list(const Kernel& kernel, std::span<ListMember> members, const Target& target) {
  const HopperLaunch& first = *members.front().launch;
  const std::size_t most =
      std::min<std::size_t>(max_list_bytes / first.argument_bytes(), target.sm_count / first.shape().cluster);
  const std::size_t each = divide_up(members.size(), divide_up(members.size(), most));
  for (std::size_t start = 0; start < members.size(); start += each)
    enqueue_at_once(kernel, members.subspan(start, std::min(each, members.size() - start)), target);
}

}  // namespace stiletto::gpu
