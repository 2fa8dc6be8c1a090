#include "profiler/tile_arguments.h"

#include <algorithm>
#include <array>
#include <vector>

namespace stiletto::profiler {

std::span<const Argument> tile_arguments() {
  using enum Argument::Kind;
  static const std::vector<Argument> arguments = {
      {"op_class|opcode-class",
       choice,
       "*",
       "Whether tensor cores multiply; tensorop rounds F32 to TF32, and sptensorop makes A sparse",
       {"simt", "tensorop|bstensorop", "wmmatensorop|wmma", "sptensorop|bssptensorop", "*|invalid"}},
      {"cta_m|threadblock-shape::m", count, "0", "Rows of a thread block's tile"},
      {"cta_n|threadblock-shape::n", count, "0", "Its columns"},
      {"cta_k|threadblock-shape::k", count, "0", "The depth of one of its steps"},
      {"cluster_m|cluster-shape::m", count, "0", "Blocks of a cluster along M"},
      {"cluster_n|cluster-shape::n", count, "0", "Along N"},
      {"cluster_k|cluster-shape::k", count, "0", "Along K"},
      {"cluster_m_fallback|cluster-shape-fallback::m", count, "0", "No effect"},
      {"cluster_n_fallback|cluster-shape-fallback::n", count, "0", "No effect"},
      {"cluster_k_fallback|cluster-shape-fallback::k", count, "0", "No effect"},
      {"stages|threadblock-stages", count, "0", "Steps that lie in shared memory"},
      {"warps_m|warp-count::m", count, "0", "Warps of a block along M"},
      {"warps_n|warp-count::n", count, "0", "Along N"},
      {"warps_k|warp-count::k", count, "0", "Along K"},
      {"inst_m|instruction-shape::m", count, "0", "Rows of the instruction that multiplies"},
      {"inst_n|instruction-shape::n", count, "0", "Its columns"},
      {"inst_k|instruction-shape::k", count, "0", "Its depth"},
      {"min_cc|minimum-compute-capability", count, "0", "No effect"},
      {"max_cc|maximum-compute-capability", count, "0", "No effect"},
  };
  return arguments;
}

bool is_tile_argument(const Argument& argument) {
  return std::ranges::any_of(tile_arguments(), [&](const Argument& each) { return &each == &argument; });
}

std::string tile_value(const Argument& argument, const KernelDescription& kernel, const Settings& settings) {
  const std::string_view name = argument.name();
  if (name == "op_class") {
    if (settings.has_word(name, "sptensorop")) return "sptensorop";
    return kernel.tensor_cores ? "tensorop" : "simt";
  }
  if (name == "stages") return std::to_string(kernel.stages);
  if (name == "min_cc") return std::to_string(kernel.min_compute_capability);
  if (name == "max_cc") return std::to_string(kernel.max_compute_capability);
  if (name.ends_with("_fallback")) return "0";
  const std::array<int, 3>& shape = name.starts_with("cta")       ? kernel.tile
                                    : name.starts_with("cluster") ? kernel.cluster
                                    : name.starts_with("warps")   ? kernel.warps
                                                                  : kernel.instruction;
  return std::to_string(shape[std::string_view("mnk").find(name.back())]);
}

bool selects_plans(const Argument& argument) {
  return !argument.name().ends_with("_fallback") && !argument.name().ends_with("_cc");
}

}  // namespace stiletto::profiler
