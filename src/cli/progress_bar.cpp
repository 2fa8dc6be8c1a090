#include "cli/progress_bar.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <string>
#include <utility>

namespace stiletto::cli {
namespace {

constexpr int bar_width = 40, line_width = 70;

void draw(const std::string& line) {
  static_cast<void>(std::fputs(fmt::format("\r{:<{}}\r", line, line_width).c_str(), stderr));
}

}  // namespace

ProgressBar::ProgressBar(std::size_t total_bytes)
    : is_shown_(isatty(STDERR_FILENO) != 0), total_(std::max<std::size_t>(total_bytes, 1)) {}

ProgressBar::~ProgressBar() {
  if (is_shown_) draw("");
}

void ProgressBar::advance(std::size_t bytes) {
  const std::scoped_lock lock(mutex_);
  done_ += bytes;
  const auto thousandths = static_cast<int>(1000 * done_ / total_);
  if (!is_shown_ || std::exchange(drawn_thousandths_, thousandths) == thousandths) return;
  draw(fmt::format("[{:<{}}] {:5.1f} % of {:.2f} GB", std::string(bar_width * thousandths / 1000, '#'), bar_width,
                   thousandths / 10.0, static_cast<double>(total_) / 1e9));
}

}  // namespace stiletto::cli
