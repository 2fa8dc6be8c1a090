// What --resume reads: every result so far, in a hidden file beside the first report. A result gets here before any
// report sees it, so that the reports can always be made again from it. The file is a line with its version, then
// frames: a head, and an entry for each result. Of a finished run only the head stays.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "profiler/outcome.h"
#include "profiler/reports/reports.h"
#include "profiler/sweeps/frames.h"
#include "profiler/sweeps/job.h"
#include "profiler/sweeps/tally.h"
#include "runtime/descriptor.h"

namespace stiletto::profiler {

struct JournalHead {
  std::string program;
  std::vector<std::string> identity;
  std::int64_t size = 0;
  std::string device = {};
  AppendMarks marks = {};
  std::optional<Outcome> outcome = {};  // Once the run has finished.
};

struct JournalEntry {
  std::int64_t position = 0;
  Tally tally = {};  // Up to and with this problem, so those without a result need no entry.
  ProblemResult result = {};
};

class Journal {
 public:
  // Under --resume reads the head of an earlier run's journal, and throws if that run cannot be taken over.
  explicit Journal(const Job& job);

  bool is_resumed() const { return is_resumed_; }
  bool is_kept() const { return file_.is_open(); }
  const JournalHead& head() const { return head_; }

  // The earlier run's entries, in order. All must be read before any is added.
  std::optional<JournalEntry> next_entry();

  // Replaces any earlier run's journal. Without --resume, a run that can keep none goes on without.
  void begin(const std::string& device);
  void add(const JournalEntry& entry);
  void finish(Outcome outcome);
  void discard();

 private:
  std::string open_and_lock(int flags);
  void take_over();
  bool is_worth_resuming(const JournalHead& earlier) const;
  void check_written(bool is_written) const;

  const Options& options_;
  std::filesystem::path path_;  // Empty if no report is a regular file.
  JournalHead head_;
  Descriptor file_;
  std::optional<FrameReader> reader_;
  bool is_resumed_ = false;
};

}  // namespace stiletto::profiler
