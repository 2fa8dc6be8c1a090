#include <span>

#include "cli/commands.h"
#include "library/tuning_record.h"
#include "profiler/profile.h"
#include "runtime/fail.h"

namespace stiletto::cli {
namespace {

// A file that cannot be read is a mistake in the command, as in every other one.
TuningRecord read_named_record(std::string_view path) {
  try {
    return read_tuning_record(path);
  } catch (const Error& error) {
    if (error.status() != Status::io_failed) throw;
    fail(Status::invalid_argument, "--merge: {}", error.what());
  }
}

void merge(std::span<const std::string_view> paths) {
  if (paths.empty()) fail(Status::invalid_argument, "--merge has no records; write 'stiletto tune --merge FILE...'");
  // All are read before any is written, so that one bad file changes nothing.
  std::vector<TuningRecord> records;
  for (const std::string_view path : paths) {
    records.push_back(read_named_record(path));
    stored_tuning_record(records.back().device);
  }
  for (const TuningRecord& record : records) {
    add_to_tuning_record(record, Keep::faster);
    fmt::print("Merged {} plan{} into '{}'\n", record.plans.size(), record.plans.size() == 1 ? "" : "s",
               tuning_record_path(record.device).string());
  }
}

}  // namespace

ExitStatus tune(const Words& words) {
  for (std::size_t index = 0; index < words.size(); ++index)
    if (words[index].starts_with("--merge") && (index > 0 || words[index] != "--merge"))
      fail(Status::invalid_argument, "{}: write 'stiletto tune --merge FILE...', with no other flag", words[index]);
  if (!words.empty() && words.front() == "--merge") {
    merge(std::span(words).subspan(1));
    return ExitStatus::success;
  }
  // No script of cutlass_profiler's reads this command, so a pipe gets the table too.
  Words flags = {"--format=table"};
  flags.insert(flags.end(), words.begin(), words.end());
  return exit_status_of(profiler::tune(flags));
}

}  // namespace stiletto::cli
