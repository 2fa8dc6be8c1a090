#include "profiler/run_flags.h"

#include <algorithm>
#include <limits>

#include "profiler/flags.h"
#include "runtime/fail.h"

namespace stiletto::profiler {
namespace {

void read_devices(std::string_view text, Options& options) {
  for (const std::string_view id : split(text, ',')) {
    const int gpu = read_count(id, 1023);
    if (std::ranges::count(options.devices, gpu) > 0)
      fail(Status::invalid_argument, "GPU {} is named twice; name each once", gpu);
    options.devices.push_back(gpu);
  }
  options.planning.gpu = options.devices.front();
}

void read_time_limit(std::string_view text, Options& options) {
  const double seconds = read_number(text);
  if (seconds < 0) fail(Status::invalid_argument, "{} is negative; give a number of seconds, or 0 for no limit", text);
  options.time_limit = seconds == 0 ? std::numeric_limits<double>::infinity() : seconds;
}

constexpr Flag flags_of_a_run[] = {
    {"devices", "ID,...", "Share the problems among these GPUs; 0 by default", read_devices},
    {"resume", "", "Go on where the same command was stopped", read_switch<&Options::resumes>},
    {"time-limit", "SECONDS", "For one kernel's check or timed round; by default it grows with the problem; 0 is none",
     read_time_limit},
    {"in-process", "", "Start no worker process, for debuggers; a fault then ends the run",
     read_switch<&Options::in_process>},
    {"error-on-no-match", "", "Exit with 1 if a problem has no kernel", read_switch<&Options::demands_match>},
};

}  // namespace

std::span<const Flag> run_flags() { return flags_of_a_run; }

void check_run_flags(const Options& options) {
  if (!options.devices.empty() && options.planning.backend == Backend::cpu)
    fail(Status::invalid_argument, "--devices names GPUs, which --backend=cpu does not use; leave one out");
  if (options.devices.size() > 1 && options.planning.backend == Backend::reference)
    fail(Status::invalid_argument, "--backend=reference cannot share its work among GPUs; leave out --devices");
  if (options.in_process && options.devices.size() > 1)
    fail(Status::invalid_argument, "--in-process runs on one GPU; name only one in --devices");
  if (options.in_process && options.time_limit)
    fail(Status::invalid_argument, "--time-limit ends a worker process, and --in-process has none; leave one out");
  if (options.resumes && options.explain != Explain::no)
    fail(Status::invalid_argument, "--explain runs nothing; leave out --resume");
}

}  // namespace stiletto::profiler
