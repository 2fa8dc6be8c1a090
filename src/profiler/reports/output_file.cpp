#include "profiler/reports/output_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <system_error>
#include <tuple>
#include <utility>

#include "runtime/fail.h"

namespace stiletto::profiler {
namespace {

Descriptor open_for_writing(const std::string& path, int flags) {
  Descriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | flags, 0666));
  if (!file.is_open())
    fail(Status::invalid_argument, "cannot write to '{}': {}; choose another path", path,
         std::generic_category().message(errno));
  return file;
}

// The lock keeps replace_tail away in other processes. One that is already under way leaves another file at the path.
Descriptor open_for_appending(const std::string& path) {
  while (true) {
    Descriptor file = open_for_writing(path, O_APPEND);
    struct stat opened = {}, named = {};
    if (fstat(file.get(), &opened) != 0 || !S_ISREG(opened.st_mode)) return file;
    while (flock(file.get(), LOCK_SH) != 0 && errno == EINTR) continue;
    if (stat(path.c_str(), &named) == 0 && named.st_ino == opened.st_ino) return file;
  }
}

}  // namespace

OutputFile::OutputFile(std::string path, Opening opening)
    : path_(std::move(path)),
      file_(opening == Opening::append ? open_for_appending(path_) : open_for_writing(path_, O_TRUNC)) {
  std::error_code ignored;
  is_regular_ = std::filesystem::is_regular_file(path_, ignored);
}

void OutputFile::check(const std::string& path) {
  std::error_code error;
  const std::filesystem::file_type type = std::filesystem::status(path, error).type();
  // A pipe's reader would take the closing of a trial for the end of the report.
  if (type == std::filesystem::file_type::fifo && access(path.c_str(), W_OK) == 0) return;
  const OutputFile trial(path, Opening::append);
  if (type == std::filesystem::file_type::not_found)
    std::filesystem::remove(std::filesystem::canonical(path, error), error);
}

std::int64_t OutputFile::size() const {
  std::error_code error;
  const std::uintmax_t bytes = std::filesystem::file_size(path_, error);
  return error ? 0 : static_cast<std::int64_t>(bytes);
}

void OutputFile::write(std::string_view text, std::string_view ending) {
  if (!is_regular_) ending = {};
  const std::string whole = std::string(text).append(ending);
  const std::size_t written = file_.write(whole);
  const int reason = errno;
  if (written < whole.size()) {
    if (is_regular_ && written > 0) {
      // The former ending goes back first, while the blocks that held it are still ours.
      const off_t start = lseek(file_.get(), -static_cast<off_t>(written), SEEK_CUR);
      std::ignore = pwrite(file_.get(), ending_.data(), ending_.size(), start);
      std::ignore = ftruncate(file_.get(), start + static_cast<off_t>(ending_.size()));
    }
    fail(Status::io_failed, "writing to '{}' failed: {}; the rows before this one are whole", path_,
         std::generic_category().message(reason));
  }
  if (!ending.empty()) lseek(file_.get(), -static_cast<off_t>(ending.size()), SEEK_CUR);
  ending_ = ending;
}

bool OutputFile::replace_tail(std::int64_t count, std::int64_t total,
                              const std::function<void(OutputFile&)>& write_tail) {
  const bool is_in_use = flock(file_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
  const Descriptor lock = std::move(file_);  // Others wait to open the file until this is closed.
  if (is_in_use || size() != total) return false;
  std::string draft;
  try {
    const std::filesystem::path target = std::filesystem::canonical(path_);
    draft = fmt::format("{}.{}.draft", target.string(), getpid());
    std::filesystem::copy_file(target, draft, std::filesystem::copy_options::overwrite_existing);
    std::filesystem::resize_file(draft, total - count);
    OutputFile copy(draft, Opening::append);
    write_tail(copy);
    std::filesystem::rename(draft, target);
  } catch (const std::exception& error) {
    unlink(draft.c_str());
    fail(Status::io_failed, "'{}' has all its rows, but could not be rewritten in order: {}", path_, error.what());
  }
  return true;
}

}  // namespace stiletto::profiler
