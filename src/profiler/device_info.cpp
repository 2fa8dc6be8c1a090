#include "profiler/device_info.h"

#include <fmt/core.h>

#include <string>

#include "profiler/reports/escaping.h"
#include "profiler/reports/terminal.h"
#include "profiler/text.h"
#include "runtime/device.h"
#include "runtime/host.h"

namespace stiletto::profiler {

void print_device_info() {
  show("Device Name,SM,CUDA Device ID,Phy Device ID\n");
  // The driver numbers the visible cards from 0. Where they were picked by number, those are the machine's own.
  const auto visible = environment_variable("CUDA_VISIBLE_DEVICES");
  const Words picked = visible ? split(*visible, ',') : Words();
  for (int gpu = 0; gpu < gpu_count(); ++gpu) {
    const bool is_picked = gpu < std::ssize(picked) && picked[gpu].find_first_not_of("0123456789") == std::string::npos;
    const GpuProperties& card = gpu_properties(gpu);
    show(fmt::format("{},{},{},{}\n", csv_cell(card.name), card.compute_capability, gpu,
                     is_picked ? std::string(picked[gpu]) : std::to_string(gpu)));
  }
  if (gpu_count() == 0) tell("no GPU: " + why_no_gpu());
}

}  // namespace stiletto::profiler
