#include "profiler/sweeps/journal.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "profiler/help.h"
#include "profiler/reports/terminal.h"
#include "profiler/sweeps/serialisation.h"
#include "runtime/fail.h"
#include "runtime/files.h"

namespace stiletto::profiler {
namespace {

constexpr std::string_view journal_signature = "stiletto journal ", journal_first_line = "stiletto journal 1\n";

std::filesystem::path journal_path(const Options& options) {
  namespace fs = std::filesystem;
  for (const std::string& report : report_paths(options)) {
    std::error_code ignored;
    const fs::file_status status = fs::status(report, ignored);
    const fs::path path = report;
    // /dev/stdout may lead to a regular file.
    if ((fs::exists(status) && !fs::is_regular_file(status)) || path.parent_path() == "/dev" ||
        path.parent_path().filename() == "fd")
      continue;
    return path.parent_path() / fmt::format(".{}.journal", path.filename().string());
  }
  return {};
}

std::string opening_of(const JournalHead& head) { return std::string(journal_first_line) + framed(serialise(head)); }

// Empty if there is none.
std::string difference_between(const JournalHead& earlier, const JournalHead& now) {
  if (earlier.program != now.program)
    return fmt::format("was made by {}, and this is {}", earlier.program, now.program);
  const auto [had, has] = std::ranges::mismatch(earlier.identity, now.identity);
  const bool had_more = had != earlier.identity.end(), has_more = has != now.identity.end();
  if (had_more || has_more)
    return fmt::format("had {} where this command has {}", had_more ? *had : "nothing", has_more ? *has : "nothing");
  if (earlier.size != now.size) return fmt::format("had {} problems, and this one has {}", earlier.size, now.size);
  return {};
}

}  // namespace

Journal::Journal(const Job& job)
    : options_(job.options),
      path_(journal_path(options_)),
      head_{std::string(version_text()), job.identity(), job.size()} {
  if (!options_.resumes) return;
  if (path_.empty())
    fail(Status::invalid_argument, "--resume needs a file of results; add --output, --json, --junit-output or --html");
  std::error_code ignored;
  if (std::filesystem::exists(path_, ignored)) take_over();
  if (!is_resumed_) file_ = Descriptor();
}

// Returns what stood in the way, if anything. This kind of lock is not inherited by workers.
std::string Journal::open_and_lock(int flags) {
  file_ = Descriptor(open(path_.c_str(), O_RDWR | O_APPEND | O_CLOEXEC | O_NOFOLLOW | flags, 0666));
  if (!file_.is_open())
    return fmt::format("cannot open '{}': {}", path_.string(), std::generic_category().message(errno));
  const struct flock whole = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
  // A file system without locks is no reason to stop.
  if (fcntl(file_.get(), F_SETLK, &whole) == 0 || (errno != EAGAIN && errno != EACCES)) return {};
  file_ = Descriptor();
  return fmt::format("another run is still writing '{}'", path_.string());
}

void Journal::take_over() {
  if (const std::string obstacle = open_and_lock(0); !obstacle.empty())
    fail(Status::invalid_argument, "--resume: {}", obstacle);
  std::string line(journal_first_line.size(), '\0');
  line.resize(std::max<ssize_t>(read(file_.get(), line.data(), line.size()), 0));
  if (!journal_first_line.starts_with(line))
    fail(Status::invalid_argument, "--resume: '{}' is {}; leave out --resume to start again", path_.string(),
         line.starts_with(journal_signature) ? "a journal of another version of Stiletto" : "not a journal");
  // A run that left no whole head had not touched its reports.
  const std::optional<std::string> bytes = reader_.emplace(file_.get()).next();
  if (!bytes) return;
  const auto earlier = deserialise<JournalHead>(*bytes);
  is_resumed_ = is_worth_resuming(earlier);
  if (is_resumed_) head_ = earlier;
}

bool Journal::is_worth_resuming(const JournalHead& earlier) const {
  const auto is_missing = [](const std::string& path) { return access(path.c_str(), F_OK) != 0; };
  if (earlier.outcome && std::ranges::all_of(report_paths(options_), is_missing)) return false;
  const std::string difference = difference_between(earlier, head_);
  if (difference.empty()) return true;
  if (earlier.outcome && options_.append) return false;  // The next command of a script.
  fail(Status::invalid_argument,
       "--resume: the run that wrote '{}' {}; repeat its command, or leave out --resume to start again", path_.string(),
       difference);
}

std::optional<JournalEntry> Journal::next_entry() {
  if (const std::optional<std::string> bytes = reader_->next()) return deserialise<JournalEntry>(*bytes);
  // A kill may have left part of an entry.
  check_written(ftruncate(file_.get(), std::ssize(journal_first_line) + reader_->bytes_taken()) == 0);
  return std::nullopt;
}

void Journal::begin(const std::string& device) {
  if (path_.empty()) return;
  if (const std::string obstacle = open_and_lock(O_CREAT); !obstacle.empty()) {
    if (options_.resumes) fail(Status::invalid_argument, "--resume: {}", obstacle);
    return tell(fmt::format("{}, so --resume will not work for this run", obstacle));
  }
  head_.device = device;
  head_.marks = append_marks(options_);
  check_written(ftruncate(file_.get(), 0) == 0 && file_.write_all(opening_of(head_)));
}

void Journal::add(const JournalEntry& entry) {
  if (is_kept()) check_written(file_.write_all(framed(serialise(entry))));
}

void Journal::finish(Outcome outcome) {
  if (!is_kept()) return;
  // To run one problem again loses nothing, and repeats nothing in files that are replaced.
  if (head_.size == 1 && !options_.append) return discard();
  head_.outcome = outcome;
  write_file_atomically(path_, opening_of(head_));
}

void Journal::discard() {
  if (is_kept()) unlink(path_.c_str());
  file_ = Descriptor();
}

void Journal::check_written(bool is_written) const {
  if (!is_written)
    fail(Status::io_failed, "writing to '{}' failed: {}", path_.string(), std::generic_category().message(errno));
}

}  // namespace stiletto::profiler
