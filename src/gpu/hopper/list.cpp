#include "gpu/hopper/list.h"

#include <algorithm>
#include <cstring>
#include <functional>
#include <vector>

#include "gpu/source_text.h"

namespace stiletto::gpu {
namespace {

// How many clusters a member needs if none is to take more than `steps`, or else one tile.
u32 clusters_for(const HopperWork& work, u64 steps) {
  return divide_up(work.whole_patches, std::max<u64>(1, steps / work.k_steps));
}

// The most steps that a cluster takes. The grid is several waves long, so the members run one after the other, and few
// share L2. More waves would pay for more starts of blocks, and a wave that is barely begun costs as much as a full
// one.
u64 steps_per_cluster(std::span<const ListMember> members, u64 workers) {
  constexpr u64 most_waves = 8, least_steps = 32;
  u64 all_steps = 0;
  for (const ListMember& member : members)
    all_steps += u64{member.launch->work().whole_patches} * member.launch->work().k_steps;
  const u64 waves = std::clamp<u64>(all_steps / workers / least_steps, 1, most_waves);
  // A cluster that ends early hands the rest of its turn to the next, so small members count for what they take.
  const auto overflows = [&](u64 steps) {
    u64 taken = 0;
    for (const ListMember& member : members) {
      const HopperWork& work = member.launch->work();
      const u64 own = u64{work.whole_patches} * work.k_steps;
      taken += 2 * own <= steps || work.k_steps > steps ? own : clusters_for(work, steps) * steps;
    }
    return taken > waves * workers * steps;
  };
  const u64 even = divide_up(all_steps, waves * workers);
  u64 steps = even;
  while (steps < 2 * even && overflows(steps)) steps += divide_up(even, 16);
  return steps;
}

bool needs_table(const HopperLaunch& launch, std::size_t count) {
  return count * launch.argument_bytes() > max_list_bytes;
}

KernelSource table_writer_source() {
  return assemble({"stiletto_write_list_table",
                   {"hopper/list_members.cuh"},
                   "  using Arguments = TablePart;\n",
                   "32",
                   "write_table_part(arguments)"},
                  90);
}

// The members' arguments, and then the first cluster of each.
struct ListImage {
  std::vector<u32> words;
  u32 clusters = 0;
};

ListImage image_of(std::span<const ListMember> members, u32 workers) {
  const std::size_t bytes = members.front().launch->argument_bytes(), words_each = bytes / sizeof(u32);
  const u64 steps = steps_per_cluster(members, workers);
  ListImage image{std::vector<u32>(members.size() * (words_each + 1))};
  for (std::size_t i = 0; i < members.size(); ++i) {
    HopperLaunch::Arguments arguments;
    members[i].launch->fill(arguments, *members[i].call);
    arguments.product.work.first_cluster = image.words[members.size() * words_each + i] = image.clusters;
    arguments.product.work.clusters = clusters_for(arguments.product.work, steps);
    std::memcpy(&image.words[i * words_each], &arguments, bytes);
    image.clusters += arguments.product.work.clusters;
  }
  return image;
}

void write_table(const Kernel& writer, std::span<const u32> words, u32* to, Stream stream, const Target& target) {
  TablePart part;
  for (std::size_t start = 0; start < words.size(); start += part.count) {
    part.to = to + start;
    part.count = static_cast<u32>(std::min(std::size(part.words), words.size() - start));
    std::ranges::copy(words.subspan(start, part.count), part.words);
    writer.launch({.grid = {divide_up(part.count, 32U), 1, 1}, .threads = 32, .pdl = target.pdl}, stream, &part);
  }
}

}  // namespace

std::size_t HopperList::table_bytes(const HopperLaunch& launch, std::size_t count) {
  return needs_table(launch, count) ? count * (launch.argument_bytes() + sizeof(u32)) : 0;
}

std::vector<KernelSource> HopperList::sources(const HopperLaunch& launch, std::size_t count) {
  if (!needs_table(launch, count)) return {launch.listed_source(Listing::in_arguments)};
  return {launch.listed_source(Listing::in_table), table_writer_source()};
}

void HopperList::prepare(const HopperLaunch& launch, std::size_t count, const Target& target) const {
  const auto load = [&](Listing listing) {
    return Kernel::load(launch.listed_source(listing), target.gpu, launch.shared_bytes());
  };
  if (!needs_table(launch, count))
    return std::call_once(short_loaded_, [&] { short_kernel_ = load(Listing::in_arguments); });
  std::call_once(long_loaded_, [&] {
    long_kernel_ = load(Listing::in_table);
    table_writer_ = Kernel::load(table_writer_source(), target.gpu);
  });
}

void HopperList::enqueue(std::span<ListMember> members, void* table, const Target& target) const {
  std::ranges::stable_sort(members, std::greater(),
                           [](const ListMember& member) { return member.launch->work().k_steps; });
  const HopperLaunch& first = *members.front().launch;
  Stream stream = members.front().call->stream;
  const auto count = static_cast<u32>(members.size());
  prepare(first, count, target);
  LaunchShape shape = first.shape();
  ListImage image = image_of(members, target.sm_count / shape.cluster);
  shape.grid[0] = image.clusters * shape.cluster;

  if (!needs_table(first, count)) {
    image.words.resize(max_list_bytes / sizeof(u32));
    return short_kernel_.launch(shape, stream, image.words.data());
  }

  u32* const words = static_cast<u32*>(table);
  write_table(table_writer_, image.words, words, stream, target);
  ListTable arguments = {table, words + image.words.size() - count, count, 1};
  while (arguments.first_stride <= (count - 1) / 32) arguments.first_stride *= 32;
  long_kernel_.launch(shape, stream, &arguments);
}

}  // namespace stiletto::gpu
