#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string_view>

namespace stiletto::profiler {

// Drawn on stderr if that is a terminal, and wiped at the end.
class ProgressBar {
 public:
  // `unit` names what is counted: "problems".
  explicit ProgressBar(std::string_view unit) : unit_(unit) {}
  ~ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  // The time left follows from the pace since the first call.
  void update(std::int64_t done, std::int64_t total);

 private:
  using Clock = std::chrono::steady_clock;

  std::string_view unit_;
  std::optional<Clock::time_point> start_;
  std::int64_t done_at_start_ = 0;
};

}  // namespace stiletto::profiler
