#include "profiler/measure.h"

#include <fmt/core.h>

#include <algorithm>
#include <memory>
#include <optional>

#include "problem/counts.h"
#include "profiler/peer_contender.h"
#include "profiler/row_sample.h"
#include "profiler/saved_tensors.h"
#include "reference/verify.h"
#include "stiletto/error.h"

namespace stiletto::profiler {
namespace {

struct Contender {
  Row row;
  std::shared_ptr<const Workload> own_workload = {};  // For a peer that solves a simpler problem.
  Launch launch = {};
};

void record_fault(const Error& error, Row& row) {
  if (error.status() == Status::unavailable) throw error;
  row.disposition = error.status() == Status::not_supported   ? Disposition::not_supported
                    : error.status() == Status::out_of_memory ? Disposition::out_of_memory
                                                              : Disposition::failed;
  row.note = error.what();
}

// Runs `launch` once into a poisoned output, and says in `row` whether that solves `problem`.
void check_launch(const Launch& launch, const Workload& workload, const GemmProblem& problem,
                  const GemmArguments& arguments, bool verify, Row& row) {
  workload.poison_output();
  launch(0, nullptr);
  synchronize(workload.device());
  row.disposition = Disposition::not_verified;
  if (!verify) return;

  const bool on_tensor_cores = !row.description || row.description->tensor_cores;
  const reference::Verdict verdict = reference::verify(
      problem, arguments, on_tensor_cores ? reference::Accumulation::tensor_cores : reference::Accumulation::f32);
  row.disposition = verdict.passed ? Disposition::passed : Disposition::incorrect;
  row.verification = verdict.summary;
  if (!verdict.passed) row.note = "the result is wrong: " + verdict.summary;
}

void save_if_asked(const Workload& workload, Saving saving, Row& row) {
  const bool is_wrong = row.disposition == Disposition::incorrect;
  if (saving == Saving::never || (saving == Saving::incorrect && !is_wrong)) return;
  try {
    row.saved_to = save_tensors(workload, row.kernel);
  } catch (const Error& error) {
    if (!is_wrong) throw;
    row.note += fmt::format("; {}", error.what());  // The wrong result is the greater news.
  }
}

// A second verification, where it takes no more than a few hundredths of a second.
bool whole_numbers_are_cheap(const GemmProblem& problem, Device device) {
  const std::int64_t max_flops = device.is_cuda() ? 20'000'000'000 : 500'000'000;
  return flop_count(problem) <= max_flops && byte_count(problem, 1) <= 16'000'000;
}

// Their sums are exact, so a fault that is small enough to hide among rounding errors shows.
void check_on_whole_numbers(const OurKernel& kernel, const GemmProblem& problem, WorkloadOptions data, Saving saving,
                            Row& row) {
  const int largest = bits_of(problem.a.type) < 16 ? 1 : 3;
  data.values = Distribution::whole_numbers(-largest, largest);
  data.scales = Distribution::whole_numbers(1, 2);
  data.copy_count = 1;
  const Workload workload(problem, kernel.device, data);
  Row second = row;
  check_launch(kernel.bind(workload), workload, workload.problem(), workload.arguments(), true, second);
  if (second.ran_well()) return;
  row = second;
  row.note = "on whole numbers, " + row.note;
  save_if_asked(workload, saving, row);
}

void enter_ours(const OurKernel& kernel, const Workload& workload, const WorkloadOptions& data, const Options& options,
                Contender& contender) {
  try {
    contender.launch = kernel.bind(workload);
    const RowSample checked = options.quick_verification ? sample_rows(workload.problem(), workload.arguments())
                                                         : RowSample{workload.problem(), workload.arguments()};
    check_launch(contender.launch, workload, checked.problem, checked.arguments, options.verification, contender.row);
    if (options.verification && checked.problem.m != workload.problem().m)
      contender.row.verification += fmt::format(", in a sample of {} rows", checked.problem.m);
    save_if_asked(workload, options.saving, contender.row);
    if (contender.row.disposition == Disposition::passed && !options.quick_verification &&
        whole_numbers_are_cheap(workload.problem(), workload.device()))
      check_on_whole_numbers(kernel, workload.problem(), data, options.saving, contender.row);
  } catch (const Error& error) {
    record_fault(error, contender.row);
  }
}

Contender try_peer(const peers::Peer& peer, const Workload& workload, const Options& options) {
  Contender contender{.row = {.provider = peer.name, .kernel = std::string(peer.flag_value)}};
  try {
    const PeerContender best = peer_contender(peer, workload, options);
    contender.row.kernel = best.name;
    contender.launch = best.launch;
    check_launch(best.launch, workload, best.problem, workload.arguments(),
                 options.verification && !options.quick_verification, contender.row);
  } catch (const Error& error) {
    record_fault(error, contender.row);
  }
  return contender;
}

// A peer that cannot do the epilogue still gives a bound: the bare GEMM is less work.
Contender enter_peer(const peers::Peer& peer, const Workload& workload, WorkloadOptions data, const Options& options) {
  Contender fused = try_peer(peer, workload, options);
  GemmProblem problem = workload.problem();
  if (fused.row.ran_well() || problem.epilogue.empty() || !problem.has_product) return fused;
  fused.launch = {};  // Frees its workspace.

  // The epilogue's outputs may have no room for the bare result. The seed gives A, B and C the same values again.
  problem.epilogue.clear();
  problem.inputs.clear();
  problem.extra_outputs.clear();
  data.copy_count = workload.copy_count();
  const auto bare_workload = std::make_shared<const Workload>(problem, workload.device(), data);
  Contender bare = try_peer(peer, *bare_workload, options);
  bare.own_workload = bare_workload;
  bare.row.kernel += "_without_epilogue";
  if (bare.row.ran_well())
    bare.row.note = fmt::format("{} ran the bare GEMM, without the epilogue: {}", peer.name, fused.row.note);
  return bare;
}

void time_those_that_ran_well(std::vector<Contender>& contenders, const Workload& workload, const Options& options) {
  std::vector<Row*> rows;
  std::vector<Launch> launches;
  for (Contender& contender : contenders) {
    if (!contender.row.ran_well()) continue;
    rows.push_back(&contender.row);
    launches.push_back(contender.launch);
  }
  try {
    const auto timings = time_contenders(workload.device(), launches, workload.copy_count(), options.timing());
    for (std::size_t index = 0; index < rows.size(); ++index) rows[index]->timing = timings[index];
  } catch (const Error& error) {
    // Whose fault it was is unknown. A peer's must not count against us, so ours get a second try without the peers.
    const bool with_peers = !std::ranges::all_of(rows, &Row::is_ours);
    for (Row* row : rows)
      if (!with_peers || !row->is_ours()) record_fault(error, *row);
    if (with_peers) time_those_that_ran_well(contenders, workload, options);
  }
}

void add_speedups(std::vector<Row>& rows) {
  std::optional<double> best_peer;
  for (const Row& row : rows)
    if (!row.is_ours() && row.timing) best_peer = std::min(row.timing->median, best_peer.value_or(row.timing->median));
  for (Row& row : rows)
    if (row.is_ours() && row.timing && best_peer) row.speedup = *best_peer / row.timing->median;
}

void run_contenders(const Case& problem, std::span<const OurKernel> kernels, const Options& options,
                    const std::function<void(const std::string&)>& warn, std::vector<Contender>& contenders) {
  const GemmProblem& sizes = problem.problem;
  const bool timed = options.times() && std::min({sizes.m, sizes.n, sizes.batch_count}) > 0;
  WorkloadOptions data = options.data;
  data.alpha = problem.alpha;
  data.beta = problem.beta;
  if (!timed) data.copy_count = 1;
  const Workload workload(problem.problem, kernels.front().device, data);

  for (const peers::Peer* peer : options.peers) {
    try {
      contenders.push_back(enter_peer(*peer, workload, data, options));
    } catch (const Error& error) {
      warn(fmt::format("{}; going on without --compare={}", error.what(), peer->flag_value));
    }
  }
  for (std::size_t index = 0; index < kernels.size(); ++index)
    enter_ours(kernels[index], workload, data, options, contenders[index]);
  if (timed) time_those_that_ran_well(contenders, workload, options);
}

}  // namespace

OurKernel kernel_of(const Operation& operation) {
  return {operation.name(), operation.kernel(), operation.device(),
          [operation](const Workload& workload) { return launch_of(operation, workload); }};
}

std::vector<Row> measure(const Case& problem, std::span<const OurKernel> kernels, const Options& options,
                         const std::function<void(const std::string&)>& warn) {
  std::vector<Contender> contenders;
  for (const OurKernel& kernel : kernels)
    contenders.push_back({.row = {.kernel = kernel.name, .description = kernel.description}});
  try {
    if (options.launches()) run_contenders(problem, kernels, options, warn, contenders);
  } catch (const Error& error) {
    for (Contender& contender : contenders) record_fault(error, contender.row);
  }

  std::vector<Row> rows(contenders.size());
  std::ranges::transform(contenders, rows.begin(), &Contender::row);
  add_speedups(rows);
  return rows;
}

}  // namespace stiletto::profiler
