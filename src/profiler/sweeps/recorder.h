// Puts findings, which it gets in order, where they belong: the journal, the reports, tuning records and stderr.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "profiler/sweeps/job.h"
#include "profiler/sweeps/journal.h"
#include "profiler/sweeps/messages.h"
#include "profiler/sweeps/tally.h"

namespace stiletto::profiler {

class Recorder {
 public:
  // Changes no file. Throws if one cannot be written, or if --resume cannot be honoured.
  explicit Recorder(const Job& job);

  // That of the run to be resumed, if it had finished.
  std::optional<Outcome> earlier_outcome() const { return journal_.head().outcome; }

  // Under --resume, makes the reports of what was done before.
  void begin(const std::string& device);

  std::int64_t done() const { return done_; }  // Also the position of the next finding.
  void add(Finding finding);

  Outcome finish();
  void break_off();  // After a signal.

 private:
  void add_result(ProblemResult result);
  void open();
  void count_gain(TuningResult& tuning);
  void warn_once(const std::string& place, const std::string& message);

  const Job& job_;
  Journal journal_;
  std::string device_;
  std::unique_ptr<Report> reports_;
  std::int64_t done_ = 0;
  Tally tally_;
  std::set<std::string> warned_;
  double log_gain_total_ = 0;
  int gain_count_ = 0;
};

}  // namespace stiletto::profiler
