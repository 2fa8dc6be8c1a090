#pragma once

#include <filesystem>
#include <system_error>

#include "runtime/descriptor.h"

namespace stiletto {

// Makes threads and processes take turns while it lives. It waits for a folder, or for a file, which it creates.
class FileLock {
 public:
  explicit FileLock(const std::filesystem::path& path);
  ~FileLock();
  FileLock(const FileLock&) = delete;
  FileLock& operator=(const FileLock&) = delete;

  // Why the lock is not held, if it is not. A network file system may lock files but not folders.
  std::error_code error() const { return error_; }

 private:
  Descriptor file_;
  std::error_code error_;
};

}  // namespace stiletto
