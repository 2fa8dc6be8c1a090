#include "gpu/cost_model.h"

#include <algorithm>

namespace stiletto::gpu {

double predicted_microseconds(const Contraction&, const HopperConfig& config, const HopperSchedule& schedule) {
  const Tiling& tiling = config.tiling;
  const double tensor = tiling.rows() * tiling.columns() / 32.0;
  const double loaded = 128.0 * (1.0 * tiling.rows() / tiling.cluster_n + 1.0 * tiling.columns() / tiling.cluster_m);
  const double per_column = config.b.scale_count > 0 && config.b.scale_granule == 1 ? 1.3 : 1;
  const double step = std::max(tensor * per_column, 300.0) + loaded / 200;
  return (3000 + static_cast<double>(schedule.waves()) * (schedule.k_steps * step + 300)) / 1750;
}

}  // namespace stiletto::gpu
