#include "profiler/measure.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <optional>
#include <utility>

#include "library/backend.h"
#include "library/product_list.h"
#include "numeric/types.h"
#include "problem/counts.h"
#include "profiler/checking.h"
#include "profiler/counts.h"
#include "profiler/host_memory.h"
#include "profiler/peer_contender.h"
#include "runtime/fail.h"

namespace stiletto::profiler {
namespace {

using Warn = std::function<void(const std::string&)>;

// A second verification, where it takes no more than a few hundredths of a second.
bool whole_numbers_are_cheap(const Case& work, Device device) {
  const std::int64_t max_flops = device.is_cuda() ? 20'000'000'000 : 500'000'000;
  return flops_of(work) <= max_flops && bytes_of_tensors(work) <= 16'000'000;
}

// Their sums are exact, so a fault that is small enough to hide among rounding errors shows.
WorkloadOptions on_whole_numbers(WorkloadOptions data, const Case& work) {
  const int largest = bits_of(work.problem().a.type) < 16 ? 1 : 3;
  data.values = Distribution::whole_numbers(-largest, largest);
  data.nonzero_shares = {1, 1, 1};
  data.scales = Distribution::whole_numbers(1, 2);
  data.copy_count = 1;
  return data;
}

// Whether it allows an exact sum more than the result's rounding, which is all that the derived bound does.
bool is_looser_than_bound(const Tolerance& tolerance, DataType result) {
  const Format& format = format_of(result);
  return format.is_float() && !is_complex(result) && tolerance.epsilon > std::ldexp(0.5, -format.mantissa_bits);
}

// Our kernels and the peers, on the tensors of one problem.
class Contest {
 public:
  Contest(const Case& problem, std::span<const OurKernel> kernels, const Options& options, const Warn& warn,
          const StepListener& begins, const ProblemLabel& label)
      : problem_(problem),
        kernels_(kernels),
        options_(options),
        warn_(warn),
        begins_(begins ? begins : [](std::optional<std::size_t> /*contender*/) {}),
        label_(label),
        device_(kernels.front().device),
        references_(options.references_for(device_)),
        contenders_(kernels.size() + options.peers.size()) {
    for (std::size_t index = 0; index < kernels.size(); ++index)
      contenders_[index].row = {.kernel = kernels[index].name, .description = kernels[index].description};
  }

  std::vector<Row> rows() && {
    std::vector<Row*> ours;
    for (std::size_t index = 0; index < kernels_.size(); ++index) ours.push_back(&contenders_[index].row);
    if (options_.launches()) attempt([&] { run(); }, ours);
    std::vector<Row> all;
    for (Contender& contender : contenders_)
      if (!contender.row.kernel.empty()) all.push_back(std::move(contender.row));
    return all;
  }

 private:
  void run() {
    begins_(std::nullopt);
    if (device_.is_cuda()) reuse_freed_host_memory();
    if (options_.tolerance && is_looser_than_bound(*options_.tolerance, problem_.problem().d.type))
      warn_(fmt::format("--epsilon={} is looser than the bound that each element is held to; it only adds a check",
                        options_.tolerance->epsilon));
    const bool timed = options_.times() && std::ranges::any_of(problem_.products, [](const GemmProblem& sizes) {
                         return std::min({sizes.m, sizes.n, sizes.batch_count}) > 0;
                       });
    WorkloadOptions data = options_.workload_options();
    if (!timed) data.copy_count = 1;
    // A tolerance is meant for cutlass_profiler's whole numbers, and a trace has no second launch to try them in.
    const bool takes_whole_numbers = options_.tolerance && !data.values && options_.mode == Mode::trace;
    if (takes_whole_numbers) data = on_whole_numbers(data, problem_);
    const Workload workload(problem_, device_, data);

    for (std::size_t index = kernels_.size(); index < contenders_.size(); ++index) {
      const peers::Peer& peer = *options_.peers[index - kernels_.size()];
      begins_(index);
      try {
        contenders_[index] = enter_peer(peer, workload, options_);
      } catch (const Error& error) {
        warn_(fmt::format("{}; going on without --compare={}", error.what(), peer.flag_value));
      }
    }
    for (std::size_t index = 0; index < kernels_.size(); ++index) {
      begins_(index);
      attempt([&] { enter_ours(kernels_[index], workload, data, contenders_[index]); }, {&contenders_[index].row});
    }
    if (timed) time_those_that_ran_well(workload);
  }

  void enter_ours(const OurKernel& kernel, const Workload& workload, const WorkloadOptions& data,
                  Contender& contender) const {
    Row& row = contender.row;
    contender.launch = kernel.bind(workload);
    // Near 0 no right result for our own random values would pass a relative tolerance.
    const std::optional<Tolerance> tolerance = data.values ? options_.tolerance : std::nullopt;
    check_launch(contender.launch, workload, {references_, options_.quick_verification, tolerance}, row);
    if (options_.saving == Saving::always || row.disposition == Disposition::incorrect)
      save(workload, options_.saving == Saving::incorrect, row);
    if (row.disposition == Disposition::not_verified && options_.demands_verification)
      fail(Status::invalid_argument,
           "no reference ran, but --verification-required asks for one; leave out --verification-enabled=false, or "
           "name one in --verification-providers");

    const bool is_worth_a_second_check =
        options_.tolerance || (!options_.quick_verification && whole_numbers_are_cheap(problem_, device_));
    if (row.disposition != Disposition::passed || options_.mode == Mode::trace || !is_worth_a_second_check) return;
    const Workload whole(problem_, device_, on_whole_numbers(data, problem_));
    Row second = row;
    check_launch(kernel.bind(whole), whole, {references_, false, options_.tolerance}, second);
    if (second.ran_well()) return;
    row = second;
    row.note = "on whole numbers, " + row.note;
    save(whole, true, row);
  }

  void save(const Workload& workload, bool is_evidence, Row& row) const {
    if (options_.saving == Saving::never) return;
    const Device reference = row.references.empty() ? device_ : references_[row.references.size() - 1];
    try {
      save_tensors(workload, reference, label_, is_evidence, row);
    } catch (const Error& error) {
      if (row.disposition != Disposition::incorrect) throw;
      row.note += fmt::format("; {}", error.what());  // The wrong result is the greater news.
    }
  }

  // A fault costs the row of the contender whose step it was, and the others start again.
  void time_those_that_ran_well(const Workload& workload) {
    std::vector<std::size_t> positions;
    std::vector<Launch> launches;
    for (std::size_t index = 0; index < contenders_.size(); ++index) {
      if (!contenders_[index].row.ran_well()) continue;
      positions.push_back(index);
      launches.push_back(contenders_[index].launch);
    }
    if (positions.empty()) return;
    std::vector<Row*> at_work = {&contenders_[positions.front()].row};
    const auto note_step = [&](std::size_t contender) {
      begins_(positions[contender]);
      at_work.front() = &contenders_[positions[contender]].row;
    };
    const auto time = [&] {
      const auto timings = time_contenders(device_, launches, workload.copy_count(), options_.timing(), note_step);
      for (std::size_t index = 0; index < timings.size(); ++index)
        contenders_[positions[index]].row.timing = timings[index];
    };
    if (!attempt(time, at_work)) time_those_that_ran_well(workload);
  }

  const Case& problem_;
  std::span<const OurKernel> kernels_;
  const Options& options_;
  const Warn& warn_;
  StepListener begins_;
  ProblemLabel label_;
  Device device_;
  std::vector<Device> references_;
  std::vector<Contender> contenders_;  // Ours, then the peers. One that is not available has no kernel.
};

void add_speedups(std::vector<Row>& rows) {
  std::optional<double> best_peer;
  for (const Row& row : rows)
    if (!row.is_ours() && row.timing) best_peer = std::min(row.timing->median, best_peer.value_or(row.timing->median));
  for (Row& row : rows)
    if (row.is_ours() && row.timing && best_peer) row.speedup = *best_peer / row.timing->median;
}

}  // namespace

OurKernel kernel_of(const Operation& operation) {
  return {operation.name(), operation.kernel(), operation.device(),
          [operation](const Workload& workload) { return launch_of(operation, workload); }};
}

OurKernel kernel_of_list(const Case& list) {
  const auto planned = std::make_shared<const ProductList>(list.products, list.planning);
  const auto largest = std::ranges::max_element(list.products, {}, flop_count);
  const Operation::State& leader = (*planned)[largest - list.products.begin()];
  const std::string name = leader.name + "_list";
  return {name, leader.kernel, device_of(leader.options), [planned](const Workload& workload) -> Launch {
            const std::size_t bytes = planned->checked(workload.products()).workspace_bytes;
            return [planned, &workload, bytes, workspace = allocate_checked(workload.device(), bytes)](int copy,
                                                                                                       Stream stream) {
              planned->run(workload.products(copy), stream, {workspace.get(), bytes});
            };
          }};
}

std::vector<Row> measure(const Case& problem, std::span<const OurKernel> kernels, const Options& options,
                         const Warn& warn, const StepListener& begins, const ProblemLabel& label) {
  if (kernels.empty()) return {};
  std::vector<Row> rows = Contest(problem, kernels, options, warn, begins, label).rows();
  add_speedups(rows);
  return rows;
}

}  // namespace stiletto::profiler
