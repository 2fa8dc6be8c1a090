// Finds the same problems in several runs, and says how the later runs differ from the first.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "profiler/reports/flat_row.h"

namespace stiletto::profiler {

// From the worst to the best.
enum class Trend { broken, slower, unchanged, faster, mended };
inline constexpr std::string_view trend_names[] = {"broken", "slower", "unchanged", "faster", "mended"};

struct Change {
  Trend trend;
  std::string_view operation, arguments;  // They point into the Comparison.
  std::string kernel;                     // The later run's.
  std::optional<double> before, after;    // Seconds.

  bool is_regression() const { return trend < Trend::unchanged; }
  double time_ratio() const { return before && after ? *after / *before : 1; }
  NamedTexts named_arguments() const;
};

struct Differences {
  std::vector<Change> changes;  // The worst first; without the unchanged.
  std::int64_t matched = 0, only_before = 0, only_after = 0;
  std::optional<double> mean_time_ratio;  // Geometric.
  std::string nearest_miss;               // If nothing matched, how the two most alike problems differ.

  std::string summary() const;
};

// Every row is given twice: first all of them to `survey`, then to `add`. Peers' rows do not count.
class Comparison {
 public:
  // Run 0 is the baseline.
  void survey(int run, const FlatRow& row);
  void add(int run, const FlatRow& row);

  // A time that grows or shrinks by more than the fraction `threshold` has changed.
  Differences differences(int run, double threshold) const;

 private:
  // What the kernels of one problem achieved together.
  struct Attempt {
    std::string problem, kernel;
    std::optional<double> seconds = {};
    bool any_ran = false, any_wrong = false;

    void merge(const Attempt& other);
  };
  using Attempts = std::vector<Attempt>;
  using Key = std::pair<std::string, std::string>;  // The operation, and "name=value" lines.

  std::string nearest_miss(int run) const;
  bool all_runs_have(const std::string& operation, const std::string& argument) const;
  static std::vector<std::pair<Attempt, Attempt>> pairs_of(Attempts before, Attempts after);
  static Trend trend_of(const Attempt& before, const Attempt& after, double threshold);

  std::map<std::string, std::map<int, std::set<std::string>>> arguments_;  // By operation and run.
  std::map<Key, std::map<int, Attempts>> attempts_;                        // By problem and run.
};

}  // namespace stiletto::profiler
