#include "gpu/hopper/plan.h"

#include <mutex>
#include <utility>
#include <vector>

#include "gpu/hopper/list.h"

namespace stiletto::gpu {
namespace {

// Most plans are only ever ranked, so their launches are made when they are first needed.
class HopperPlan final : public Plan {
 public:
  HopperPlan(std::shared_ptr<const HopperWay> way, const HopperWay::Kernels& kernels, const HopperSchedule& schedule,
             double microseconds)
      : way_(std::move(way)), kernels_(kernels), schedule_(schedule), microseconds_(microseconds) {}

  std::string variant() const override { return way_->variant(kernels_.tiling, schedule_.split); }

  KernelDescription describe() const override {
    const HopperConfig& config = *kernels_.find(roles_of(schedule_).front());
    const Tiling& tiling = config.tiling;
    return {.engine = "hopper",
            .tensor_cores = true,
            .tile = {tiling.rows(), tiling.columns(), config.step_depth()},
            .cluster = {tiling.cluster_m, tiling.cluster_n, 1},
            .warps = {4 * tiling.consumers * tiling.teams, 1, tiling.shifts},
            .instruction = {64, tiling.piece_columns, config.instruction_depth()},
            .stages = config.stages,
            .split_k = schedule_.split.mode,
            .split_k_slices = schedule_.slices(),
            .shared_bytes = config.shared_bytes(),
            .predicted_microseconds = microseconds_,
            .min_compute_capability = 90,
            .max_compute_capability = 90};
  }

  std::size_t workspace_bytes() const override { return launches().workspace_bytes(); }
  std::vector<KernelSource> sources() const override { return launches().sources(); }
  void prepare() const override { launches().prepare(); }
  void run(const Bindings& bindings, void* workspace, Stream stream) const override {
    launches().run(bindings, workspace, stream);
  }

  bool can_join(const Plan& other) const override {
    const auto* const like = dynamic_cast<const HopperPlan*>(&other);
    return like != nullptr && !listed_text().empty() && listed_text() == like->listed_text();
  }

  std::size_t joint_workspace_bytes(std::size_t count) const override {
    return HopperList::table_bytes(lone_launch(), count);
  }

  std::vector<KernelSource> joint_sources(std::size_t count) const override {
    return HopperList::sources(lone_launch(), count);
  }

  void prepare_together(std::size_t count) const override { list_.prepare(lone_launch(), count, way_->target()); }

  void run_together(std::span<const Joined> members, void* joint_workspace, Stream stream) const override {
    std::vector<ListMember> list;
    std::vector<Call> calls;
    calls.reserve(members.size());
    list.reserve(members.size());
    for (const auto& [plan, bindings, workspace] : members) {
      const auto& member = dynamic_cast<const HopperPlan&>(*plan);
      list.push_back(
          {&member.lone_launch(), &calls.emplace_back(member.launches().call_of(*bindings, workspace, stream))});
    }
    const GpuScope scope(way_->target().gpu);
    list_.enqueue(list, joint_workspace, way_->target());
  }

 private:
  const HopperLaunch& lone_launch() const { return dynamic_cast<const HopperLaunch&>(*launches().all().front()); }

  // Empty unless the plan is one kernel that counts its way through whole tiles, and may have all SMs.
  const std::string& listed_text() const {
    std::call_once(written_, [&] {
      if (!way_->target().limited && schedule_.search == Search::none && schedule_.split.mode == SplitK::none &&
          launches().all().size() == 1)
        listed_text_ = lone_launch().listed_source(Listing::in_arguments).text;
    });
    return listed_text_;
  }

  const LaunchList& launches() const {
    std::call_once(made_, [&] {
      LaunchList::Contents contents;
      way_->fill_in(contents, kernels_, schedule_);
      launches_ = std::make_unique<LaunchList>(std::move(contents));
    });
    return *launches_;
  }

  std::shared_ptr<const HopperWay> way_;
  const HopperWay::Kernels& kernels_;
  HopperSchedule schedule_;
  double microseconds_;
  mutable std::once_flag made_, written_;
  mutable std::string listed_text_;
  HopperList list_;
  mutable std::unique_ptr<LaunchList> launches_;
};

}  // namespace

std::shared_ptr<const Plan> hopper_plan(const std::shared_ptr<const HopperWay>& way, const HopperWay::Kernels& kernels,
                                        const HopperSchedule& schedule, double microseconds) {
  return way->preparation().around(std::make_shared<HopperPlan>(way, kernels, schedule, microseconds));
}

}  // namespace stiletto::gpu
