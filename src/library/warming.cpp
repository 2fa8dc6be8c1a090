#include "library/warming.h"

#include <mutex>
#include <vector>

#include "library/any_rows.h"
#include "library/backend.h"
#include "library/operation_state.h"
#include "runtime/cache.h"
#include "runtime/fail.h"
#include "runtime/kernel.h"
#include "runtime/threads.h"
#include "stiletto/warm_up.h"

namespace stiletto {
namespace {

constexpr std::int64_t largest_max_m = 1 << 20;  // Planning that many takes minutes.

std::shared_ptr<const Plan> plan_of(const Request& request, const GemmArguments& arguments, const GpuProperties* card) {
  const GemmProblem problem = problem_of(request, arguments);
  const PlanOptions options = (card != nullptr ? checked : resolve)(request.options, problem);
  return Operation::State(std::make_shared<const Lowering>(problem), options, nullptr, card).bind(arguments).plan;
}

}  // namespace

NeededKernels kernels_for_any_m(const Request& request, const GemmArguments& example, std::int64_t max_m,
                                const GpuProperties* card) {
  if (max_m < 1 || max_m > largest_max_m)
    fail(Status::invalid_argument, "warm_up: max_m is {}; give the most rows of a call, from 1 to {}", max_m,
         largest_max_m);
  plan_of(request, example, card);
  const GemmProblem problem = problem_of(request, example);
  if (problem.convolution)
    fail(Status::invalid_argument, "warm_up: the images of a convolution fix its M; call Operation::prepare");
  if (problem.m < 2)
    fail(Status::invalid_argument,
         "warm_up: the example has {} rows, too few to show which tensors grow with them; give it 2 or more",
         problem.m);
  if (problem.a.form.structure != Structure::general || problem.d.form.structure != Structure::general)
    fail(Status::invalid_argument,
         "warm_up: a or d is structured, and so square, which leaves M only one value; call Operation::prepare");

  NeededKernels kernels;
  if (card == nullptr && request.options.backend != Backend::cuda) return kernels;
  std::mutex mutex;
  parallel_for(max_m, [&](std::int64_t index) {
    const auto plan = plan_of(request, with_rows(example, problem, index + 1), card);
    for (KernelSource& source : plan->sources()) {
      std::string key = cache_key(source);
      const std::scoped_lock lock(mutex);
      kernels.try_emplace(std::move(key), NeededKernel{std::move(source), plan});
    }
  });
  return kernels;
}

NeededKernels kernels_for_call(const Request& request, const GemmArguments& arguments, const GpuProperties& card) {
  NeededKernels kernels;
  const auto plan = plan_of(request, arguments, &card);
  for (const KernelSource& source : plan->sources()) kernels.try_emplace(cache_key(source), NeededKernel{source, plan});
  return kernels;
}

void precompile(const NeededKernels& kernels) {
  std::vector<KernelSource> sources;
  for (const auto& [key, kernel] : kernels) sources.push_back(kernel.source);
  precompile(sources);
}

int warm_up(const Request& request, const GemmArguments& example, std::int64_t max_m) {
  const NeededKernels kernels = kernels_for_any_m(request, example, max_m);
  precompile(kernels);
  for (const auto& [key, kernel] : kernels) kernel.plan->prepare();
  return static_cast<int>(kernels.size());
}

int warm_up(const OperandView& a, const OperandView& b, const TensorView& d, const GemmOptions& options,
            std::int64_t max_m) {
  const OneLineCall call(a, b, d, options);
  return warm_up(call.request, call.arguments.copy(), max_m);
}

int warm_up(std::string_view epilogue, const Inputs& inputs, const std::vector<TensorView>& outputs,
            const ApplyOptions& options, std::int64_t max_m) {
  const OneLineCall call(epilogue, inputs, outputs, options);
  return warm_up(call.request, call.arguments.copy(), max_m);
}

}  // namespace stiletto
