#include "profiler/sweeps/job.h"

#include <fmt/core.h>

#include <filesystem>
#include <system_error>

#include "runtime/digest.h"
#include "runtime/files.h"

namespace stiletto::profiler {

std::int64_t Job::size() const {
  std::int64_t total = 0;
  for (const Sweep& sweep : sweeps) total += sweep.size();
  return total;
}

std::pair<const Sweep&, std::int64_t> Job::locate(std::int64_t position) const {
  std::size_t index = 0;
  while (position >= sweeps.at(index).size()) position -= sweeps[index++].size();
  return {sweeps[index], position};
}

bool Job::ends_problem(std::int64_t position) const {
  const auto [sweep, index] = locate(position);
  return index + 1 == sweep.size() || sweep.number(index + 1) != sweep.number(index);
}

std::string Job::name_of_problem(std::int64_t position) const {
  const auto [sweep, index] = locate(position);
  return fmt::format("{} problem {}", sweep.operation().name(), sweep.number(index));
}

std::vector<std::string> Job::identity() const {
  std::vector<std::string> words = {tunes ? "tune" : "profile"};
  for (const std::string_view text : options.words) {
    const FlagWord word(text);
    if (is_spelled(word.name, "resume|devices|device|time-limit|in-process")) continue;
    words.emplace_back(text);
    std::error_code ignored;
    if (word.name.ends_with("-file") && std::filesystem::is_regular_file(word.value(false), ignored))
      words.back() += fmt::format(" (contents {:.8})", digest(read_file(word.value(false))));
  }
  return words;
}

}  // namespace stiletto::profiler
