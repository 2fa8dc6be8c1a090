#include "cpu/planner.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <utility>

#include "cpu/engine.h"
#include "cpu/product.h"
#include "prepare/preparation.h"
#include "runtime/characters.h"
#include "runtime/threads.h"

namespace stiletto::cpu {
namespace {

class CpuPlan final : public Plan {
 public:
  explicit CpuPlan(Contraction contraction) : engine_(std::move(contraction)) {}

  std::string variant() const override {
    const std::array<int, 3> registers = describe().instruction;
    return lower_case(fmt::format("cpu_{}_{}x{}", kernels_.target, registers[0], registers[1]));
  }

  KernelDescription describe() const override { return describe_product(kernels_, engine_.contraction()); }

  std::size_t workspace_bytes() const override { return engine_.workspace_bytes(); }

  void run(const Bindings& bindings, void* workspace, Stream /*stream*/) const override {
    engine_.run(kernels_, bindings, workspace, thread_count());
  }

 private:
  const Kernels& kernels_ = best_kernels();
  Engine engine_;
};

}  // namespace

Offers plan(Contraction contraction) {
  // One F32 product is quicker here than three of TF32, and no less accurate.
  if (contraction.math == Math::three_tf32) contraction.math = Math::standard;
  prepare::Preparation preparation(contraction, {Device::host()});
  preparation.decompress(prepare::Which::a);
  preparation.decompress(prepare::Which::b);
  return {.plans = {preparation.around(std::make_shared<CpuPlan>(preparation.contraction()))}};
}

}  // namespace stiletto::cpu
