#include <algorithm>
#include <filesystem>

#include "cli/command_line.h"
#include "profiler/arguments.h"
#include "profiler/reports/comparison.h"
#include "profiler/reports/escaping.h"
#include "profiler/reports/page_file.h"
#include "profiler/reports/saved_results.h"
#include "profiler/reports/table.h"
#include "runtime/fail.h"

namespace stiletto::cli {
namespace {

using profiler::Change;
using profiler::Differences;
using profiler::FlatRow;
using profiler::PageFile;

constexpr std::string_view report_introduction = R"(Usage: stiletto report FILE... [--name=value...]

Makes one page of saved results, and holds each later run against the first. A FILE is a CSV file or the stdout of
'stiletto profile' or of cutlass_profiler, or a file of --json. NAME.gemm.csv, NAME.conv2d.csv and so on are one run.
)";

constexpr std::string_view report_closing =
    "Exit status: 0 if all went well, 1 if the writing failed or --fail-on-regression finds one, 2 for bad usage or "
    "input.\n";

constexpr std::size_t most_changes_shown = 30;

struct ReportRequest {
  std::string page = "report.html";
  double threshold = 0.05;
  bool fails_on_regression = false;
};

class SavedRuns {
 public:
  SavedRuns(const Words& paths, const std::string& page) {
    if (paths.empty()) fail(Status::invalid_argument, "there are no results; write 'stiletto report FILE...'");
    for (const std::string_view path : paths) {
      std::error_code ignored;
      if (std::filesystem::equivalent(path, page, ignored))
        fail(Status::invalid_argument, "the page would replace '{}'; name another file in --html", path);
      if (std::ranges::count(paths, path) > 1)
        fail(Status::invalid_argument, "'{}' is given twice; leave one out", path);
      const std::string run = files_.emplace_back(std::string(path)).run();
      if (std::ranges::count(names, run) == 0) names.push_back(run);
    }
  }

  template <class Take>
  void read(const Take& take) const {
    for (const profiler::SavedResults& file : files_) {
      const auto run = static_cast<int>(std::ranges::find(names, file.run()) - names.begin());
      file.read([&](const FlatRow& row) { take(run, row); });
    }
  }

  std::vector<std::string> names;

 private:
  std::vector<profiler::SavedResults> files_;
};

std::string trend_text(const Change& change) {
  return std::string(profiler::trend_names[static_cast<int>(change.trend)]);
}

void add_to_page(PageFile& page, const std::string& baseline, const std::string& run, const Differences& differences) {
  PageFile::Record whole;
  profiler::set_text(whole, "baseline", baseline);
  profiler::set_text(whole, "source", run);
  profiler::set_text(whole, "summary", differences.summary());
  profiler::set_number(whole, "matched", differences.matched);
  page.add("comparison", whole);
  for (const Change& change : differences.changes) {
    PageFile::Record record;
    profiler::set_text(record, "source", run);
    profiler::set_text(record, "verdict", trend_text(change));
    profiler::set_text(record, "operation", change.operation);
    profiler::set_text(record, "kernel", change.kernel);
    profiler::set_arguments(record, change.named_arguments());
    profiler::set_number(record, "before", change.before);
    profiler::set_number(record, "after", change.after);
    page.add("change", record);
  }
}

std::vector<profiler::TableCell> cells_of(const Change& change) {
  const auto microseconds = [](std::optional<double> time) { return time ? profiler::figure(*time * 1e6) : "-"; };
  std::string problem(change.operation);
  for (const auto& [name, value] : change.named_arguments()) {
    const profiler::Argument* argument = profiler::find_argument(name);
    const bool is_usual = argument == nullptr
                              ? value == "none"
                              : argument->kind != profiler::Argument::Kind::size && argument->default_text == value;
    if (!is_usual) problem += fmt::format(" {}={}", name, value);
  }
  return {
      {"Verdict", trend_text(change), 0, false, profiler::Style::bad},
      {"Time", change.before && change.after ? fmt::format("{:+.1f}%", 100 * (change.time_ratio() - 1)) : "-", 0, true},
      {"Before/us", microseconds(change.before), 0, true},
      {"After/us", microseconds(change.after), 0, true},
      {"Problem", problem}};
}

// Gives their number.
std::size_t print_regressions(const Differences& differences) {
  const std::size_t count = std::ranges::count_if(differences.changes, &Change::is_regression);
  const auto shown = std::span(differences.changes).first(std::min(count, most_changes_shown));
  profiler::TableLayout layout;
  for (const Change& change : shown) layout.fit(cells_of(change));
  if (count > 0) profiler::show(layout.titles(cells_of(shown.front())));
  for (const Change& change : shown) profiler::show(layout.line(cells_of(change)));
  if (count > shown.size()) profiler::show(fmt::format("The page has {} more regressions.\n", count - shown.size()));
  return count;
}

}  // namespace

ExitStatus report(const Words& words) {
  ReportRequest request;
  CommandLine line(report_introduction, report_closing);
  line.add_text("html", "FILE", "The page; report.html by default", request.page);
  line.add(
      "threshold", "PERCENT", "A time that differs by no more is unchanged; 5 by default", [&](std::string_view text) {
        request.threshold = profiler::read_number(text.ends_with('%') ? text.substr(0, text.size() - 1) : text) / 100;
        if (request.threshold < 0) fail(Status::invalid_argument, "it is negative; use 0 or more");
      });
  line.add_switch("fail-on-regression", "Exit with 1 if a problem became slower or wrong", request.fails_on_regression);
  const std::optional<Words> paths = line.parse(words);
  if (!paths) return ExitStatus::success;

  // Every file is read whole before the page is touched.
  const SavedRuns runs(*paths, request.page);
  profiler::Comparison comparison;
  std::vector<std::int64_t> row_counts(runs.names.size());
  runs.read([&](int run, const FlatRow& row) {
    comparison.survey(run, row);
    ++row_counts[run];
  });
  if (const auto empty = std::ranges::find(row_counts, 0); empty != row_counts.end())
    fail(Status::invalid_argument, "the run '{}' has no rows; name the file of an operation that ran",
         runs.names[empty - row_counts.begin()]);
  if (request.fails_on_regression && runs.names.size() < 2)
    fail(Status::invalid_argument, "--fail-on-regression has only the run '{}'; add a later one", runs.names.front());

  PageFile page(request.page, "report " + profiler::join(words, " "));
  runs.read([&](int run, const FlatRow& row) {
    page.add_row(row, runs.names[run]);
    if (runs.names.size() > 1) comparison.add(run, row);
  });
  for (std::size_t run = 0; run < runs.names.size(); ++run)
    profiler::show(fmt::format("{}: {} row{}\n", profiler::printable(runs.names[run]), row_counts[run],
                               row_counts[run] == 1 ? "" : "s"));

  std::size_t regressions = 0;
  bool all_matched_some = true;
  for (int run = 1; run < std::ssize(runs.names); ++run) {
    const Differences differences = comparison.differences(run, request.threshold);
    add_to_page(page, runs.names.front(), runs.names[run], differences);
    const std::string heading = profiler::printable(runs.names[run] + " against " + runs.names.front());
    profiler::show(fmt::format("\n{}\n{}\n", profiler::styled(profiler::Style::bold, heading), differences.summary()));
    regressions += print_regressions(differences);
    all_matched_some &= differences.mean_time_ratio.has_value() || !differences.changes.empty();
  }
  page.finish();
  profiler::show(fmt::format("\nWrote the page to '{}'\n", profiler::printable(request.page)));
  if (!request.fails_on_regression) return ExitStatus::success;
  if (regressions > 0) return ExitStatus::failure;
  if (!all_matched_some)
    fail(Status::invalid_argument,
         "--fail-on-regression had no times to compare; profile the same problems in each run");
  return ExitStatus::success;
}

}  // namespace stiletto::cli
