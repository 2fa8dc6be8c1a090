#include "profiler/host_memory.h"

#include <malloc.h>

#include <algorithm>
#include <fstream>
#include <limits>
#include <optional>
#include <string>

#include "runtime/fail.h"
#include "runtime/host.h"

namespace stiletto::profiler {
namespace {

constexpr double mebibyte = 1 << 20;
constexpr double reserve_bytes = 256 * mebibyte;  // For the compiler, the threads and the reports.
constexpr double negligible_bytes = 16 * mebibyte;

// From a file whose lines each start with a name and a number.
std::optional<double> statistic(const char* path, std::string_view wanted) {
  std::ifstream file(path);
  std::string name;
  for (double number = 0; file >> name >> number; file.ignore(std::numeric_limits<std::streamsize>::max(), '\n'))
    if (name == wanted) return number;
  return std::nullopt;
}

// The cache of files gives way, so it counts as free.
double spare_host_bytes() {
  double spare = static_cast<double>(host_memory_bytes()) - statistic("/sys/fs/cgroup/memory.stat", "anon").value_or(0);
  if (const auto kibibytes = statistic("/proc/meminfo", "MemAvailable:")) spare = std::min(spare, *kibibytes * 1024);
  return std::max(spare - reserve_bytes, 0.0);
}

}  // namespace

void require_host_memory(double bytes, std::string_view purpose) {
  if (bytes <= negligible_bytes) return;
  if (const double spare = spare_host_bytes(); bytes > spare)
    fail(Status::out_of_memory,
         "out of memory on the host: {:.0f} MiB are needed {}, and {:.0f} MiB are free; use a smaller problem",
         bytes / mebibyte, purpose, spare / mebibyte);
}

void reuse_freed_host_memory() {
#ifdef __GLIBC__
  // NOLINTBEGIN(concurrency-mt-unsafe): it takes the allocator's lock.
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, 1 << 30);
  // NOLINTEND(concurrency-mt-unsafe)
#endif
}

}  // namespace stiletto::profiler
