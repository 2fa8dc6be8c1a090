#include "runtime/cache.h"

#include <system_error>

#include "runtime/device_headers.h"
#include "runtime/digest.h"
#include "runtime/fail.h"
#include "runtime/files.h"
#include "runtime/host.h"
#include "runtime/registry.h"
#include "runtime/strict.h"

namespace stiletto {
namespace {

namespace fs = std::filesystem;

constexpr int format_version = 1;

std::string digest_device_headers() {
  std::string digests;
  for (const DeviceHeader& header : device_headers()) digests += digest(header.path) + digest(header.text);
  return digest(digests);
}

// An entry is this line, then the cubin. The key is in it so that a file under another's name counts as damaged.
std::string first_line(const KernelSource& source, std::string_view cubin) {
  return fmt::format("stiletto kernel {} {} {}\n", format_version, cache_key(source), digest(cubin));
}

// By key, the cubins that the folder could not take.
Registry<std::string, std::string>& unsaved_cubins() {
  static Registry<std::string, std::string> cubins;
  return cubins;
}

std::string compiled(const KernelSource& source) {
  check_may_compile(source);
  return compile(source).cubin;
}

std::string store(const KernelSource& source, std::string cubin, std::string& unsaved) {
  unsaved = write_cache_entry(source, cubin) ? std::string() : cubin;
  return cubin;
}

}  // namespace

fs::path cache_folder() {
  if (const auto folder = environment_variable("STILETTO_CACHE")) return *folder;
  return user_folder("XDG_CACHE_HOME", ".cache");
}

std::string cache_key(const KernelSource& source) {
  static const std::string headers = digest_device_headers();
  std::string digests = headers + digest(source.name) + digest(source.text);
  for (const std::string& option : compiler_options(source.compute_capability)) digests += digest(option);
  return digest(digests);
}

fs::path cache_entry_path(const KernelSource& source) {
  const fs::path folder = cache_folder();
  return folder.empty() ? folder : folder / (cache_key(source) + ".kernel");
}

std::optional<std::string> read_cache_entry(const KernelSource& source) {
  try {
    const std::string entry = read_file(cache_entry_path(source));
    std::string cubin = entry.substr(entry.find('\n') + 1);
    if (!entry.starts_with(first_line(source, cubin))) return std::nullopt;
    return cubin;
  } catch (const Error&) {
    return std::nullopt;
  }
}

bool write_cache_entry(const KernelSource& source, std::string_view cubin) {
  const fs::path path = cache_entry_path(source);
  std::error_code error;
  fs::create_directories(path.parent_path(), error);
  if (error) return false;
  try {
    write_file_atomically(path, first_line(source, cubin).append(cubin));
    return true;
  } catch (const Error&) {
    return false;
  }
}

std::string cached_cubin(const KernelSource& source) {
  return unsaved_cubins().with(cache_key(source), [&](std::string& unsaved) {
    if (!unsaved.empty()) return store(source, unsaved, unsaved);
    if (auto cubin = read_cache_entry(source)) return std::move(*cubin);
    return store(source, compiled(source), unsaved);
  });
}

std::string rebuild_cubin(const KernelSource& source) {
  return unsaved_cubins().with(cache_key(source),
                               [&](std::string& unsaved) { return store(source, compiled(source), unsaved); });
}

}  // namespace stiletto
