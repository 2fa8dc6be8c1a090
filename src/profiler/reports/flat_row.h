// A row as the page and the comparison see it, whether it comes from a run or from a file.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace stiletto::profiler {

using NamedTexts = std::vector<std::pair<std::string, std::string>>;

struct FlatRow {
  std::string operation, problem, provider, kernel, disposition;
  std::string device = {}, note = {};
  NamedTexts tags = {}, arguments = {};  // No argument is empty, or describes the kernel's tile.
  double bytes = 0, flops = 0;
  std::optional<double> seconds = {}, share_of_limit = {}, speedup = {};
  std::optional<double> peak_flops_per_second = {}, peak_bytes_per_second = {};

  bool ran_well() const { return disposition == "passed" || disposition == "not_verified"; }
};

using RowTaker = std::function<void(const FlatRow& row)>;

}  // namespace stiletto::profiler
