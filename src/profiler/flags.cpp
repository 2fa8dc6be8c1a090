#include "profiler/flags.h"

#include <vector>

namespace stiletto::profiler {
namespace {

constexpr std::string_view lacking_flags =
    "device-info|devices|device|compute-capability|llc-capacity|kernels-file|testlist-file|use-cuda-graphs|"
    "error-if-nothing-is-profiled|initialization|initialization-enabled|initialization-provider|allocations|clock|"
    "enable-best-kernel-for-fixed-shape|enable-kernel-performance-search|verification-required|"
    "epsilon|nonzero-floor|sort-results|sort-results-flops-per-sec|"
    "sort-results-flops-per-byte|report-not-run|library-algo-mode|library-algos|"
    "op_class|opcode-class|stages|threadblock-stages|min_cc|max_cc|minimum-compute-capability|"
    "maximum-compute-capability|error-on-no-match";
// Each of these ends in m, n or k.
constexpr std::string_view lacking_shape_flags =
    "cta_|threadblock-shape::|warps_|warp-count::|inst_|instruction-shape::|cluster_|cluster-shape::|"
    "cluster-shape-fallback::";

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

bool is_lacking_flag(std::string_view name) {
  if (is_spelled(name, lacking_flags)) return true;
  if (name.ends_with("_fallback")) name = name.substr(0, name.rfind('_'));
  return name.find_last_of("mnk") + 1 == name.size() &&
         is_spelled(name.substr(0, name.size() - 1), lacking_shape_flags);
}

}  // namespace stiletto::profiler
