#include "profiler/profile.h"

#include "cli/commands.h"

namespace stiletto::cli {

ExitStatus exit_status_of(profiler::Outcome outcome) {
  switch (outcome) {
    case profiler::Outcome::success: return ExitStatus::success;
    case profiler::Outcome::failure: return ExitStatus::failure;
    case profiler::Outcome::nothing_ran: break;
  }
  return ExitStatus::nothing_ran;
}

ExitStatus profile(const Words& words) { return exit_status_of(profiler::profile(words)); }

}  // namespace stiletto::cli
