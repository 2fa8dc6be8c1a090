#include "profiler/reports/progress_bar.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <string>

#include "profiler/reports/terminal.h"

namespace stiletto::profiler {
namespace {

std::string duration_text(std::int64_t seconds) {
  if (seconds < 60) return fmt::format("{} s", seconds);
  if (seconds < 3600) return fmt::format("{} min {:02} s", seconds / 60, seconds % 60);
  return fmt::format("{} h {:02} min", seconds / 3600, seconds / 60 % 60);
}

}  // namespace

ProgressBar::~ProgressBar() {
  if (start_) draw_status("");
}

void ProgressBar::update(std::int64_t done, std::int64_t total) {
  if (!can_draw_status() || total < 2) return;
  if (!start_) {
    start_ = Clock::now();
    done_at_start_ = done;
  }
  constexpr std::int64_t width = 24;
  done = std::min(done, total);
  std::string line =
      fmt::format("[{:<{}}] {} of {} {}", std::string(width * done / total, '#'), width, done, total, unit_);
  if (done > done_at_start_) {
    const double pace = std::chrono::duration<double>(Clock::now() - *start_).count() / (done - done_at_start_);
    line += fmt::format(", {} left", duration_text(std::llround(std::ceil(pace * (total - done)))));
  }
  draw_status(line);
}

}  // namespace stiletto::profiler
