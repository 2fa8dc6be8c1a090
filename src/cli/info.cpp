#include "cli/commands.h"
#include "files/location.h"
#include "library/tuning_record.h"
#include "numeric/types.h"
#include "profiler/help.h"
#include "profiler/text.h"
#include "runtime/cache.h"
#include "runtime/compiler.h"
#include "runtime/device.h"
#include "runtime/fail.h"
#include "runtime/host.h"
#include "runtime/threads.h"

namespace stiletto::cli {

ExitStatus info(const Words& words) {
  if (words == Words{"--help"}) {
    fmt::print("Usage: stiletto info\n\nLists the devices, back ends, types and kernel cache of this machine.\n");
    return ExitStatus::success;
  }
  if (!words.empty()) fail(Status::invalid_argument, "{}: info takes no arguments", words.front());

  fmt::print("{}\n", profiler::version_text());
  fmt::print("CPU: {} threads, {:.1f} GiB\n", thread_count(), static_cast<double>(host_memory_bytes()) / 0x1p30);
  for (int gpu = 0; gpu < gpu_count(); ++gpu) {
    const GpuProperties& card = gpu_properties(gpu);
    fmt::print("GPU {}: {}, sm_{}, {} SMs, {:.0f} MiB of L2, {:.1f} GiB\n", gpu, card.name, card.compute_capability,
               card.sm_count, static_cast<double>(card.l2_bytes) / 0x1p20,
               static_cast<double>(card.memory_bytes) / 0x1p30);
  }
  if (gpu_count() == 0) fmt::print("No GPU: {}\n", why_no_gpu());
  fmt::print("Back ends: {}cpu, reference\n", gpu_count() > 0 ? "cuda, " : "");

  Words types;
  for (const TypeRow& row : type_rows) types.push_back(row.name);
  fmt::print("Types: {}\n", profiler::join(types));
  fmt::print("Files: {}\n", files::known_extensions);
  fmt::print("NVRTC: {}\n", nvrtc_version().value_or("not installed"));
  const std::string cache = cache_folder().string();
  fmt::print("Kernel cache: {}\n", cache.empty() ? "none; set STILETTO_CACHE" : cache);
  const std::string tuning = tuning_folder().string();
  fmt::print("Tuning records: {}\n", tuning.empty() ? "off" : tuning);
  return ExitStatus::success;
}

}  // namespace stiletto::cli
