#include "runtime/file_lock.h"

#include <fcntl.h>
#include <sys/file.h>

#include <cerrno>

namespace stiletto {

FileLock::FileLock(const std::filesystem::path& path) : file_(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666)) {
  if (!file_.is_open() && errno == EISDIR) file_ = Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  while (!file_.is_open() || flock(file_.get(), LOCK_EX) != 0) {
    if (file_.is_open() && errno == EINTR) continue;
    error_ = {errno, std::generic_category()};
    return;
  }
}

// Closing alone would leave it held by a child that was forked meanwhile.
FileLock::~FileLock() {
  if (file_.is_open()) flock(file_.get(), LOCK_UN);
}

}  // namespace stiletto
