#include "library/backend.h"

#include "convolution/planner.h"
#include "cpu/planner.h"
#include "gpu/launch.h"
#include "gpu/planner.h"
#include "library/naming.h"
#include "library/tuning.h"
#include "prepare/three_products.h"
#include "runtime/device.h"
#include "runtime/fail.h"

namespace stiletto {
namespace {

// It only describes itself. The reference must not depend on lowering, so an Operation hands it the call as it came.
class ReferencePlan final : public Plan {
 public:
  std::string variant() const override { return "reference"; }
  KernelDescription describe() const override { return {.engine = "reference"}; }
  void run(const Bindings& /*bindings*/, void* /*workspace*/, Stream /*stream*/) const override {
    fail(Status::not_supported, "the reference runs a problem, not its contraction; call reference::gemm");
  }
};

}  // namespace

PlanOptions checked(PlanOptions options, const GemmProblem& problem) {
  if (options.gpu < 0) fail(Status::invalid_argument, "gemm: gpu is {}; GPUs are numbered from 0", options.gpu);
  if (options.sm_limit < 0)
    fail(Status::invalid_argument, "gemm: sm_limit is {}; give a number of SMs, or 0 for all", options.sm_limit);
  const int slices = options.split_k_slices;
  if (slices < 0)
    fail(Status::invalid_argument, "gemm: split_k_slices is {}; give a number of slices, or 0 for any", slices);
  if (slices > 1 && options.split_k == SplitK::none)
    fail(Status::invalid_argument, "gemm: split_k_slices is {}, but split_k is none; choose a mode, or 0 slices",
         slices);
  if (slices > 1 && options.split_k == SplitK::stream)
    fail(Status::invalid_argument,
         "gemm: split_k_slices is {}, but stream-K chooses its own shares; give 0 slices, or the parallel mode",
         slices);
  if (slices == 1) {
    options.split_k = SplitK::none;
    options.split_k_slices = 0;
  }
  if (problem.batch_invariant && gpu::must_split(options))
    fail(Status::invalid_argument,
         "gemm: batch_invariant fixes the order of the sum, but split_k is {} and split_k_slices is {}; leave those at "
         "auto and 0",
         name_of(options.split_k), slices);
  return options;
}

PlanOptions resolve(PlanOptions options, const GemmProblem& problem) {
  options = checked(options, problem);
  if (options.backend == Backend::automatic) options.backend = gpu_count() > 0 ? Backend::cuda : Backend::cpu;
  if (options.backend == Backend::cuda) gpu_properties(options.gpu);
  return options;
}

Device device_of(const PlanOptions& options) {
  return options.backend == Backend::cuda ? Device::cuda(options.gpu) : Device::host();
}

Offers offers_for(const Contraction& contraction, const PlanOptions& options, const GpuProperties* card) {
  if (card != nullptr) return offers_on(*card, contraction, options);
  if (options.backend == Backend::reference) return {.plans = {std::make_shared<ReferencePlan>()}};
  if (options.backend == Backend::cuda) return offers_on(gpu_properties(options.gpu), contraction, options);
  if (!prepare::takes_three_products(contraction)) return cpu::plan(contraction);
  return prepare::offers_of_three_products(contraction, {}, [](const Contraction& part) { return cpu::plan(part); });
}

Offers offers_for(const Lowering& lowering, const Placement& placement, const PlanOptions& options,
                  const GpuProperties* card) {
  if (!lowering.problem().convolution || (card == nullptr && options.backend == Backend::reference))
    return offers_for(lowering.contraction(placement), options, card);
  if (card == nullptr && options.backend == Backend::cuda) card = &gpu_properties(options.gpu);
  const auto plan = [&](const Contraction& part, bool reads_callers_b) {
    PlanOptions of_part = options;
    of_part.any_m = false;
    of_part.constant_weights = options.constant_weights && reads_callers_b;
    return offers_for(part, of_part, card);
  };
  return convolution::plan(lowering.convolution(placement),
                           card != nullptr ? gpu::Target(*card, options).site() : prepare::Site{}, plan);
}

Offers ranked_offers(const Lowering& lowering, const PlanOptions& options, const GpuProperties* card) {
  Offers offers = offers_for(lowering, lowering.packed(), options, card);
  if (offers.plans.size() > 1)
    prefer_tuned(offers, lowering.problem(), options,
                 card != nullptr ? tuning_device(*card) : tuning_device(device_of(options)));
  return offers;
}

Offers offers_on(const GpuProperties& card, const Contraction& contraction, const PlanOptions& options) {
  if (!prepare::takes_three_products(contraction)) return gpu::plan(contraction, card, options);
  PlanOptions of_copies = options;
  of_copies.constant_weights = false;
  return prepare::offers_of_three_products(contraction, gpu::Target(card, options).site(),
                                           [&](const Contraction& part) { return gpu::plan(part, card, of_copies); });
}

}  // namespace stiletto
