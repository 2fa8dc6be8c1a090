#include "profiler/flags.h"

#include <algorithm>
#include <vector>

namespace stiletto::profiler {
namespace {

// cutlass_profiler 4 ignores these, and so scripts still carry them.
constexpr ObsoleteFlag obsolete_flags[] = {
    {"device", "devices"},
    {"sort-results", "sort-results-flops-per-byte"},
    {"initialization", "initialization-enabled"},
    {"stride::d", "stride_d"},
    {"stride::h", "stride_h"},
    {"stride::w", "stride_w"},
    {"dilation::d", "dilation_d"},
    {"dilation::h", "dilation_h"},
    {"dilation::w", "dilation_w"},
    {"allocations", ""},
    {"clock", ""},
};

}  // namespace

std::span<const Flag> all_flags() {
  static const std::vector<Flag> flags = [] {
    std::vector<Flag> all;
    for (const auto table : {selection_flags(), measurement_flags(), report_flags(), run_flags()})
      all.insert(all.end(), table.begin(), table.end());
    return all;
  }();
  return flags;
}

const ObsoleteFlag* find_obsolete_flag(std::string_view name) {
  const auto* found = std::ranges::find(obsolete_flags, name, &ObsoleteFlag::name);
  return found != std::end(obsolete_flags) ? found : nullptr;
}

}  // namespace stiletto::profiler
