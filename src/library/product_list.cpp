#include "library/product_list.h"

#include <algorithm>
#include <cstdint>
#include <deque>
#include <utility>

#include "library/backend.h"
#include "library/joint_choice.h"
#include "library/workspace.h"
#include "problem/aliasing.h"
#include "runtime/fail.h"
#include "runtime/integers.cuh"
#include "runtime/threads.h"

namespace stiletto {
namespace {

template <class Work>
auto on_behalf_of_product(std::size_t index, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    fail(error.status(), "product {}: {}", index, error.what());
  }
}

std::vector<GemmProblem> problems_of(const Request& request, std::span<const GemmArguments> products) {
  std::vector<GemmProblem> problems;
  problems.reserve(products.size());
  for (const GemmArguments& product : products)
    problems.push_back(on_behalf_of_product(problems.size(), [&] { return problem_of(request, product); }));
  return problems;
}

// The products of one problem.
struct Kind {
  std::shared_ptr<const Lowering> lowering;
  PlanOptions options;
  std::vector<std::size_t> products = {};
};

std::vector<Kind> kinds_of(std::span<const GemmProblem> problems, const PlanOptions& options) {
  std::vector<Kind> kinds;
  for (std::size_t index = 0; index < problems.size(); ++index) {
    const GemmProblem& problem = problems[index];
    auto kind = std::ranges::find_if(kinds, [&](const Kind& known) { return known.lowering->problem() == problem; });
    if (kind == kinds.end())
      kind = kinds.insert(kind, on_behalf_of_product(index, [&] {
                            return Kind{std::make_shared<const Lowering>(problem), resolve(options, problem)};
                          }));
    kind->products.push_back(index);
  }
  return kinds;
}

// Together the products fill the card without splitting K, and one palette could not serve all their weights.
PlanOptions for_joining(PlanOptions options) {
  if (options.split_k == SplitK::automatic && options.split_k_slices == 0) options.split_k = SplitK::none;
  options.any_m = false;
  return options;
}

// Null for those that run by themselves.
std::vector<std::shared_ptr<const Plan>> joint_plans(const std::vector<Kind>& kinds, std::int64_t total) {
  std::vector<Candidate> candidates(kinds.size());
  if (total > 1 && kinds.front().options.backend == Backend::cuda) {
    const GpuProperties& card = gpu_properties(kinds.front().options.gpu);
    parallel_for(std::ssize(kinds), [&](std::int64_t index) {
      const auto& [lowering, options, products] = kinds[index];
      candidates[index] = candidate_of(lowering->problem(), std::ssize(products), total, for_joining(options), card);
    });
  }
  return choose_jointly(candidates);
}

std::size_t room_for(const Plan& plan) { return round_up(plan.workspace_bytes(), workspace_alignment); }

}  // namespace

ProductList::ProductList(std::span<const GemmProblem> problems, const PlanOptions& options) : states_(problems.size()) {
  const std::vector<Kind> kinds = kinds_of(problems, options);
  const std::vector<std::shared_ptr<const Plan>> joint = joint_plans(kinds, std::ssize(problems));
  for (std::size_t index = 0; index < kinds.size(); ++index) {
    const Kind& kind = kinds[index];
    const auto state = on_behalf_of_product(kind.products.front(), [&] {
      return std::make_shared<const Operation::State>(
          kind.lowering, joint[index] ? for_joining(kind.options) : kind.options, joint[index]);
    });
    for (const std::size_t product : kind.products) states_[product] = state;
  }
}

ProductList::ProductList(const Request& request, std::span<const GemmArguments> products)
    : ProductList(problems_of(request, products), request.options) {}

void ProductList::check_apart(std::span<const GemmArguments> products) const {
  std::vector<Claim> claims;
  std::deque<TensorView> parts;
  for (std::size_t product = 0; product < products.size(); ++product) {
    const Passed arguments = products[product];
    const std::span<const Slot> slots = states_[product]->lowering->slots();
    for (std::size_t position = 0; position < slots.size(); ++position) {
      const Slot& slot = slots[position];
      const auto [view, value, pieces] = given_for(slot, position, arguments);
      if (view == nullptr) continue;
      if (!slot.is_in_pieces()) {
        claims.push_back({{slot, *view}, product});
        continue;
      }
      for (const TensorView& part : views_of_pieces(*view, *pieces))
        claims.push_back({{slot, parts.emplace_back(part)}, product});
    }
  }
  check_calls_apart(claims);
}

ProductList::Call ProductList::checked(std::span<const GemmArguments> products, Workspace workspace) const {
  if (products.size() != size())
    fail(Status::invalid_argument, "gemm: the list has {} products, but was planned for {}; pass one for each",
         products.size(), size());
  Call call;
  call.products.reserve(size());
  for (std::size_t index = 0; index < size(); ++index) {
    const Plan& plan = *call.products
                            .emplace_back(on_behalf_of_product(
                                index, [&] { return states_[index]->bind(products[index], workspace); }))
                            .plan;
    const auto launch = std::ranges::find_if(call.launches, [&](const std::vector<std::size_t>& members) {
      return call.products[members.front()].plan->can_join(plan);
    });
    (launch == call.launches.end() ? call.launches.emplace_back() : *launch).push_back(index);
  }
  check_apart(products);

  // Launches follow each other in the stream, so they can use the same memory.
  for (const std::vector<std::size_t>& members : call.launches) {
    std::size_t bytes =
        members.size() > 1 ? call.products[members.front()].plan->joint_workspace_bytes(members.size()) : 0;
    for (const std::size_t member : members) bytes += room_for(*call.products[member].plan);
    call.workspace_bytes = std::max(call.workspace_bytes, with_slack(bytes));
  }
  return call;
}

void ProductList::run(std::span<const GemmArguments> products, Stream stream, Workspace workspace) const {
  const Call call = checked(products, workspace);
  if (states_.empty() || states_.front()->options.backend != Backend::reference) return run(call, stream, workspace);
  for (std::size_t index = 0; index < size(); ++index) states_[index]->run(products[index], stream);
}

void ProductList::run(const Call& call, Stream stream, Workspace workspace) const {
  if (states_.empty()) return;
  // So that a kernel which is missing leaves nothing half written.
  for (const std::vector<std::size_t>& members : call.launches) {
    const Plan& plan = *call.products[members.front()].plan;
    members.size() == 1 ? plan.prepare() : plan.prepare_together(members.size());
  }
  const std::size_t needed = call.workspace_bytes == 0 ? 0 : call.workspace_bytes - workspace_alignment;
  with_workspace(workspace, needed, device_of(states_.front()->options), stream, [&](void* start) {
    std::vector<Joined> joined;
    for (const std::vector<std::size_t>& members : call.launches) {
      joined.clear();
      std::size_t offset = 0;
      for (const std::size_t member : members) {
        const auto& [plan, bindings] = call.products[member];
        joined.push_back({plan.get(), &bindings, static_cast<char*>(start) + offset});
        offset += room_for(*plan);
      }
      const Joined& first = joined.front();
      if (joined.size() == 1) {
        first.plan->run(*first.bindings, first.workspace, stream);
      } else {
        first.plan->run_together(joined, static_cast<char*>(start) + offset, stream);
      }
    }
  });
}

}  // namespace stiletto
