#pragma once

#include <cstddef>
#include <mutex>

namespace stiletto::cli {

// Drawn on stderr if that is a terminal, and wiped at the end. Any thread may advance it.
class ProgressBar {
 public:
  explicit ProgressBar(std::size_t total_bytes);
  ~ProgressBar();
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  void advance(std::size_t bytes);

 private:
  std::mutex mutex_;
  const bool is_shown_;
  const std::size_t total_;
  std::size_t done_ = 0;
  int drawn_thousandths_ = -1;
};

}  // namespace stiletto::cli
