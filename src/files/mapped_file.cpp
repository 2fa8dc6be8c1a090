#include "files/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <system_error>

#include "runtime/descriptor.h"
#include "runtime/fail.h"

namespace stiletto::files {

SharedBytes map_file(const std::string& path, Access access) {
  std::error_code error;
  if (!std::filesystem::is_regular_file(path, error))
    fail(Status::invalid_argument, "cannot be read: {}", error ? error.message() : "it is not a regular file");
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file.is_open()) fail(Status::invalid_argument, "cannot be read: {}", std::generic_category().message(errno));

  // The size comes from the open file, because the path may name a newer one by now.
  const auto size = static_cast<std::size_t>(lseek(file.get(), 0, SEEK_END));
  const int protection = access == Access::read ? PROT_READ : PROT_READ | PROT_WRITE;
  // With memory reserved for copies, a file that is larger than the memory would be refused.
  void* const data = size == 0 ? nullptr : mmap(nullptr, size, protection, MAP_PRIVATE | MAP_NORESERVE, file.get(), 0);
  if (data == MAP_FAILED) fail(Status::io_failed, "cannot be read: {}", std::generic_category().message(errno));
  if (data == nullptr) return {};
  return {{static_cast<const char*>(data), size}, {data, [size](void* mapped) { munmap(mapped, size); }}};
}

void release_pages(const SharedBytes& file) {
  madvise(const_cast<char*>(file.bytes.data()), file.bytes.size(), MADV_DONTNEED);
}

}  // namespace stiletto::files
