// The part of a run that owns a device: it plans, checks and times one problem after another.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "profiler/sweeps/compile_ahead.h"
#include "profiler/sweeps/job.h"
#include "profiler/sweeps/messages.h"
#include "profiler/sweeps/watch.h"

namespace stiletto::profiler {

class Worker {
 public:
  Worker(const Job& job, Watch& watch) : job_(job), watch_(watch), options_(job.options) {}

  // The first request is a Seat, and the others are Tickets.
  Reply answer(const Request& request);

 private:
  Ready take(const Seat& seat);
  Finding take(const Ticket& ticket);

  PlannedProblem plan(std::int64_t position);
  void compile(const Ticket& ticket, const PlannedProblem& planned);
  void run(const Ticket& ticket, PlannedProblem& planned, std::vector<std::string>& warnings);
  void race_kernels(const Ticket& ticket, PlannedProblem& planned);
  void begin_step(std::string_view contender, double seconds);

  const Job& job_;
  Watch& watch_;
  Options options_;  // The job's, with this worker's GPU.
  Seat seat_;
  Device device_;
  std::optional<Tuner> tuner_;
  std::optional<CompileAhead> compiler_;
};

}  // namespace stiletto::profiler
