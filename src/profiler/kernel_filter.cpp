#include "profiler/kernel_filter.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "profiler/tile_arguments.h"
#include "profiler/variants.h"
#include "runtime/fail.h"

namespace stiletto::profiler {
namespace {

using Positions = std::vector<std::size_t>;

constexpr std::size_t listed_kernels = 12;

// The tile arguments that ask for something.
Assignments tile_wishes(const Settings& settings) {
  Assignments wishes;
  for (const Argument& argument : tile_arguments())
    if (const Settings::Entry* entry = settings.find(argument);
        entry && to_string(entry->value) != argument.default_text)
      wishes.emplace_back(&argument, entry->value);
  return wishes;
}

// Whether a CUTLASS name says nothing but what is true of this kernel.
bool describes(const KernelPattern& pattern, const NamedPlan& plan, const PlanRequest& request) {
  if (pattern.is_ours || !pattern.reading->details.empty() || !pattern.fits(request.operation)) return false;
  const auto holds = [&](const auto& assignment) {
    const auto& [argument, value] = assignment;
    if (is_tile_argument(*argument)) return tile_value(*argument, plan.kernel, request.settings) == to_string(value);
    const Value& own = request.settings.find(*argument)->value;
    return argument->kind == Argument::Kind::tensor ? can_both_hold(*argument, own, value) : own == value;
  };
  return std::ranges::any_of(pattern.problems(request.operation),
                             [&](const Assignments& problem) { return std::ranges::all_of(problem, holds); });
}

Positions passing_by_name(std::span<const NamedPlan> plans, const PlanRequest& request) {
  std::vector<bool> is_wanted(plans.size(), request.variant.patterns.empty());
  for (const std::string& pattern : request.variant.patterns) {
    // A whole name is also the start of others.
    const bool is_whole = std::ranges::count(plans, pattern, &NamedPlan::name) > 0;
    for (std::size_t position = 0; position < plans.size(); ++position)
      if (is_whole ? pattern == plans[position].name : pattern_matches(pattern, plans[position].name))
        is_wanted[position] = true;
  }
  Positions positions;
  for (std::size_t position = 0; position < plans.size(); ++position) {
    const auto excludes = [&, &plan = plans[position]](const KernelPattern& pattern) {
      return pattern_matches(pattern.text, plan.name) || pattern_matches(pattern.text, request.variant.asked_as) ||
             describes(pattern, plan, request);
    };
    if (is_wanted[position] && std::ranges::none_of(request.filter.ignored, excludes)) positions.push_back(position);
  }
  return positions;
}

[[noreturn]] void explain_no_match(std::span<const NamedPlan> plans, std::span<const Rejection> rejections,
                                   const PlanRequest& request) {
  const std::vector<std::string>& wanted = request.variant.patterns;
  std::string text = wanted.empty() ? "" : " --kernels=" + join(Words(wanted.begin(), wanted.end()), ",");
  for (const KernelPattern& pattern : request.filter.ignored) text += " --ignore-kernels=" + pattern.text;
  if (wanted.empty()) fail(Status::not_supported, "no kernel that can run this problem passes{}", text);

  for (const NamedPlan& plan : plans.first(std::min(plans.size(), listed_kernels))) text += "\n  can run: " + plan.name;
  if (plans.size() > listed_kernels) text += "\n  and more, which --kernels='*' --mode=dry_run lists";
  for (const Rejection& rejection : rejections)
    if (std::ranges::any_of(wanted, [&](const auto& pattern) { return pattern_matches(pattern, rejection.name); }))
      text += fmt::format("\n  cannot run: {}: {}", rejection.name, rejection.reason);
  fail(Status::not_supported, "no kernel that can run this problem passes{}", text);
}

bool has_split(const KernelDescription& kernel, const PlanOptions& options) {
  return (options.split_k == SplitK::automatic || options.split_k == kernel.split_k) &&
         (options.split_k_slices == 0 || options.split_k_slices == kernel.split_k_slices);
}

bool asks_for_split(const PlanOptions& options) {
  return options.split_k_slices > 1 || (options.split_k_slices == 0 && options.split_k > SplitK::none);
}

// A row of a report names its split, but some splits are offered only where none is forced.
std::vector<Operation> with_unforced_splits(const std::vector<Operation>& forced, const GemmProblem& problem,
                                            const PlanOptions& options) {
  PlanOptions unforced = options;
  unforced.split_k = SplitK::automatic;
  unforced.split_k_slices = 0;
  std::vector<Operation> all = Manifest(problem, unforced).operations();
  std::erase_if(all, [&](const Operation& operation) { return !has_split(operation.kernel(), options); });
  for (const Operation& operation : forced)
    if (std::ranges::find(all, operation.name(), &Operation::name) == all.end()) all.push_back(operation);
  return all;
}

std::vector<Operation> passing_operations(const GemmProblem& problem, const PlanOptions& options,
                                          const PlanRequest& request, bool names_a_kernel) {
  const Manifest manifest(problem, options);
  std::vector<Operation> offered = manifest.operations();
  if (names_a_kernel && asks_for_split(options)) offered = with_unforced_splits(offered, problem, options);
  if (offered.empty() && options.split_k_slices > 1) {
    // cutlass_profiler has both modes for every type and number of slices.
    PlanOptions in_any_mode = options;
    in_any_mode.split_k = SplitK::automatic;
    offered = Manifest(problem, in_any_mode).operations();
  }
  if (offered.empty()) offered.emplace_back(problem, options);  // It throws the reason.

  std::vector<NamedPlan> plans;
  plans.reserve(offered.size());
  for (const Operation& operation : offered) plans.push_back({operation.name(), operation.kernel()});
  std::vector<Operation> passing;
  for (const std::size_t position : request.passing(plans, manifest.rejections())) passing.push_back(offered[position]);
  return passing;
}

}  // namespace

bool KernelFilter::passes(std::string_view name) const {
  const auto matches = [&](const KernelPattern& pattern) { return pattern_matches(pattern.text, name); };
  return (wanted.empty() || std::ranges::any_of(wanted, matches)) && std::ranges::none_of(ignored, matches);
}

std::vector<std::size_t> PlanRequest::passing(std::span<const NamedPlan> plans,
                                              std::span<const Rejection> rejections) const {
  Positions positions = passing_by_name(plans, *this);
  if (positions.empty()) explain_no_match(plans, rejections, *this);

  const auto prefer = [&](std::string_view flags, const std::function<bool(const KernelDescription&)>& fits) {
    const auto misfits = [&](std::size_t position) { return !fits(plans[position].kernel); };
    if (std::ranges::all_of(positions, misfits)) {
      warnings.add(fmt::format("no plan has{}; going on with the planner's choice", flags));
    } else {
      std::erase_if(positions, misfits);
    }
  };
  const auto prefer_all = [&](const Assignments& wishes) {
    std::string flags;
    for (const auto& [argument, value] : wishes) flags += fmt::format(" --{}={}", argument->name(), to_string(value));
    prefer(flags, [&](const KernelDescription& kernel) {
      return std::ranges::all_of(wishes, [&](const auto& wish) {
        return tile_value(*wish.first, kernel, settings) == to_string(wish.second);
      });
    });
  };

  if (const std::optional<int> level = filter.compute_capability)
    prefer(fmt::format(" --compute-capability={}", *level), [&](const KernelDescription& kernel) {
      return kernel.min_compute_capability <= *level && *level <= kernel.max_compute_capability;
    });
  Assignments of_class, of_tile;
  for (const auto& wish : tile_wishes(settings))
    if (selects_plans(*wish.first)) (wish.first->name() == "op_class" ? of_class : of_tile).push_back(wish);
  prefer_all(of_class);
  prefer_all(of_tile);

  for (const auto& [argument, value] : tile_wishes(settings))
    if (!selects_plans(*argument) &&
        tile_value(*argument, plans[positions.front()].kernel, settings) != to_string(value))
      warnings.add(fmt::format("--{} has no effect, as in cutlass_profiler on Hopper", argument->name()));
  return positions;
}

std::vector<Operation> PlanRequest::operations(const GemmProblem& problem, const PlanOptions& options,
                                               std::optional<std::size_t> count) const {
  const bool names_a_kernel = !variant.patterns.empty() || !tile_wishes(settings).empty();
  std::vector<Operation> chosen;
  if (names_a_kernel || count || asks_for_split(options) || !filter.ignored.empty() || filter.compute_capability) {
    chosen = passing_operations(problem, options, *this, names_a_kernel);
  } else {
    chosen.emplace_back(problem, options);
  }
  const std::size_t most = count.value_or(variant.patterns.empty() ? 1 : chosen.size());
  if (chosen.size() > most) chosen.erase(chosen.begin() + static_cast<std::ptrdiff_t>(most), chosen.end());

  if (const KernelDescription& kernel = chosen.front().kernel(); asks_for_split(options) && !has_split(kernel, options))
    warnings.add(fmt::format("the {} engine has no such split of K for this problem; going on with the one that it has",
                             kernel.engine));
  return chosen;
}

}  // namespace stiletto::profiler
