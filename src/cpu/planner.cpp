#include "cpu/planner.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <utility>

#include "cpu/engine.h"
#include "cpu/product.h"
#include "runtime/threads.h"

namespace stiletto::cpu {
namespace {

class CpuPlan final : public Plan {
 public:
  explicit CpuPlan(Contraction contraction) : engine_(std::move(contraction)) {}

  std::string variant() const override {
    std::string name = fmt::format("cpu_{}_{}x{}", kernels_.target, kernels_.panel_rows, kernels_.panel_columns);
    std::ranges::transform(name, name.begin(), [](unsigned char letter) { return std::tolower(letter); });
    return name;
  }

  KernelDescription describe() const override {
    return {.engine = "cpu",
            .tile = {max_tile_rows, max_tile_columns, block_depth},
            .instruction = {kernels_.panel_rows, kernels_.panel_columns, 1}};
  }

  std::size_t workspace_bytes() const override { return engine_.workspace_bytes(); }

  void run(const Bindings& bindings, void* workspace, Stream /*stream*/) const override {
    engine_.run(kernels_, bindings, workspace, thread_count());
  }

 private:
  const Kernels& kernels_ = best_kernels();
  Engine engine_;
};

}  // namespace

Offers plan(const Contraction& contraction) {
  if (contraction.a.storage.type == DataType::f64 || contraction.b.storage.type == DataType::f64)
    return {.rejections = {{"cpu", "it sums in f32, which would lose the precision of an f64 operand"}}};
  return {.plans = {std::make_shared<CpuPlan>(contraction)}};
}

}  // namespace stiletto::cpu
