#include "gpu/kernels/hopper/shares.cuh"

#include <gtest/gtest.h>

#include <random>
#include <vector>

namespace stiletto::gpu {
namespace {

// Walks the shares as the blocks do. Each tile's parts must follow each other in K, in the slots that finishing reads.
void expect_exact_cover(const Shares& shares, u32 k_steps) {
  std::vector<u32> steps(shares.tiles()), parts(shares.tiles());
  for (u32 share = 0; share < shares.count(); ++share) {
    for (Shares::Part part = shares.first_part(share);; part = shares.after(part)) {
      ASSERT_LT(part.tile, shares.tiles());
      ASSERT_GT(part.steps, 0U);
      ASSERT_EQ(part.first_step, steps[part.tile]);
      ASSERT_EQ(part.slot(), shares.first_slot(part.tile) + parts[part.tile]++);
      ASSERT_LT(part.slot(), shares.slot_count());
      steps[part.tile] += part.steps;
      if (shares.is_last(part)) break;
    }
  }
  for (u32 tile = 0; tile < shares.tiles(); ++tile) {
    ASSERT_EQ(steps[tile], k_steps);
    ASSERT_EQ(shares.last_slot(tile) + 1, shares.first_slot(tile) + parts[tile]);
    ASSERT_TRUE(tile == 0 || shares.first_slot(tile) > shares.last_slot(tile - 1));
  }
}

TEST(Shares, CoverEveryStepOnceAndNeverShareASlot) {
  std::mt19937 random(3);
  const auto up_to = [&](u32 most) { return static_cast<u32>(1 + random() % most); };
  for (int trial = 0; trial < 1000; ++trial) {
    const u32 tiles = up_to(140), k_steps = up_to(100), ways = up_to(trial % 2 == 0 ? 8 : 132);
    SCOPED_TRACE(testing::Message() << tiles << " tiles of " << k_steps << " steps, " << ways << " ways");
    const Shares even = Shares::even(tiles, k_steps, ways), sliced = Shares::slices(tiles, k_steps, ways);
    ASSERT_LE(even.count(), ways);
    ASSERT_LE(sliced.count(), tiles * ways);
    ASSERT_EQ(sliced.count() % tiles, 0U);
    ASSERT_NO_FATAL_FAILURE(expect_exact_cover(even, k_steps));
    ASSERT_NO_FATAL_FAILURE(expect_exact_cover(sliced, k_steps));
  }
}

}  // namespace
}  // namespace stiletto::gpu
