// What a worker is doing, and for how long it may.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <string_view>

#include "profiler/options.h"
#include "profiler/results.h"

namespace stiletto::profiler {

// It lies in memory that a worker shares with its parent, so it costs a timed round nothing, and outlasts a crash.
struct Watch {
  std::atomic<std::uint64_t> steps = 0;
  std::atomic<double> seconds_allowed = 0;  // For the latest step.
  std::atomic<bool> compiles_ahead = false;
  std::array<char, 1024> contender = {};  // As a Casualty has it. The parent reads it when the worker has ended.

  void begin_step(std::string_view name, double seconds) {
    contender[name.copy(contender.data(), contender.size() - 1)] = '\0';
    seconds_allowed = seconds;
    ++steps;
  }
};

// For one contender's check, the planning of its timing, or one of its rounds: far more than any of them needs.
double seconds_for_a_step(const ProblemResult& problem, Device device, const Options& options);

double seconds_for_planning(const Options& options);

// Without its persistence daemon, the driver of a large machine takes a minute.
double seconds_for_starting(const Options& options);

}  // namespace stiletto::profiler
