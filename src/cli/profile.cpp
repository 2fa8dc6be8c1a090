#include "profiler/profile.h"

#include "cli/commands.h"

namespace stiletto::cli {

ExitStatus profile(const Words& words) {
  switch (profiler::profile(words)) {
    case profiler::Outcome::success: return ExitStatus::success;
    case profiler::Outcome::failure: return ExitStatus::failure;
    case profiler::Outcome::nothing_ran: break;
  }
  return ExitStatus::nothing_ran;
}

}  // namespace stiletto::cli
