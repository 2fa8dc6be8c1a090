#include "profiler/kernel_filter.h"

#include <algorithm>

#include "runtime/fail.h"

namespace stiletto::profiler {
namespace {

bool matches(std::string_view pattern, std::string_view name) {
  for (const std::string_view piece : split(pattern, '*')) {
    const std::size_t position = name.find(piece);
    if (position == std::string_view::npos) return false;
    name.remove_prefix(position + piece.size());
  }
  return true;
}

[[noreturn]] void explain_no_match(const Manifest& manifest, const KernelFilter& filter) {
  std::string flags;
  if (!filter.wanted.empty()) flags += " --kernels=" + join(filter.wanted, ",");
  if (!filter.ignored.empty()) flags += " --ignore-kernels=" + join(filter.ignored, ",");
  std::string details;
  for (const Operation& operation : manifest.operations()) details += "\n  can run: " + operation.name();
  for (const Rejection& rejection : manifest.rejections())
    if (manifest.operations().empty() || filter.passes(rejection.name))
      details += fmt::format("\n  cannot run: {}: {}", rejection.name, rejection.reason);
  fail(Status::not_supported, "no kernel that can run this problem passes{}{}", flags, details);
}

}  // namespace

bool KernelFilter::passes(std::string_view name) const {
  const auto matches_name = [&](std::string_view pattern) { return matches(pattern, name); };
  return (wanted.empty() || std::ranges::any_of(wanted, matches_name)) && std::ranges::none_of(ignored, matches_name);
}

std::vector<Operation> select_operations(const GemmProblem& problem, const PlanOptions& options,
                                         const KernelFilter& filter) {
  if (filter.wanted.empty() && filter.ignored.empty()) return {Operation(problem, options)};
  const Manifest manifest(problem, options);
  std::vector<Operation> selected = manifest.operations();
  std::erase_if(selected, [&](const Operation& operation) { return !filter.passes(operation.name()); });
  if (selected.empty()) explain_no_match(manifest, filter);
  return selected;
}

}  // namespace stiletto::profiler
