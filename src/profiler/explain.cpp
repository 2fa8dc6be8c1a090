#include "profiler/explain.h"

#include <algorithm>
#include <filesystem>
#include <map>
#include <span>
#include <system_error>
#include <utility>
#include <vector>

#include "library/backend.h"
#include "library/naming.h"
#include "library/operation_state.h"
#include "library/tuning.h"
#include "profiler/group_sizes.h"
#include "profiler/reports/terminal.h"
#include "runtime/cache.h"
#include "runtime/fail.h"
#include "runtime/files.h"
#include "stiletto/printing.h"

namespace stiletto::profiler {
namespace {

constexpr std::size_t listed_plans = 12;

// Null for the back ends of the host.
const GpuProperties* card_for(const Options& options) {
  const Backend backend = options.planning.backend;
  if (backend == Backend::cpu || backend == Backend::reference) return nullptr;
  return options.explain == Explain::for_h100 || gpu_count() == 0 ? &h100_properties() : &gpu_properties(0);
}

void print_plans(const Offers& offers, std::string_view first_is) {
  fmt::print("\n  Predicted/us  Stages  Shared bytes  Workspace  Plan\n");
  const std::size_t count = std::min(offers.plans.size(), listed_plans);
  for (const auto& plan : std::span(offers.plans).first(count)) {
    const KernelDescription kernel = plan->describe();
    const double predicted = kernel.predicted_microseconds;
    fmt::print("  {:>12}  {:>6}  {:>12}  {:>9}  {}{}\n", predicted > 0 ? fmt::format("{:.2f}", predicted) : "-",
               kernel.stages, kernel.shared_bytes, plan->workspace_bytes(), plan->variant(),
               plan == offers.plans.front() ? first_is : "");
  }
  if (count < offers.plans.size()) fmt::print("  and {} more\n", offers.plans.size() - count);
}

void print_rejections(const Offers& offers) {
  std::map<std::string_view, Words> names_by_reason;
  for (const Rejection& rejection : offers.rejections) names_by_reason[rejection.reason].push_back(rejection.name);
  for (const auto& [reason, names] : names_by_reason)
    fmt::print("\n  Rejected: {}\n    {}\n", reason, join(names, " "));
}

void save(const std::filesystem::path& folder, const std::string& name, std::string_view contents) {
  std::error_code ignored;  // Writing meets the same obstacle.
  std::filesystem::create_directories(folder, ignored);
  write_file_atomically(folder / name, contents);
  fmt::print("    Wrote '{}'\n", (folder / name).string());
}

void print_kernel(const KernelSource& source, std::string_view folder) {
  if (folder.empty() && !nvrtc_version()) return fmt::print("\n  {}: not compiled, for want of NVRTC\n", source.name);
  const CompiledKernel compiled = compile(source);
  fmt::print("\n  {}: {} registers, {} bytes of local memory{}\n", source.name, compiled.registers,
             compiled.local_bytes, compiled.serialises_wgmma ? ", serialised wgmma" : "");
  if (folder.empty()) return;
  // Different kernels may have one name.
  const std::string stem = fmt::format("{}.{:.8}", source.name, cache_key(source));
  save(folder, stem + ".cu", source.text);
  save(folder, stem + ".ptx", compiled.ptx);
}

void print_epilogue(const GemmProblem& problem, std::string_view kernel, std::string_view folder) {
  fmt::print("\n  The epilogue's graph:\n");
  const std::string text = epilogue_text(problem);
  for (const std::string_view line : split(text, '\n'))
    if (!line.empty()) fmt::print("    {}\n", line);
  if (folder.empty()) return;
  save(folder, fmt::format("{}_{}x{}.dot", kernel, problem.m, problem.n), epilogue_graphviz(problem));
}

void keep_passing(Offers& offers, const GemmProblem& problem, const PlanRequest& request) {
  std::vector<NamedPlan> named;
  named.reserve(offers.plans.size());
  for (const auto& plan : offers.plans) named.push_back({operation_name(problem, plan->variant()), plan->describe()});
  const auto all = std::exchange(offers.plans, {});
  for (const std::size_t position : request.passing(named)) offers.plans.push_back(all[position]);
}

void explain_case(const Case& described, const PlanRequest& request, const Options& options) {
  require_one_product(described, "--explain");
  const GemmProblem& problem = described.problem();
  const PlanOptions planning = checked(described.planning, problem);
  const Lowering lowering(problem);
  const GpuProperties* card = card_for(options);
  Offers offers = offers_for(lowering, lowering.packed(), planning, card);
  const std::string device = card != nullptr ? tuning_device(*card) : tuning_device(Device::host());
  const bool is_tuned = prefer_tuned(offers, problem, planning, device);
  const auto chosen = best_of(offers);
  keep_passing(offers, problem, request);
  for (const std::string& warning : described.warnings) tell(warning);
  for (const std::string& warning : request.warnings.lines()) tell(warning);

  fmt::print("{} on {}\n", tuning_key(problem, planning), device);
  if (!problem.epilogue.empty())
    print_epilogue(problem, operation_name(problem, offers.plans.front()->variant()), options.kernel_folder);
  print_plans(offers, offers.plans.front() != chosen ? "  <- the best that passes the filter"
                      : is_tuned                     ? "  <- chosen by the tuning record"
                                                     : "  <- chosen");
  for (const KernelSource& source : offers.plans.front()->sources()) print_kernel(source, options.kernel_folder);
  print_rejections(offers);
  fmt::print("\n");
}

}  // namespace

void explain(const Options& options) {
  for (const Sweep& sweep : options.sweeps()) {
    for (std::int64_t index = 0; index < sweep.size(); ++index) {
      Settings settings = sweep[index];
      const Variant& variant = sweep.variant(index);
      if (!variant.mismatch.empty()) fail(Status::not_supported, "{}", variant.mismatch);
      Warnings warnings;
      explain_case(options.describe(sweep.operation(), settings),
                   {options.filter, sweep.operation(), variant, settings, warnings}, options);
    }
  }
}

}  // namespace stiletto::profiler
