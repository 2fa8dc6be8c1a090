#include "runtime/compiler.h"

#include <algorithm>
#include <atomic>
#include <charconv>
#include <memory>
#include <string_view>

#include "runtime/device_headers.h"
#include "runtime/fail.h"
#include "runtime/nvrtc.h"

namespace stiletto {
namespace {

std::atomic<std::int64_t> compilations = 0;

void check(nvrtc::Result result) {
  if (result != nvrtc::Result::success)
    fail(Status::compilation_failed, "NVRTC failed: {}", nvrtc::library()->nvrtcGetErrorString(result));
}

const nvrtc::Library& compiler_for(const KernelSource& source) {
  const nvrtc::Library* compiler = nvrtc::library();
  if (compiler == nullptr)
    fail(Status::unavailable,
         "compiling {} needs NVRTC, and neither libnvrtc.so.13 nor libnvrtc.so.12 was found; install the CUDA toolkit "
         "or the nvidia-cuda-nvrtc wheel, and name its folder in CUDA_HOME or LD_LIBRARY_PATH",
         source.name);
  int count = 0;
  check(compiler->nvrtcGetNumSupportedArchs(&count));
  std::vector<int> known(count);
  check(compiler->nvrtcGetSupportedArchs(known.data()));
  if (std::ranges::find(known, source.compute_capability) == known.end())
    fail(Status::unavailable,
         "NVRTC {}.{} cannot compile for sm_{}: the GPUs that it knows lie between sm_{} and sm_{}; install a version "
         "that knows this one",
         compiler->major, compiler->minor, source.compute_capability, known.front(), known.back());
  return *compiler;
}

struct ProgramDestroyer {
  void operator()(nvrtc::Program* program) const { nvrtc::library()->nvrtcDestroyProgram(&program); }
};
using Program = std::unique_ptr<nvrtc::Program, ProgramDestroyer>;

Program create_program(const nvrtc::Library& compiler, const KernelSource& source) {
  std::vector<const char*> paths;
  std::vector<const char*> texts;
  for (const DeviceHeader& header : device_headers()) {
    paths.push_back(header.path);
    texts.push_back(header.text);
  }
  nvrtc::Program* program = nullptr;
  check(compiler.nvrtcCreateProgram(&program, source.text.c_str(), "kernel.cu", static_cast<int>(paths.size()),
                                    texts.data(), paths.data()));
  return Program(program);
}

nvrtc::Result run_compiler(const nvrtc::Library& compiler, const Program& program, int compute_capability) {
  const std::vector<std::string> shaping = compiler_options(compute_capability);
  std::vector<const char*> options = {"--ptxas-options=-v"};
  for (const std::string& option : shaping) options.push_back(option.c_str());
  // Saves about 7 ms by not declaring textures and the device runtime.
  if (compiler.is_at_least(12, 4)) options.push_back("-minimal");
  // NVRTC's own cache would hide ptxas's report, and it starts the driver.
  if (compiler.is_at_least(12, 9)) options.push_back("--no-cache");
  ++compilations;
  return compiler.nvrtcCompileProgram(program.get(), static_cast<int>(options.size()), options.data());
}

template <class GetSize, class Get>
std::string output_of(const Program& program, GetSize get_size, Get get) {
  std::size_t size = 0;
  check(get_size(program.get(), &size));
  std::string output(size, '\0');
  check(get(program.get(), output.data()));
  return output;
}

// The largest N in the phrases "N unit" of a log. ptxas reports on each function that was not inlined.
int largest_count(std::string_view log, std::string_view unit) {
  int largest = 0;
  for (std::size_t end = log.find(unit, 1); end != std::string_view::npos; end = log.find(unit, end + 1)) {
    const std::size_t start = log.find_last_not_of("0123456789", end - 1) + 1;
    int count = 0;
    std::from_chars(&log[start], &log[end], count);
    largest = std::max(largest, count);
  }
  return largest;
}

}  // namespace

std::vector<std::string> compiler_options(int compute_capability) {
  // wgmma and setmaxnreg exist only in Hopper's own target.
  const char* suffix = compute_capability == 90 ? "a" : "";
  return {fmt::format("-arch=sm_{}{}", compute_capability, suffix), "-std=c++20", "-default-device"};
}

CompiledKernel compile(const KernelSource& source) {
  const nvrtc::Library& compiler = compiler_for(source);
  const Program program = create_program(compiler, source);
  const nvrtc::Result result = run_compiler(compiler, program, source.compute_capability);
  std::string log = output_of(program, compiler.nvrtcGetProgramLogSize, compiler.nvrtcGetProgramLog);
  std::erase(log, '\0');
  if (result != nvrtc::Result::success)
    fail(Status::compilation_failed, "NVRTC {}.{} could not compile {} ({}):\n{}", compiler.major, compiler.minor,
         source.name, compiler.nvrtcGetErrorString(result), log);
  std::string ptx = output_of(program, compiler.nvrtcGetPTXSize, compiler.nvrtcGetPTX);
  std::erase(ptx, '\0');
  return {.cubin = output_of(program, compiler.nvrtcGetCUBINSize, compiler.nvrtcGetCUBIN),
          .ptx = ptx,
          .log = log,
          .registers = largest_count(log, " registers"),
          .local_bytes = std::max(largest_count(log, " bytes stack frame"), largest_count(log, " bytes spill stores")),
          .serialises_wgmma = log.find("(C75") != std::string::npos};
}

std::int64_t compilation_count() { return compilations; }

std::optional<std::string> nvrtc_version() {
  const nvrtc::Library* compiler = nvrtc::library();
  if (compiler == nullptr) return std::nullopt;
  return fmt::format("{}.{}", compiler->major, compiler->minor);
}

}  // namespace stiletto
