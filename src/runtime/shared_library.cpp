#include "runtime/shared_library.h"

#include <dlfcn.h>
#include <link.h>

#include <vector>

#include "runtime/fail.h"
#include "runtime/host.h"

namespace stiletto {
namespace {

// What may precede a library's name, starting with nothing: the loader's own path.
std::vector<std::string> search_prefixes() {
  std::vector<std::string> prefixes = {""};
  for (const auto root : {environment_variable("CUDA_HOME"),
                          environment_variable("CUDA_PATH"),
                          std::optional<std::string_view>("/usr/local/cuda"),
                          {"/opt/cuda"}})
    if (root)
      for (const char* folder : {"lib64", "lib"}) prefixes.push_back(fmt::format("{}/{}/", *root, folder));
  return prefixes;
}

}  // namespace

std::optional<SharedLibrary> SharedLibrary::open(std::span<const std::string> names) {
  SharedLibrary library;
  const auto open_any = [&](const std::string& prefix, int flags) {
    for (const std::string& name : names) {
      library.name_ = name;
      library.handle_ = dlopen((prefix + name).c_str(), RTLD_LAZY | RTLD_LOCAL | flags);
      if (library.handle_ != nullptr) return true;
    }
    return false;
  };
  if (open_any("", RTLD_NOLOAD)) return library;
  for (const std::string& prefix : search_prefixes())
    if (open_any(prefix, 0)) return library;
  return std::nullopt;
}

std::string SharedLibrary::path() const {
  const link_map* map = nullptr;
  return dlinfo(handle_, RTLD_DI_LINKMAP, static_cast<void*>(&map)) == 0 ? map->l_name : name_;
}

void* SharedLibrary::address_of(const char* symbol) const {
  void* address = dlsym(handle_, symbol);
  if (address == nullptr) fail(Status::unavailable, "{} has no function {}; install a newer version", path(), symbol);
  return address;
}

}  // namespace stiletto
