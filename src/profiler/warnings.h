#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <utility>
#include <vector>

namespace stiletto::profiler {

// Lines for stderr. Each is kept once, and a long list of kernels does not get thousands.
class Warnings {
 public:
  void add(std::string line) {
    if (lines_.size() > max_lines || std::ranges::find(lines_, line) != lines_.end()) return;
    lines_.push_back(lines_.size() < max_lines ? std::move(line) : "further warnings of this kind are left out");
  }

  const std::vector<std::string>& lines() const { return lines_; }

 private:
  static constexpr std::size_t max_lines = 30;

  std::vector<std::string> lines_;
};

}  // namespace stiletto::profiler
