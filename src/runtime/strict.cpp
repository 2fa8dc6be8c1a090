#include "runtime/strict.h"

#include <atomic>

#include "runtime/cache.h"
#include "runtime/fail.h"
#include "runtime/host.h"
#include "stiletto/warm_up.h"

namespace stiletto {
namespace {

bool strict_by_environment() {
  const std::string_view value = environment_variable("STILETTO_STRICT").value_or("0");
  if (value != "0" && value != "1") fail(Status::invalid_argument, "STILETTO_STRICT is '{}'; set it to 1 or 0", value);
  return value == "1";
}

std::atomic<bool>& strict() {
  static std::atomic<bool> is_strict = strict_by_environment();
  return is_strict;
}

}  // namespace

bool set_strict(bool is_strict) { return strict().exchange(is_strict); }

void check_may_compile(const KernelSource& source) {
  if (strict())
    fail(
        Status::compilation_failed,
        "strict mode forbids compiling {}, of which the cache '{}' has no usable copy; before turning it on, make this "
        "call once, or build its kernels with warm_up or 'stiletto compile'",
        source.name, cache_folder().string());
}

}  // namespace stiletto
