#include "profiler/sweeps/recorder.h"

#include <fmt/core.h>

#include <cmath>
#include <utility>

#include "library/tuning_record.h"
#include "profiler/reports/output_file.h"
#include "profiler/reports/reports.h"
#include "profiler/reports/terminal.h"

namespace stiletto::profiler {
namespace {

constexpr std::size_t max_distinct_warnings = 100;

void store_plan(TuningResult& tuning, const Row& winner) {
  add_to_tuning_record({tuning.device, {{tuning.key, {tuning.variant, winner.timing->median * 1e6}}}}, Keep::newer);
  tuning.record = tuning_record_path(tuning.device);
}

void tell_notes(const ProblemResult& result) {
  for (const Row& row : result.rows) {
    if (row.is_ours() && !row.note.empty())
      tell(fmt::format("{} problem {}, {}: {}", result.operation->name(), result.number, row.kernel, row.note));
    if (!row.repeat_command.empty()) tell("to repeat it: " + row.repeat_command);
    if (!row.saved_to.empty()) tell(fmt::format("wrote the tensors to '{}'", row.saved_to));
  }
}

}  // namespace

Recorder::Recorder(const Job& job) : job_(job), journal_(job) {
  for (const std::string& path : report_paths(job.options)) OutputFile::check(path);
}

void Recorder::begin(const std::string& device) {
  device_ = device;
  if (!journal_.is_resumed()) {
    if (job_.options.resumes) tell("there is no run to resume, so this one starts at its first problem");
    return;
  }
  if (journal_.head().device != device)
    tell(fmt::format("the run began on {} and goes on on {}, so its times differ in kind", journal_.head().device,
                     device));
  reports_ = open_reports(job_.options, &journal_.head().marks);
  while (std::optional<JournalEntry> entry = journal_.next_entry()) {
    if (entry->result.tuning) count_gain(*entry->result.tuning);
    reports_->add(entry->result);
    done_ = entry->position + 1;
    tally_ = entry->tally;
  }
  tell(fmt::format("resuming after {} of {} problems", done_, job_.size()));
  reports_->progress(done_, job_.size());
}

void Recorder::add(Finding finding) {
  for (const std::string& warning : finding.warnings) warn_once("", warning);
  tally_.count(finding, job_.ends_problem(done_));
  if (finding.result) {
    add_result(std::move(*finding.result));
  } else {
    warn_once(job_.name_of_problem(done_) + ": ", finding.reason);
  }
  ++done_;
  if (reports_) reports_->progress(done_, job_.size());
}

void Recorder::add_result(ProblemResult result) {
  if (!reports_) open();
  if (result.tuning) {
    store_plan(*result.tuning, result.rows[result.tuning->row]);
    count_gain(*result.tuning);
  }
  const JournalEntry entry = {done_, tally_, std::move(result)};
  journal_.add(entry);
  reports_->add(entry.result);
  tell_notes(entry.result);
}

// Not before something has a result, so that a mistaken command leaves earlier results alone.
void Recorder::open() {
  journal_.begin(device_);
  try {
    reports_ = open_reports(job_.options);
  } catch (const Error&) {
    journal_.discard();
    throw;
  }
}

void Recorder::count_gain(TuningResult& tuning) {
  if (tuning.gain) {
    log_gain_total_ += std::log(*tuning.gain);
    ++gain_count_;
  }
  if (gain_count_ > 0) tuning.mean_gain = std::exp(log_gain_total_ / gain_count_);
}

// A sweep meets the same obstacle again and again.
void Recorder::warn_once(const std::string& place, const std::string& message) {
  if (warned_.size() == max_distinct_warnings) warned_.clear();
  if (warned_.insert(message).second) tell(place + message);
}

Outcome Recorder::finish() {
  if (reports_) reports_->finish();
  const Outcome outcome = tally_.conclude(job_.options);
  journal_.finish(outcome);
  return outcome;
}

void Recorder::break_off() {
  if (reports_) reports_->finish();
  tell(fmt::format("stopped after {} of {} problems{}", done_, job_.size(),
                   journal_.is_kept() ? "; add --resume to go on" : ""));
}

}  // namespace stiletto::profiler
