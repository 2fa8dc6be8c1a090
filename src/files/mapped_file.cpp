#include "files/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <system_error>

#include "runtime/fail.h"

namespace stiletto::files {

SharedBytes map_file(const std::string& path) {
  std::error_code error;
  if (!std::filesystem::is_regular_file(path, error))
    fail(Status::invalid_argument, "cannot be read: {}", error ? error.message() : "it is not a regular file");
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) fail(Status::invalid_argument, "cannot be read: {}", std::generic_category().message(errno));

  // The size comes from the open file, because the path may name a newer one by now.
  const auto size = static_cast<std::size_t>(lseek(descriptor, 0, SEEK_END));
  void* const data = size == 0 ? nullptr : mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  const int reason = errno;
  close(descriptor);
  if (data == MAP_FAILED) fail(Status::io_failed, "cannot be read: {}", std::generic_category().message(reason));
  if (data == nullptr) return {};
  return {{static_cast<const char*>(data), size}, {data, [size](void* mapped) { munmap(mapped, size); }}};
}

}  // namespace stiletto::files
