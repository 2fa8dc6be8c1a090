#include "gpu/hopper_schedule.h"

#include <algorithm>
#include <cmath>

namespace stiletto::gpu {

HopperSchedule::HopperSchedule(const Contraction& contraction, const HopperConfig& config, const Target& target) {
  const Tiling& tiling = config.tiling;
  const int patch_rows = tiling.rows() * tiling.cluster_m, patch_columns = tiling.columns() * tiling.cluster_n;
  patches = {static_cast<u32>(contraction.batch_count), static_cast<u32>(divide_up(contraction.m, patch_rows)),
             static_cast<u32>(divide_up(contraction.n, patch_columns))};
  clusters = static_cast<int>(std::min<std::int64_t>(patch_count(), target.sm_count / tiling.cluster_size()));
  filled_steps = static_cast<int>(divide_up(contraction.k, config.step_depth()));
  k_steps = std::max(filled_steps, config.promotes ? 2 : 1);

  // Bands run along the longer side, and are as wide as makes the clusters that work at one time a square.
  bands_of_rows = contraction.m <= contraction.n;
  const double aspect = bands_of_rows ? 1.0 * patch_columns / patch_rows : 1.0 * patch_rows / patch_columns;
  const double across = bands_of_rows ? patches.row : patches.column;
  const double bands = std::max(1.0, std::round(across / std::sqrt(clusters * aspect)));
  band_width = static_cast<int>(std::ceil(across / bands));
}

}  // namespace stiletto::gpu
