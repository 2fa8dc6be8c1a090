#include "runtime/nvrtc.h"

#include <fmt/core.h>

#include <array>
#include <filesystem>
#include <optional>
#include <string>

#include "runtime/shared_library.h"

namespace stiletto::nvrtc {
namespace {

std::optional<Library> load() {
  const auto file = SharedLibrary::open(std::array<std::string, 2>{"libnvrtc.so.13", "libnvrtc.so.12"});
  if (!file) return std::nullopt;
  Library loaded;
#define STILETTO_BIND(name, ...) file->bind(loaded.name, #name);
  STILETTO_BIND(nvrtcGetErrorString, Result)
  STILETTO_NVRTC_ENTRY_POINTS(STILETTO_BIND)
#undef STILETTO_BIND
  loaded.nvrtcVersion(&loaded.major, &loaded.minor);

  // NVRTC opens its built-ins by their bare name, which fails off the loader's path unless they are already loaded.
  const std::string builtins = fmt::format("libnvrtc-builtins.so.{}.{}", loaded.major, loaded.minor);
  SharedLibrary::open(std::array{std::filesystem::path(file->path()).replace_filename(builtins).string()});
  return loaded;
}

}  // namespace

const Library* library() {
  static const std::optional<Library> loaded = load();
  return loaded ? &*loaded : nullptr;
}

}  // namespace stiletto::nvrtc
