#include "profiler/profile.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <set>

#include "library/precompile.h"
#include "library/tuning_record.h"
#include "profiler/columns.h"
#include "profiler/explain.h"
#include "profiler/help.h"
#include "profiler/measure.h"
#include "profiler/options.h"
#include "profiler/plan_search.h"
#include "profiler/planned_problem.h"
#include "profiler/reports/reports.h"
#include "profiler/reports/terminal.h"
#include "profiler/tuner.h"
#include "runtime/fail.h"
#include "stiletto/error.h"

namespace stiletto::profiler {
namespace {

// Problems that are planned and compiled together: enough to occupy all cores, and few enough to keep memory flat.
constexpr std::int64_t problems_ahead = 256;
constexpr std::size_t max_distinct_warnings = 100;

void compile_ahead(const std::vector<PlannedProblem>& planned) {
  std::vector<Operation> operations;
  for (const PlannedProblem& each : planned)
    operations.insert(operations.end(), each.operations.begin(), each.operations.end());
  try {
    precompile(operations);
  } catch (const Error& error) {
    // That kernel fails again when its turn comes, in its own row.
    if (error.status() != Status::compilation_failed) throw;
  }
}

class Run {
 public:
  explicit Run(const Options& options, Tuner* tuner = nullptr)
      : options_(options), sweeps_(options.sweeps()), tuner_(tuner) {}

  Outcome go() {
    for (const Sweep& sweep : sweeps_) {
      for (std::int64_t first = 0; first < sweep.size(); first += problems_ahead) {
        std::vector<PlannedProblem> planned = plan(sweep, first, std::min(first + problems_ahead, sweep.size()));
        if (planned.empty()) continue;
        // Not before something can run, so that a mistaken command leaves earlier results alone.
        if (!reports_) reports_ = open_reports(options_);
        if (options_.launches()) compile_ahead(planned);
        for (PlannedProblem& each : planned) run(each);
      }
    }
    if (reports_) reports_->finish();
    if (unplanned_ > 1) fmt::print(stderr, "stiletto: {} problems were not run\n", unplanned_);
    return tally_.outcome();
  }

 private:
  std::vector<PlannedProblem> plan(const Sweep& sweep, std::int64_t first, std::int64_t end) {
    std::vector<PlannedProblem> planned;
    for (std::int64_t index = first; index < end; ++index) {
      try {
        planned.push_back(plan_problem(options_, sweep, index, tuner_));
      } catch (const Error& error) {
        if (error.status() != Status::not_supported && error.status() != Status::invalid_argument) throw;
        if (error.status() == Status::invalid_argument) tally_.count_invalid_problem();
        ++unplanned_;
        warn_once(fmt::format("{} problem {}: ", sweep.operation().name(), sweep.number(index)), error.what());
      }
    }
    return planned;
  }

  void run(PlannedProblem& planned) {
    ProblemResult& result = planned.result;
    const auto warn = [this](const std::string& message) { warn_once("", message); };
    if (tuner_ != nullptr) {
      planned.operations = tuner_->finalists(planned.problem, planned.operations);
      planned.kernels = kernels_of(planned.operations);
    }
    keep_fastest(planned, options_, cubes_to_search(*result.operation, options_));
    for (const OurKernel& kernel : planned.kernels) announce_kernel(options_, kernel.name);
    result.rows = measure(planned.problem, planned.kernels, options_, warn, {},
                          {result.number, result.operation->name() == "grouped_gemm"});
    if (tuner_ != nullptr) tuner_->pick_winner(planned.problem, planned.operations, result);
    if (result.tuning) store(*result.tuning, result.rows[result.tuning->row].timing.value().median);
    for (Row& row : result.rows)
      if (row.is_ours() && (row.disposition == Disposition::incorrect || row.disposition == Disposition::failed))
        row.repeat_command = repeat_command(options_, result, row);
    for (Row& row : result.rows)
      if (row.is_ours()) row.asked_as = planned.variant.asked_as;
    std::ranges::for_each(planned.warnings, warn);
    reports_->add(result);
    for (const Row& row : result.rows) {
      tally_.count(row);
      if (row.is_ours() && !row.note.empty())
        fmt::print(stderr, "stiletto: {} problem {}, {}: {}\n", result.operation->name(), result.number, row.kernel,
                   row.note);
      if (!row.repeat_command.empty()) fmt::print(stderr, "stiletto: to repeat it: {}\n", row.repeat_command);
      if (!row.saved_to.empty()) fmt::print(stderr, "stiletto: wrote the tensors to '{}'\n", row.saved_to);
    }
  }

  void store(TuningResult& winner, double seconds) {
    add_to_tuning_record({winner.device, {{winner.key, {winner.variant, seconds * 1e6}}}}, Keep::newer);
    winner.record = tuning_record_path(winner.device);
    if (winner.gain) {
      log_gain_total_ += std::log(*winner.gain);
      ++gain_count_;
    }
    if (gain_count_ > 0) winner.mean_gain = std::exp(log_gain_total_ / gain_count_);
  }

  // A sweep meets the same obstacle again and again.
  void warn_once(std::string_view place, const std::string& message) {
    if (warned_.size() == max_distinct_warnings) warned_.clear();
    if (warned_.insert(message).second) fmt::print(stderr, "stiletto: {}{}\n", place, message);
  }

  const Options& options_;
  std::vector<Sweep> sweeps_;
  Tuner* tuner_;
  std::unique_ptr<Report> reports_;
  std::set<std::string> warned_;
  std::int64_t unplanned_ = 0;
  Tally tally_;
  double log_gain_total_ = 0;
  int gain_count_ = 0;
};

}  // namespace

Outcome profile(const Words& words) {
  const Options options = parse_command_line(words, OmittedTypes::common);
  for (const std::string& warning : options.warnings) tell(warning);
  if (options.help) {
    fmt::print("{}", help_text(options.operation));
  } else if (options.version) {
    fmt::print("{}\n", version_text());
  } else if (options.device_info) {
    print_device_info();
  } else if (options.candidate_count && !options.races_plans()) {
    fail(Status::invalid_argument, "--candidates is a flag of 'stiletto tune'; --kernels chooses what is profiled");
  } else if (options.explain != Explain::no) {
    explain(options);
  } else {
    return Run(options).go();
  }
  return Outcome::success;
}

Outcome tune(const Words& words) {
  const Options options = parse_command_line(words);
  for (const std::string& warning : options.warnings) tell(warning);
  if (options.help) {
    fmt::print("{}", tuning_help_text());
  } else if (options.version) {
    fmt::print("{}\n", version_text());
  } else {
    Tuner tuner(options);
    return Run(options, &tuner).go();
  }
  return Outcome::success;
}

}  // namespace stiletto::profiler
