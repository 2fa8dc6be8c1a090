#include "runtime/host.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>

#include "runtime/integers.cuh"

namespace stiletto {

// In the control group's files "max" means no limit, and reads as no number.

int host_core_count() {
  static const int count = [] {
    cpu_set_t allowed;
    i64 cores =
        sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : sysconf(_SC_NPROCESSORS_ONLN);
    i64 quota = 0;
    i64 period = 0;
    if (std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period) cores = std::min(cores, divide_up(quota, period));
    return std::max(static_cast<int>(cores), 1);
  }();
  return count;
}

std::size_t host_memory_bytes() {
  static const std::size_t bytes = [] {
    const auto physical = static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
    std::size_t limit = 0;
    return std::ifstream("/sys/fs/cgroup/memory.max") >> limit ? std::min(physical, limit) : physical;
  }();
  return bytes;
}

std::optional<std::string_view> environment_variable(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

}  // namespace stiletto
