#include "gpu/kernels/tile_order.cuh"

#include <gtest/gtest.h>

#include <random>
#include <set>
#include <tuple>

namespace stiletto::gpu {
namespace {

TEST(Divisor, AgreesWithDivisionBelowTwoToThe31) {
  constexpr u32 largest = (1U << 31) - 1;
  std::mt19937 random(1);
  for (int trial = 0; trial < 20000; ++trial) {
    const u32 divisor = trial < 31 ? 1U << trial : std::max<u32>(1, (random() & largest) >> random() % 31);
    const u32 last_multiple = largest / divisor * divisor;
    for (const u32 dividend : {0U, divisor - 1, divisor, last_multiple - 1, last_multiple, largest, u32(random() / 2)})
      ASSERT_EQ(Divisor(divisor).quotient(dividend), dividend / divisor) << dividend << " / " << divisor;
  }
}

TEST(TileOrder, VisitsEveryTileOnce) {
  std::mt19937 random(2);
  const auto up_to = [&](u32 most) { return static_cast<u32>(1 + random() % most); };
  for (int trial = 0; trial < 300; ++trial) {
    const TileIndex counts{up_to(3), up_to(20), up_to(20)};
    const TileOrder order(counts, up_to(24), trial % 2 == 0);
    std::set<std::tuple<u32, u32, u32>> seen;
    for (u32 position = 0; position < order.count(); ++position) {
      const TileIndex tile = order[position];
      ASSERT_TRUE(tile.batch < counts.batch && tile.row < counts.row && tile.column < counts.column);
      seen.emplace(tile.batch, tile.row, tile.column);
    }
    ASSERT_EQ(seen.size(), counts.batch * counts.row * counts.column);
    ASSERT_EQ(seen.size(), order.count());
  }
}

TEST(TileOrder, StartsEachBandWhereTheLastOneEnded) {
  const TileOrder order({1, 8, 5}, 4, true);
  EXPECT_EQ(order[3].row, 3U);
  EXPECT_EQ(order[19].column, 4U);
  EXPECT_EQ(order[20].row, 4U);
  EXPECT_EQ(order[20].column, 4U);
}

}  // namespace
}  // namespace stiletto::gpu
