#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "problem/contraction.h"
#include "runtime/compiler.h"
#include "stiletto/planning.h"

namespace stiletto {

class Plan;

// One of several calls that share a launch. The workspace is its own, as for `run`.
struct Joined {
  const Plan* plan;
  const Bindings* bindings;
  void* workspace;
};

// One engine's way to run one contraction. Making a plan is cheap and needs no GPU; after that it never changes.
class Plan {
 public:
  virtual ~Plan() = default;

  // The engine and its tiling, such as "hopper_128x256x64_2x1". It ends the operation's name, and finds the same
  // choice again among the plans for other strides.
  virtual std::string variant() const = 0;
  virtual KernelDescription describe() const = 0;
  virtual std::size_t workspace_bytes() const { return 0; }

  // What `prepare` would compile, so that many plans can be compiled at once.
  virtual std::vector<KernelSource> sources() const { return {}; }
  virtual void prepare() const {}

  // Prepares if need be. The workspace starts on 256 bytes. A batch count of 0 does nothing; an M or N of 0 still
  // leaves the outputs that have elements to be written, since a sum of nothing is 0.
  virtual void run(const Bindings& bindings, void* workspace, Stream stream) const = 0;

  // Whether one launch can run both plans.
  virtual bool can_join(const Plan& /*other*/) const { return false; }
  // What so many members need when they run together, beside the workspace of each.
  virtual std::size_t joint_workspace_bytes(std::size_t /*count*/) const { return 0; }
  virtual std::vector<KernelSource> joint_sources(std::size_t /*count*/) const { return sources(); }
  virtual void prepare_together(std::size_t /*count*/) const { prepare(); }
  // This plan is the first member's, and can join every other. No member writes what another one uses.
  virtual void run_together(std::span<const Joined> members, void* /*joint_workspace*/, Stream stream) const {
    for (const Joined& member : members) member.plan->run(*member.bindings, member.workspace, stream);
  }
};

// A back end's answer to a contraction.
struct Offers {
  std::vector<std::shared_ptr<const Plan>> plans;  // The one predicted to be fastest comes first.
  std::vector<Rejection> rejections;
};

}  // namespace stiletto
