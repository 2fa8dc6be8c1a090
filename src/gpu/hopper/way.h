#pragma once

#include <array>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "gpu/hopper/fetching.h"
#include "gpu/hopper/schedule.h"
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

  HopperWay(const Recipe& recipe, const Reading& reading, Route route, bool swapped, const Target& target,
            const PlanOptions& options);

  // Why no tiling can serve, if so.
  const std::optional<std::string>& obstacle() const { return obstacle_; }
  const std::vector<Kernels>& kernels() const { return kernels_; }
  const Target& target() const { return target_; }
  const prepare::Preparation& preparation() const { return preparation_; }

  // What it takes to decode all weights first, if this way does. That does not depend on M.
  double weights_microseconds() const;

  // Products as the kernels would see them if the problem, or each of its groups, had so many rows. Their times, by
  // these weights, predict that of the call. The first is the typical one.
  struct Sample {
    Contraction sizes;
    double weight;
  };
  std::vector<Sample> samples(double rows) const;

  HopperSchedule schedule(const Sample& sample, const Tiling& tiling, const Split& split) const;
  // `typical` is the schedule of the first sample.
  double microseconds(const std::vector<Sample>& samples, const Kernels& kernels, const HopperSchedule& typical) const;

  std::string variant(const Tiling& tiling, const Split& split) const;
  std::string name() const;
  void fill_in(LaunchList::Contents& plan, const Kernels& kernels, const HopperSchedule& schedule) const;

 private:
  Route route_;
  Target target_;
  std::shared_ptr<const ChunkPlan> chunks_;
  prepare::Preparation preparation_;
  std::string suffix_;
  Contraction contraction_;  // The product as the kernels see it.
  std::optional<Side> constant_side_;
  std::optional<std::string> obstacle_;
  std::vector<Kernels> kernels_;
};

// Of the problem, or of one of its groups.
double typical_rows(const Contraction& contraction);

// The kernels that a schedule launches, in order.
std::vector<Role> roles_of(const HopperSchedule& schedule);

}  // namespace stiletto::gpu
