#include "gpu/hopper/schedule.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>

namespace stiletto::gpu {
namespace {

constexpr int max_cluster = 8;
constexpr u32 min_stream_steps = 4;  // Shorter shares cost more in slots than they save.

TileIndex patch_counts(const Contraction& contraction, const Tiling& tiling) {
  return {static_cast<u32>(contraction.batch_count),
          static_cast<u32>(divide_up(contraction.m, tiling.result_rows() * tiling.cluster_m)),
          static_cast<u32>(divide_up(contraction.n, tiling.result_columns() * tiling.cluster_n))};
}

u32 steps_of(const Contraction& contraction, const Tiling& tiling) {
  return static_cast<u32>(divide_up(contraction.k, tiling.step_depth(contraction.b.storage.type)));
}

// One block to an SM: more streams from memory at once are slower, and land on the SMs unevenly.
u32 worker_count(const Tiling& tiling, const Target& target) {
  return std::max(1, target.sm_count / tiling.cluster_size());
}

// A cluster lives in one GPC, and those are uneven, so clusters of more than two leave some SMs idle. These shares are
// estimates, from where the times of split plans jumped on one H100; that for seven is a guess.
u32 clustered_blocks(const Tiling& tiling, const Target& target, int cluster) {
  constexpr int of_132[] = {132, 132, 132, 111, 120, 110, 102, 105, 120};
  const int blocks = target.sm_count * tiling.resident * of_132[std::min(cluster, max_cluster)] / 132;
  return std::clamp(blocks, 1, target.sm_count);
}

// How many patches across a band make the clusters that work at one time a square.
double square_band(const Tiling& tiling, u32 workers, bool bands_of_rows) {
  const double flatness = 1.0 * tiling.columns() * tiling.cluster_n / (tiling.rows() * tiling.cluster_m);
  return std::sqrt(bands_of_rows ? workers * flatness : workers / flatness);
}

// Bands run along the longer side.
TileOrder order_of(const Contraction& contraction, const Tiling& tiling, u32 workers) {
  const TileIndex counts = patch_counts(contraction, tiling);
  const bool bands_of_rows = contraction.m < contraction.n;
  const double across = bands_of_rows ? counts.row : counts.column;
  const double bands = std::max(1.0, std::round(across / square_band(tiling, workers, bands_of_rows)));
  return {counts, static_cast<u32>(std::ceil(across / bands)), bands_of_rows};
}

// Either triangle meets about as many, whichever way round the operands are.
u32 patches_in_triangle(const Contraction& contraction, const Tiling& tiling) {
  const TileIndex counts = patch_counts(contraction, tiling);
  std::int64_t patches = 0;
  for (std::int64_t row = 1; row <= counts.row; ++row) {
    const std::int64_t end = std::min(row * tiling.result_rows() * tiling.cluster_m, contraction.m);
    patches += divide_up(divide_up(end * contraction.n, contraction.m), tiling.result_columns() * tiling.cluster_n);
  }
  return static_cast<u32>(patches * counts.batch);
}

}  // namespace

std::vector<Split> splits_to_try(const Contraction& contraction, const Tiling& tiling, const Target& target,
                                 const PlanOptions& options) {
  const bool forced = must_split(options);
  std::vector<Split> splits;
  if (!forced) splits.emplace_back();
  const TileIndex counts = patch_counts(contraction, tiling);
  const std::int64_t tiles = std::int64_t{counts.batch} * counts.row * counts.column;
  const u32 steps = steps_of(contraction, tiling), workers = worker_count(tiling, target);
  if (contraction.batch_invariant || options.split_k == SplitK::none || options.split_k_slices == 1 ||
      !can_split(tiling) || search_for(contraction) != Search::none || tiles * steps >= 1 << 30)
    return splits;

  const auto allows = [&](SplitK mode) { return options.split_k == SplitK::automatic || options.split_k == mode; };
  const std::int64_t last_wave = (tiles - 1) % workers + 1;
  const bool may_split_last_wave = options.split_k == SplitK::automatic && !forced && tiling.resident == 1;
  for (const int slices : options.split_k_slices > 0 ? std::vector{options.split_k_slices}
                                                     : std::vector{2, 3, 4, 5, 6, 8, 16, 32, 64, 128}) {
    const bool comes_out = Shares::slices(1, steps, slices).count() == static_cast<u32>(slices);
    const bool is_asked = options.split_k_slices > 0 || (forced && slices == 2);
    const u32 room = comes_out && slices <= max_cluster ? clustered_blocks(tiling, target, slices) : 0;
    if (allows(SplitK::serial) && (is_asked || tiles * slices <= room)) splits.push_back({SplitK::serial, slices});
    // Where a cluster can add the slices, a second kernel is slower.
    const bool parallel_may_pay = comes_out && tiles * slices <= workers && (forced || slices > max_cluster);
    if (allows(SplitK::parallel) && (is_asked || parallel_may_pay)) splits.push_back({SplitK::parallel, slices});
    if (may_split_last_wave && tiles > workers && slices <= 4 && last_wave * slices <= room)
      splits.push_back({SplitK::serial, slices, true});
  }
  // Few tiles of a very long K: as many slices as fill the card.
  if (const int slices = static_cast<int>(workers / tiles); options.split_k == SplitK::automatic && !forced &&
                                                            slices > max_cluster && steps >= 16U * slices &&
                                                            !std::has_single_bit(unsigned(slices)))
    splits.push_back({SplitK::parallel, slices});
  if (options.split_k == SplitK::stream || (may_split_last_wave && last_wave < workers && steps >= 16))
    splits.push_back({SplitK::stream, 0, true});
  return splits;
}

HopperSchedule::HopperSchedule(const Contraction& contraction, const Tiling& tiling, const Split& how, bool swaps,
                               const Target& target)
    : split(how),
      search(search_for(contraction)),
      swapped(swaps),
      workers(worker_count(tiling, target)),
      parts_at_once(workers),
      a_streams(contraction.m > contraction.n && contraction.n <= std::int64_t{2} * tiling.columns()),
      b_streams(contraction.n > contraction.m && contraction.m <= std::int64_t{2} * tiling.rows()) {
  work.order = order_of(contraction, tiling, workers);
  work.k_steps = steps_of(contraction, tiling);
  work.band_width = static_cast<u32>(std::ceil(square_band(tiling, workers, !swapped)));
  const u32 count = contraction.written ? patches_in_triangle(contraction, tiling) : work.order.count();
  work.whole_patches = split.mode == SplitK::none ? count : split.last_wave ? (count - 1) / workers * workers : 0;
  const u32 shared = count - work.whole_patches;
  if (split.mode == SplitK::stream)
    work.shares = Shares::even(shared, work.k_steps, std::clamp(shared * work.k_steps / min_stream_steps, 1U, workers));
  else if (split.mode != SplitK::none)
    work.shares = Shares::slices(shared, work.k_steps, split.slices);
  if (split.mode == SplitK::serial) parts_at_once = clustered_blocks(tiling, target, slices());
}

// Where memory is the limit, a thin last wave could not draw all of its bandwidth, so the waves are made even.
u32 HopperSchedule::clusters() const {
  if (search != Search::none) return workers;
  if (!a_streams && !b_streams) return std::min(work.whole_patches, workers);
  return divide_up(work.whole_patches, divide_up(work.whole_patches, workers));
}

int HopperSchedule::slices() const {
  u32 most = 1;
  for (u32 tile = 0; tile < std::min(work.shares.tiles(), workers); ++tile)
    most = std::max(most, work.shares.last_slot(tile) - work.shares.first_slot(tile) + 1);
  return static_cast<int>(most);
}

std::optional<std::string> HopperSchedule::obstacle(const Target& target) const {
  if (split.mode != SplitK::serial) return std::nullopt;
  if (slices() > max_cluster)
    return fmt::format("a cluster holds at most {} slices, not {}; use the parallel mode", max_cluster, slices());
  if (target.limited && work.shares.count() > workers)
    return fmt::format("its {} blocks exceed the limit of {} SMs", work.shares.count(), target.sm_count);
  return std::nullopt;
}

}  // namespace stiletto::gpu
