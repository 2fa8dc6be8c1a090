#include "profiler/measure.h"

#include <fmt/core.h>

#include <algorithm>
#include <memory>
#include <optional>

#include "library/backend.h"
#include "library/product_list.h"
#include "problem/counts.h"
#include "profiler/counts.h"
#include "profiler/peer_contender.h"
#include "profiler/row_sample.h"
#include "profiler/saved_tensors.h"
#include "reference/verify.h"
#include "runtime/fail.h"
#include "runtime/memory.h"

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

// A copy of each output, if the product is to leave some of their elements alone.
std::vector<Tensor> outputs_to_keep(const GemmProblem& problem, const GemmArguments& arguments) {
  std::vector<Tensor> copies;
  const bool leaves_rows = problem.groups && problem.groups->kind == Grouping::row_counts;
  if (leaves_rows || problem.d.form.structure != Structure::general)
    for (const TensorView& output : outputs_in(arguments))
      copy(output, copies.emplace_back(output.type, output.shape, Layout::row_major, output.device));
  return copies;
}

// How a launch is checked.
struct Check {
  bool verifies = true;
  bool samples_rows = false;
  const GemmProblem* as_computed = nullptr;  // By a peer, which may also write the other triangle.
};

// Runs `launch` once into a poisoned output, and says in `row` whether that solves the workload's problems.
void check_launch(const Launch& launch, const Workload& workload, const Check& check, Row& row) {
  workload.poison_output();
  const std::vector<Tensor> kept = check.verifies && check.as_computed == nullptr
                                       ? outputs_to_keep(workload.problem(), workload.arguments())
                                       : std::vector<Tensor>();
  launch(0, nullptr);
  synchronize(workload.device());
  row.disposition = Disposition::not_verified;
  if (!check.verifies) return;

  const bool on_tensor_cores = row.description ? row.description->tensor_cores : workload.device().is_cuda();
  const Case& work = workload.work();
  for (std::size_t index = 0; index < work.products.size() && row.ran_well(); ++index) {
    const GemmProblem& problem = check.as_computed != nullptr ? *check.as_computed : work.products[index];
    const GemmArguments& arguments = workload.products()[index];
    const RowSample checked = check.samples_rows ? sample_rows(problem, arguments) : RowSample{problem, arguments};
    const bool is_whole = checked.problem.m == problem.m;
    const reference::Verdict verdict =
        reference::verify(checked.problem, checked.arguments,
                          on_tensor_cores ? reference::Accumulation::tensor_cores : reference::Accumulation::f32,
                          is_whole ? std::vector<TensorView>(kept.begin(), kept.end()) : std::vector<TensorView>());
    row.disposition = verdict.passed ? Disposition::passed : Disposition::incorrect;
    row.verification = (work.is_list() ? fmt::format("product {}: ", index) : "") + verdict.summary;
    if (!verdict.passed) row.note = "the result is wrong: " + row.verification;
    if (!is_whole) row.verification += fmt::format(", in a sample of {} rows", checked.problem.m);
  }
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
bool whole_numbers_are_cheap(const Case& work, Device device) {
  const std::int64_t max_flops = device.is_cuda() ? 20'000'000'000 : 500'000'000;
  return flops_of(work) <= max_flops && bytes_of_tensors(work) <= 16'000'000;
}

// Their sums are exact, so a fault that is small enough to hide among rounding errors shows.
void check_on_whole_numbers(const OurKernel& kernel, const Case& work, WorkloadOptions data, Saving saving, Row& row) {
  const int largest = bits_of(work.problem().a.type) < 16 ? 1 : 3;
  data.values = Distribution::whole_numbers(-largest, largest);
  data.scales = Distribution::whole_numbers(1, 2);
  data.copy_count = 1;
  const Workload workload(work, kernel.device, data);
  Row second = row;
  check_launch(kernel.bind(workload), workload, {}, second);
  if (second.ran_well()) return;
  row = second;
  row.note = "on whole numbers, " + row.note;
  save_if_asked(workload, saving, row);
}

void enter_ours(const OurKernel& kernel, const Workload& workload, const WorkloadOptions& data, const Options& options,
                Contender& contender) {
  try {
    contender.launch = kernel.bind(workload);
    check_launch(contender.launch, workload, {options.verification, options.quick_verification}, contender.row);
    save_if_asked(workload, options.saving, contender.row);
    if (contender.row.disposition == Disposition::passed && !options.quick_verification &&
        whole_numbers_are_cheap(workload.work(), workload.device()))
      check_on_whole_numbers(kernel, workload.work(), data, options.saving, contender.row);
  } catch (const Error& error) {
    record_fault(error, contender.row);
  }
}

// The fastest of its candidates that is right, among the first few.
Contender try_peer(const peers::Peer& peer, const Workload& workload, const Options& options) {
  constexpr std::size_t max_tries = 5;
  Contender contender{.row = {.provider = peer.name, .kernel = std::string(peer.flag_value)}};
  try {
    const peers::PeerGemm gemm = ranked_candidates(peer, workload, options);
    const Check check = {.verifies = options.verification && !options.quick_verification, .as_computed = &gemm.problem};
    for (std::size_t rank = 0; rank < std::min(gemm.candidates.size(), max_tries) && !contender.row.ran_well();
         ++rank) {
      contender.row.kernel = gemm.candidates[rank].name;
      contender.row.note = rank == 0 ? ""
                                     : fmt::format("{}'s first {} gave a wrong result", peer.name,
                                                   rank == 1 ? "choice" : fmt::format("{} choices", rank));
      contender.launch = gemm.candidates[rank].launch;
      check_launch(contender.launch, workload, check, contender.row);
    }
  } catch (const Error& error) {
    record_fault(error, contender.row);
  }
  return contender;
}

// The same on tensors of its own, for a problem that stands in for the workload's.
Contender try_peer_on(const peers::StandIn& stand_in, const peers::Peer& peer, const Workload& workload,
                      WorkloadOptions data, const Options& options) {
  const Case& asked = workload.work();
  const bool is_update = stand_in.problem.d.form.structure != Structure::general;
  data.copy_count = workload.copy_count();
  if (stand_in.keeps_values) data.originals = &workload.arguments();
  const auto own_workload = std::make_shared<const Workload>(Case{.products = {stand_in.problem},
                                                                  .alpha = asked.alpha,
                                                                  .beta = asked.beta,
                                                                  .b_is_a = asked.b_is_a && is_update},
                                                             workload.device(), data);
  Contender contender = try_peer(peer, *own_workload, options);
  contender.own_workload = own_workload;
  contender.row.kernel += stand_in.suffix;
  if (contender.row.ran_well()) contender.row.note = fmt::format("{} {}", peer.name, stand_in.note);
  return contender;
}

// A peer that cannot do the epilogue still gives a bound: the bare GEMM is less work.
Contender enter_peer(const peers::Peer& peer, const Workload& workload, const WorkloadOptions& data,
                     const Options& options) {
  peer.require(workload.device());
  const GemmProblem& asked = workload.problem();
  const bool is_one_gemm = !workload.work().is_list() && asked.has_product && !asked.convolution;
  const std::optional<peers::StandIn> stand_in = is_one_gemm ? peer.stand_in(asked) : std::nullopt;
  // The shapes of an epilogue's inputs may not suit a stand-in, and its outputs may have no room for the bare result.
  peers::StandIn bare = stand_in.value_or(peers::StandIn{asked});
  const bool has_epilogue = !bare.problem.epilogue.empty() && bare.problem.has_product && !workload.work().is_list();
  if (!stand_in) {
    Contender fused = try_peer(peer, workload, options);
    if (fused.row.ran_well() || !has_epilogue) return fused;
    bare.note = "ran the bare GEMM, without the epilogue: " + fused.row.note;
  } else if (has_epilogue) {
    bare.note += ", without the epilogue";
  }
  if (has_epilogue) bare.suffix += "_without_epilogue";
  bare.problem.epilogue.clear();
  bare.problem.inputs.clear();
  bare.problem.extra_outputs.clear();
  return try_peer_on(bare, peer, workload, data, options);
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
  const bool timed = options.times() && std::ranges::any_of(problem.products, [](const GemmProblem& sizes) {
                       return std::min({sizes.m, sizes.n, sizes.batch_count}) > 0;
                     });
  WorkloadOptions data = options.data;
  if (!timed) data.copy_count = 1;
  const Workload workload(problem, kernels.front().device, data);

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

OurKernel kernel_of_list(const Case& list, const KernelFilter& filter) {
  const auto planned = std::make_shared<const ProductList>(list.products, list.planning);
  const auto largest = std::ranges::max_element(list.products, {}, flop_count);
  const Operation::State& leader = (*planned)[largest - list.products.begin()];
  const std::string name = leader.name + "_list";
  if (!filter.passes(name))
    fail(Status::not_supported, "a list has one plan, {}, which does not pass --kernels and --ignore-kernels", name);
  return {name, leader.kernel, device_of(leader.options), [planned](const Workload& workload) -> Launch {
            const std::size_t bytes = planned->checked(workload.products()).workspace_bytes;
            return
                [planned, &workload, bytes, workspace = allocate(workload.device(), bytes)](int copy, Stream stream) {
                  planned->run(workload.products(copy), stream, {workspace.get(), bytes});
                };
          }};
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
