#pragma once

#include <array>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "gpu/fetching.h"
#include "gpu/hopper_schedule.h"
#include "gpu/repack.h"
#include "gpu/route.h"

namespace stiletto::gpu {

// One route of an epilogue with the operands one way round, and the kernels that each tiling gives for that. Swapped,
// it takes the same numbers from D^T = B^T A^T, which suits few rows, and scales that differ from column to column.
class HopperWay {
 public:
  struct Kernels {
    Tiling tiling;
    std::array<std::variant<HopperConfig, std::string>, 4> of_roles;

    const HopperConfig* find(Role role) const { return std::get_if<HopperConfig>(&of_roles[static_cast<int>(role)]); }
  };

  HopperWay(const Contraction& product, Route route, bool swapped, const Target& target, const PlanOptions& options);

  // Why no tiling can serve, if so.
  const std::optional<std::string>& obstacle() const { return obstacle_; }
  const std::vector<Kernels>& kernels() const { return kernels_; }

  // The product as the kernels see it; and the same as if the problem had `m` rows, to predict times with.
  const Contraction& contraction() const { return repacking_.contraction; }
  Contraction with_rows(std::int64_t m) const;

  double microseconds(const Contraction& sizes, const Kernels& kernels, const HopperSchedule& schedule) const;
  double repacking_microseconds() const;

  std::string variant(const Tiling& tiling, const Split& split) const;
  std::string name() const;
  void fill_in(LaunchList::Contents& plan, const Kernels& kernels, const HopperSchedule& schedule) const;

 private:
  Route route_;
  Target target_;
  std::shared_ptr<const ChunkPlan> chunks_;
  Repacking repacking_;
  std::optional<Side> constant_side_;
  std::optional<std::string> obstacle_;
  std::vector<Kernels> kernels_;
};

// The kernels that a schedule launches, in order.
std::vector<Role> roles_of(const HopperSchedule& schedule);

}  // namespace stiletto::gpu
