#include "profiler/sweeps/worker.h"

#include <algorithm>
#include <cstdlib>
#include <new>
#include <stdexcept>

#include "library/backend.h"
#include "profiler/columns.h"
#include "profiler/plan_search.h"
#include "profiler/reports/reports.h"
#include "profiler/sweeps/casualties.h"
#include "runtime/device.h"
#include "runtime/driver.h"
#include "runtime/fail.h"
#include "runtime/host.h"
#include "runtime/threads.h"

namespace stiletto::profiler {
namespace {

int gpu_for(const Seat& seat, const Options& options) {
  const std::vector<int>& named = options.devices;
  if (named.empty()) {
    const bool uses_gpus = options.planning.backend == Backend::automatic || options.planning.backend == Backend::cuda;
    return uses_gpus ? seat.index % std::max(gpu_count(), 1) : 0;
  }
  try {
    for (const int gpu : named) gpu_properties(gpu);
  } catch (const Error& error) {
    fail(error.status(), "--devices: {}", error.what());
  }
  return named[seat.index % named.size()];
}

std::string uuid_of(int gpu) {
  std::string bytes(16, '\0');
  cuda::driver().cuDeviceGetUuid(reinterpret_cast<CUuuid_st*>(bytes.data()), driver_handle(gpu));
  return bytes;
}

}  // namespace

Reply Worker::answer(const Request& request) {
  try {
    return std::visit([this](const auto& asked) { return Reply(take(asked)); }, request);
  } catch (const Error& error) {
    return Fatal{error.status(), error.what()};
  } catch (const std::bad_alloc&) {
    return Casualty{watch_.contender.data(), "out of memory on the host; use a smaller problem",
                    Disposition::out_of_memory};
  } catch (const std::exception& error) {
    return Casualty{watch_.contender.data(), error.what()};
  }
}

Ready Worker::take(const Seat& seat) {
  seat_ = seat;
  // Compilation and peers follow this count too.
  if (seat.sharers > 1 && !environment_variable("STILETTO_THREADS"))
    setenv("STILETTO_THREADS", std::to_string(std::max(host_core_count() / seat.sharers, 1)).c_str(), 1);
  options_.planning.gpu = gpu_for(seat, options_);
  if (job_.tunes) tuner_.emplace(options_);
  device_ = device_of(resolve(options_.planning, {}));
  if (!device_.is_cuda()) return {.device = "the CPU"};
  if (options_.launches()) synchronize(device_);  // Makes its context, outside any problem's time.
  return {gpu_properties(device_.index).name, uuid_of(device_.index)};
}

PlannedProblem Worker::plan(std::int64_t position) {
  const auto [sweep, index] = job_.locate(position);
  return job_.plan(options_, sweep, index, tuner_ ? &*tuner_ : nullptr);
}

Finding Worker::take(const Ticket& ticket) {
  PlannedProblem planned;
  try {
    planned = plan(ticket.position);
  } catch (const Error& error) {
    const Status status = error.status();
    if (status != Status::not_supported && status != Status::invalid_argument && status != Status::out_of_memory) throw;
    return {
        .obstacle = status == Status::not_supported ? Finding::Obstacle::no_kernel : Finding::Obstacle::invalid_problem,
        .reason = error.what()};
  }
  Finding finding = {.warnings = planned.warnings};
  run(ticket, planned, finding.warnings);
  ProblemResult& result = planned.result;
  for (Row& row : result.rows) {
    if (!row.is_ours()) continue;
    row.asked_as = planned.variant.asked_as;
    if (row.disposition == Disposition::incorrect || row.disposition == Disposition::failed)
      row.repeat_command = repeat_command(options_, result, row);
  }
  finding.result = std::move(result);
  return finding;
}

void Worker::run(const Ticket& ticket, PlannedProblem& planned, std::vector<std::string>& warnings) {
  Options options = options_;
  const Casualties casualties(ticket.casualties, planned, options.peers);
  if (!planned.kernels.empty()) {
    compile(ticket, planned);
    race_kernels(ticket, planned);
    for (const OurKernel& kernel : planned.kernels) announce_kernel(options, kernel.name);
    const double seconds = seconds_for_a_step(planned.result, device_, options);
    const auto begins = [&](std::optional<std::size_t> contender) {
      const std::size_t ours = planned.kernels.size();
      if (!contender) return begin_step("", seconds);
      begin_step(*contender < ours ? planned.kernels[*contender].name : options.peers[*contender - ours]->name,
                 seconds);
    };
    const auto warn = [&](const std::string& message) { warnings.push_back(message); };
    begins(std::nullopt);
    planned.result.rows = measure(planned.problem, planned.kernels, options, warn, begins,
                                  {planned.result.number, planned.result.operation->name() == "grouped_gemm"});
    begins(std::nullopt);
  }
  casualties.add_rows(planned);
  if (tuner_) tuner_->pick_winner(planned.problem, planned.operations, planned.result);
}

// The CPU engine has nothing to compile, so no thread ever runs beside its timings.
void Worker::compile(const Ticket& ticket, const PlannedProblem& planned) {
  if (!device_.is_cuda() || !options_.launches()) return;
  const bool has_other_kernels = job_.size() > 1 || planned.kernels.size() > 1;
  if (ticket.compiles_ahead && has_other_kernels && !compiler_) {
    watch_.compiles_ahead = true;
    compiler_.emplace([this](std::int64_t position) { return plan(position).operations; }, job_.size(), seat_,
                      std::max(thread_count() - 1, 1));
  }
  if (compiler_) compiler_->reach(ticket.position, planned.operations);
}

void Worker::race_kernels(const Ticket& ticket, PlannedProblem& planned) {
  if (!ticket.races) return;
  const std::vector<std::int64_t> cubes = cubes_to_search(*planned.result.operation, options_);
  const auto entrants = static_cast<double>(planned.kernels.size() * (1 + cubes.size()));
  begin_step("", seconds_for_a_step(planned.result, device_, options_) * entrants);
  if (!tuner_) return keep_fastest(planned, options_, cubes);
  planned.operations = tuner_->finalists(planned.problem, planned.operations);
  planned.kernels = kernels_of(planned.operations);
}

// A kernel's fault spoils its context for good, and every later call repeats it. So the step before is to blame.
void Worker::begin_step(std::string_view contender, double seconds) {
  try {
    if (options_.launches()) synchronize(device_);
  } catch (const Error& error) {
    const std::string_view cause = error.what();
    // Not an Error, which would be taken for the next contender's.
    throw std::runtime_error(fmt::format("the GPU faulted: {}", cause.substr(cause.find(": ") + 2)));
  }
  watch_.begin_step(contender, seconds);
}

}  // namespace stiletto::profiler
