// What the processes of a run tell each other. The coordinator asks, and each request gets one reply.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "profiler/results.h"
#include "stiletto/error.h"

namespace stiletto::profiler {

// A worker's place on its machine, which it is told first.
struct Seat {
  int index = 0, count = 1;  // Among that machine's workers.
  int sharers = 1;           // Those that may run on its cores, itself included.
};

struct Ready {
  std::string device;    // Its name.
  std::string gpu_uuid;  // Empty on the CPU.
};

// Who was running when a worker was lost, and what happened.
struct Casualty {
  std::string contender;  // A kernel's name, a peer's, or empty for work that all of them share.
  std::string note;
  Disposition disposition = Disposition::failed;
};

// One try at a problem.
struct Ticket {
  std::int64_t position = 0;
  std::vector<Casualty> casualties = {};  // Of earlier tries. They get their rows without running.
  // Both hide whose fault something was.
  bool compiles_ahead = true, races = true;
};

struct Finding {
  enum class Obstacle { none, no_kernel, invalid_problem, fault };

  std::optional<ProblemResult> result = {};
  Obstacle obstacle = Obstacle::none;  // Why there is no result,
  std::string reason = {};             // and the same in words.
  std::vector<std::string> warnings = {};
};

// A fault that is not one problem's, such as a missing driver.
struct Fatal {
  Status status = Status::device_failed;
  std::string message;
};

using Request = std::variant<Seat, Ticket>;
// A worker that replies with a casualty is of no further use.
using Reply = std::variant<Ready, Finding, Casualty, Fatal>;

// What each MPI rank first tells rank 0.
struct Hello {
  std::string host;
  std::vector<int> cores;  // That it may run on.
  std::string program;
  std::vector<std::string> identity;
};

}  // namespace stiletto::profiler
