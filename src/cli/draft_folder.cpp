#include "cli/draft_folder.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <random>
#include <system_error>

#include "runtime/fail.h"

namespace stiletto::cli {
namespace {

namespace fs = std::filesystem;
using Handler = void (*)(int);

std::atomic<int> received_signal = 0;

// A signal that the caller ignores, as nohup does, stays ignored.
void handle_endings(Handler handler) {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP})
    if (std::signal(signal, handler) == SIG_IGN) std::signal(signal, SIG_IGN);
}

void stop_if_asked() {
  if (received_signal != 0) fail(Status::io_failed, "interrupted");
}

dev_t file_system_of(const fs::path& path) {
  struct stat facts = {};
  stat(path.c_str(), &facts);
  return facts.st_dev;
}

// Finds now what would make the renaming fail after all the work.
fs::path free_place(const fs::path& given) {
  std::error_code error;
  fs::path place = fs::weakly_canonical(fs::absolute(given, error), error);
  if (error) fail(Status::invalid_argument, "cannot write '{}': {}", given.string(), error.message());
  if (!place.has_filename()) place = place.parent_path();
  if (!fs::exists(fs::symlink_status(place, error))) return place;
  if (!fs::is_directory(place, error) || !fs::is_empty(place, error))
    fail(Status::invalid_argument, "'{}' exists, and is never overwritten; remove it, or name a new folder",
         given.string());
  if (file_system_of(place) != file_system_of(place.parent_path()) || fs::equivalent(place, ".", error))
    fail(Status::invalid_argument, "'{}' is a mount point or the current folder; name a new folder within it",
         given.string());
  return place;
}

}  // namespace

DraftFolder::File::File(const DraftFolder& folder, const fs::path& name) : final_path_(folder.place_ / name) {
  const fs::path path = folder.draft_ / name;
  std::error_code ignored;  // Opening meets the same obstacle.
  fs::create_directories(path.parent_path(), ignored);
  file_ = Descriptor(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (!file_.is_open()) complain(errno);
}

void DraftFolder::File::write(std::size_t offset, std::string_view bytes) const {
  while (!bytes.empty()) {
    stop_if_asked();
    const ssize_t count = pwrite(file_.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0 && errno != EINTR) complain(errno);
    offset += std::max<ssize_t>(count, 0);
    bytes.remove_prefix(std::max<ssize_t>(count, 0));
  }
}

void DraftFolder::File::finish() const {
  // A full disk may show only now. Some file systems cannot be asked.
  if (fsync(file_.get()) != 0 && errno != EINVAL) complain(errno);
}

void DraftFolder::File::complain(int reason) const {
  fail(Status::io_failed, "cannot write '{}': {}; nothing is left behind", final_path_,
       std::generic_category().message(reason));
}

DraftFolder::DraftFolder(const fs::path& place)
    : place_(free_place(place)),
      draft_(place_.parent_path() / fmt::format(".unfinished-{}-{:08x}", getpid(), std::random_device()())) {
  handle_endings([](int signal) { received_signal = signal; });
  std::error_code error;
  if (fs::create_directories(draft_, error)) return;
  handle_endings(SIG_DFL);
  fail(Status::io_failed, "cannot make a folder in '{}': {}", place_.parent_path().string(), error.message());
}

DraftFolder::~DraftFolder() {
  std::error_code ignored;
  fs::remove_all(draft_, ignored);
  handle_endings(SIG_DFL);
  if (received_signal != 0) std::raise(received_signal);
}

void DraftFolder::add_file(const fs::path& name, std::string_view contents) const {
  const File file(*this, name);
  file.write(0, contents);
  file.finish();
}

void DraftFolder::publish() const {
  stop_if_asked();
  std::error_code error;
  fs::rename(draft_, place_, error);  // It replaces nothing but an empty folder.
  if (error) fail(Status::io_failed, "cannot make '{}': {}", place_.string(), error.message());
}

}  // namespace stiletto::cli
