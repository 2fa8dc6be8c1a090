#include "profiler/profile.h"

#include <fmt/core.h>

#include "profiler/device_info.h"
#include "profiler/explain.h"
#include "profiler/help.h"
#include "profiler/options.h"
#include "profiler/reports/terminal.h"
#include "profiler/sweeps/coordinator.h"
#include "runtime/fail.h"

namespace stiletto::profiler {

Outcome profile(const Words& words) {
  const Options options = parse_command_line(words, OmittedTypes::common);
  if (options.help) {
    fmt::print("{}", help_text(options.operation));
  } else if (options.version) {
    fmt::print("{}\n", version_text());
  } else if (options.device_info) {
    print_device_info();
  } else if (options.candidate_count && !options.races_plans()) {
    fail(Status::invalid_argument, "--candidates is a flag of 'stiletto tune'; --kernels chooses what is profiled");
  } else if (options.explain != Explain::no) {
    for (const std::string& warning : options.warnings) tell(warning);
    explain(options);
  } else {
    return run_job({options});
  }
  return Outcome::success;
}

Outcome tune(const Words& words) {
  const Options options = parse_command_line(words);
  if (options.help) {
    fmt::print("{}", tuning_help_text());
  } else if (options.version) {
    fmt::print("{}\n", version_text());
  } else {
    return run_job({.options = options, .tunes = true});
  }
  return Outcome::success;
}

}  // namespace stiletto::profiler
