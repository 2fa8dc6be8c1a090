// The subcommands, one file each. A command gets the words after its name, and main reports what it throws.
#pragma once

#include <string_view>
#include <vector>

#include "profiler/outcome.h"

namespace stiletto::cli {

using Words = std::vector<std::string_view>;

enum class ExitStatus {
  success = 0,
  failure = 1,      // A wrong result or a failed run.
  nothing_ran = 2,  // Bad usage, or nothing could run.
};

ExitStatus exit_status_of(profiler::Outcome outcome);

ExitStatus profile(const Words& words);
ExitStatus report(const Words& words);
ExitStatus tune(const Words& words);
ExitStatus compile(const Words& words);
ExitStatus run(const Words& words);
ExitStatus convert(const Words& words);
ExitStatus quantize(const Words& words);
ExitStatus info(const Words& words);

}  // namespace stiletto::cli
