#include "runtime/driver.h"

#include <variant>

#include "runtime/fail.h"
#include "runtime/host.h"

namespace stiletto::cuda {
namespace {

void reject_stub(Result result, const SharedLibrary& library) {
  if (result == Result::stub_library)
    fail(Status::unavailable,
         "{} is the CUDA toolkit's stub, not a driver; install the NVIDIA driver, and take the stub's folder out of "
         "LD_LIBRARY_PATH",
         library.path());
}

[[noreturn]] void fail_without_device() {
  if (const auto visible = environment_variable("CUDA_VISIBLE_DEVICES"))
    fail(Status::unavailable, "the NVIDIA driver sees no GPU; CUDA_VISIBLE_DEVICES is '{}', so correct or unset it",
         *visible);
  fail(Status::unavailable,
       "the NVIDIA driver sees no GPU; check that nvidia-smi lists one, and that CUDA_VISIBLE_DEVICES is not empty");
}

// The driver, or why there is none.
std::variant<Driver, std::string> load() {
  const auto library = SharedLibrary::open(std::array{std::string("libcuda.so.1")});
  if (!library) return "no NVIDIA driver was found (libcuda.so.1); install one for CUDA 12 or later, or use the CPU";
  try {
    return Driver(*library);
  } catch (const Error& error) {
    return error.what();
  }
}

}  // namespace

Driver::Driver(const SharedLibrary& library) {
  // dlsym would find each function's oldest signature.
  GetProcAddress* get_address = nullptr;
  library.bind(get_address, "cuGetProcAddress_v2");
  const auto resolve = [&](const char* name) {
    void* address = nullptr;
    int status = 0;
    reject_stub(get_address(name, &address, api_version, 0, &status), library);
    if (address == nullptr)
      fail(Status::unavailable, "the NVIDIA driver {} has no function {}; install one for CUDA 12 or later",
           library.path(), name);
    return address;
  };
#define STILETTO_RESOLVE(name, ...) (name).unchecked = reinterpret_cast<decltype((name).unchecked)>(resolve(#name));
  STILETTO_DRIVER_ENTRY_POINTS(STILETTO_RESOLVE)
#undef STILETTO_RESOLVE

  int count = 0;
  Result result = cuInit.unchecked(0);
  if (result == Result::success) result = cuDriverGetVersion.unchecked(&version);
  if (result == Result::success) result = cuDeviceGetCount.unchecked(&count);
  reject_stub(result, library);
  if (result != Result::success && result != Result::no_device)
    fail(Status::unavailable, "the NVIDIA driver did not start: {}; check that nvidia-smi works", describe(result));
  if (count == 0) fail_without_device();
}

std::string Driver::describe(Result result) const {
  const char* name = nullptr;
  const char* meaning = nullptr;
  cuGetErrorName.unchecked(result, &name);
  cuGetErrorString.unchecked(result, &meaning);
  if (name == nullptr || meaning == nullptr) return fmt::format("error {}", static_cast<int>(result));
  return fmt::format("{} ({})", meaning, name);
}

const Driver& driver() {
  // Never destroyed: other static objects free their memory through it as the process ends.
  static const auto& loaded = *new auto(load());
  if (const auto* why_not = std::get_if<std::string>(&loaded)) throw Error(Status::unavailable, *why_not);
  return std::get<Driver>(loaded);
}

void check(Result result, const char* action) {
  if (result == Result::success) return;
  const char* remedy =
      result == Result::not_initialized ? "; CUDA does not survive a fork, so start this process afresh" : "";
  fail(result == Result::out_of_memory ? Status::out_of_memory : Status::device_failed, "{} failed: {}{}", action,
       driver().describe(result), remedy);
}

}  // namespace stiletto::cuda
