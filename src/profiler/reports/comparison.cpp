#include "profiler/reports/comparison.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "peers/peer.h"
#include "profiler/operations.h"
#include "profiler/reports/escaping.h"
#include "profiler/tile_arguments.h"

namespace stiletto::profiler {
namespace {

// They say how a kernel goes about a problem, which differs from run to run, or repeat what other columns say.
constexpr std::string_view arguments_of_the_kernel =
    "split_k_mode,split_k_slices,raster_order,swizzle_size,use_pdl,iterator_algorithm,eq_gemm_provider,E,"
    "enable_sm90_mixed_dtype_shuffle_test,problem-sizes-file";

bool is_of_a_peer(const FlatRow& row) { return std::ranges::count(peers::all, row.provider, &peers::Peer::name) > 0; }

bool describes_the_problem(const std::string& name, const std::string& value) {
  if (name.starts_with("scale_vec_size_") && value == "0") return false;  // cutlass_profiler's "any".
  if (name == "gemm_kind") return value.starts_with("planar");
  const Argument* argument = find_argument(name);
  return !is_listed(name, arguments_of_the_kernel) && value != "invalid" && !(argument && is_tile_argument(*argument));
}

Words columns_of_operation(std::string_view name) {
  const auto found = std::ranges::find(all_operations(), name, &OperationKind::name);
  return found == all_operations().end() ? Words() : split(found->columns, ',');
}

bool never_reads_c(const FlatRow& row) {
  return std::ranges::count(row.arguments, NamedTexts::value_type("beta", "0")) > 0;
}

}  // namespace

NamedTexts Change::named_arguments() const {
  NamedTexts named;
  for (const std::string_view line : split(arguments, '\n'))
    if (const std::size_t sign = line.find('='); sign != std::string_view::npos)
      named.emplace_back(line.substr(0, sign), line.substr(sign + 1));
  const Words columns = columns_of_operation(operation);
  std::ranges::stable_sort(named, {},
                           [&](const auto& each) { return std::ranges::find(columns, each.first) - columns.begin(); });
  return named;
}

std::string Differences::summary() const {
  std::string text =
      matched == 0 ? "No problem in common" : fmt::format("{} problem{} in common", matched, matched == 1 ? "" : "s");
  for (const Trend trend : {Trend::broken, Trend::slower, Trend::faster, Trend::mended})
    if (const auto count = std::ranges::count(changes, trend, &Change::trend); count > 0)
      text += fmt::format(", {} {}", count, trend_names[static_cast<int>(trend)]);
  if (matched > 0 && changes.empty()) text += ", none changed";
  if (mean_time_ratio) text += fmt::format("; time {:+.1f}% in the geometric mean", 100 * (*mean_time_ratio - 1));
  if (only_before > 0) text += fmt::format("; {} only before", only_before);
  if (only_after > 0) text += fmt::format("; {} only after", only_after);
  if (!nearest_miss.empty()) text += ". In the two most alike, " + nearest_miss;
  return text + '.';
}

void Comparison::Attempt::merge(const Attempt& other) {
  const bool is_faster = other.seconds && (!seconds || *other.seconds < *seconds);
  if (!any_wrong && (other.any_wrong || is_faster)) kernel = other.kernel;
  if (is_faster) seconds = other.seconds;
  any_ran |= other.any_ran;
  any_wrong |= other.any_wrong;
}

void Comparison::survey(int run, const FlatRow& row) {
  std::set<std::string>& names = arguments_[row.operation][run];
  for (const auto& [name, value] : row.arguments)
    if (!name.starts_with("scale_vec_size_") || value != "0") names.insert(name);
}

bool Comparison::all_runs_have(const std::string& operation, const std::string& argument) const {
  return std::ranges::all_of(arguments_.at(operation), [&](const auto& run) { return run.second.contains(argument); });
}

void Comparison::add(int run, const FlatRow& row) {
  if (is_of_a_peer(row)) return;
  // Files may have their columns in any order.
  NamedTexts arguments = row.arguments;
  std::ranges::sort(arguments);
  // Where there is no column D, C's says what is written.
  if (all_runs_have(row.operation, "D") && never_reads_c(row))
    std::erase_if(arguments, [](const auto& argument) { return argument.first == "C"; });
  std::string lines;
  for (const auto& [name, value] : arguments)
    if (describes_the_problem(name, value) && all_runs_have(row.operation, name))
      lines += fmt::format("{}={}\n", name, printable(value));

  const Attempt attempt{row.problem, row.kernel, row.seconds, row.ran_well(),
                        !row.ran_well() && row.disposition != "not_run" && row.disposition != "not_supported"};
  Attempts& attempts = attempts_[{row.operation, lines}][run];
  const auto same = std::ranges::find(attempts, row.problem, &Attempt::problem);
  if (same == attempts.end()) {
    attempts.push_back(attempt);
  } else {
    same->merge(attempt);
  }
}

Trend Comparison::trend_of(const Attempt& before, const Attempt& after, double threshold) {
  if (after.any_wrong && !before.any_wrong && before.any_ran) return Trend::broken;
  if (before.any_wrong && !after.any_wrong && after.any_ran && !before.seconds) return Trend::mended;
  if (!before.seconds || !after.seconds) return Trend::unchanged;
  const double growth = *after.seconds / *before.seconds - 1;
  return growth > threshold ? Trend::slower : growth < -threshold ? Trend::faster : Trend::unchanged;
}

Differences Comparison::differences(int run, double threshold) const {
  Differences found;
  double sum_of_logarithms = 0;
  std::int64_t timed = 0;
  for (const auto& [key, runs] : attempts_) {
    if (!runs.contains(0) || !runs.contains(run)) {
      if (runs.contains(0)) found.only_before += std::ssize(runs.at(0));
      if (runs.contains(run)) found.only_after += std::ssize(runs.at(run));
      continue;
    }
    for (const auto& [before, after] : pairs_of(runs.at(0), runs.at(run))) {
      ++found.matched;
      const Change change{
          trend_of(before, after, threshold), key.first, key.second, after.kernel, before.seconds, after.seconds};
      sum_of_logarithms += std::log(change.time_ratio());
      timed += change.before && change.after ? 1 : 0;
      if (change.trend != Trend::unchanged) found.changes.push_back(change);
    }
  }
  if (found.matched == 0) found.nearest_miss = nearest_miss(run);
  if (timed > 0) found.mean_time_ratio = std::exp(sum_of_logarithms / static_cast<double>(timed));
  std::ranges::stable_sort(found.changes, {},
                           [](const Change& each) { return std::pair(each.trend, -each.time_ratio()); });
  return found;
}

// Among the baseline's problems, for the later run's first.
std::string Comparison::nearest_miss(int run) const {
  const auto later = std::ranges::find_if(attempts_, [&](const auto& each) { return each.second.contains(run); });
  if (later == attempts_.end()) return "";
  const NamedTexts after = Change{.arguments = later->first.second}.named_arguments();
  std::vector<std::string> fewest;
  for (const auto& [key, runs] : attempts_) {
    if (!runs.contains(0) || key.first != later->first.first) continue;
    std::vector<std::string> phrases;
    for (const auto& [name, value] : Change{.arguments = key.second}.named_arguments())
      if (const auto same = std::ranges::find(after, name, &NamedTexts::value_type::first);
          same != after.end() && same->second != value)
        phrases.push_back(fmt::format("{} is {} before and {} after", name, value, same->second));
    if (fewest.empty() || (!phrases.empty() && phrases.size() < fewest.size())) fewest = std::move(phrases);
  }
  return join(Words(fewest.begin(), fewest.end()));
}

// Problems of one sweep can agree in every column, as under --math=standard,tf32. If both runs have as many of them,
// they pair off in the order of their numbers. Otherwise the best of each run meet.
std::vector<std::pair<Comparison::Attempt, Comparison::Attempt>> Comparison::pairs_of(Attempts before, Attempts after) {
  const bool pair_off = before.size() == after.size();
  for (Attempts* attempts : {&before, &after}) {
    std::ranges::sort(*attempts, {}, [](const Attempt& each) { return std::pair(each.problem.size(), each.problem); });
    for (; !pair_off && attempts->size() > 1; attempts->pop_back()) attempts->front().merge(attempts->back());
  }
  std::vector<std::pair<Attempt, Attempt>> pairs;
  for (std::size_t index = 0; index < before.size(); ++index) pairs.emplace_back(before[index], after[index]);
  return pairs;
}

}  // namespace stiletto::profiler
