// The table for people. Rows appear as they are measured, so widths are fixed ahead and the kernel's name comes last.

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>

#include "profiler/reports.h"
#include "runtime/device.h"

namespace stiletto::profiler {
namespace {

struct Cell {
  std::string_view title;
  std::string text;
  std::size_t width;
  bool is_number;
};

// Three significant digits at least, and no exponent.
std::string figure(double value) {
  return fmt::format("{:.{}f}", value, value >= 100 ? 1 : value >= 1 ? 2 : value >= 0.1 ? 3 : 4);
}

void add_arguments(const Settings& settings, std::vector<Cell>& cells) {
  using Kind = Argument::Kind;
  constexpr std::size_t shapes_width = 32;
  for (const auto& [argument, value, given] : settings.entries()) {
    const Kind kind = argument->kind;
    const bool is_always_shown =
        kind == Kind::size || is_spelled(argument->name(), "num_groups|conv_kind|A|B|D|Activation|Filter|Output");
    if ((!given && !is_always_shown) || std::holds_alternative<std::monostate>(value)) continue;
    std::string text = to_string(value);
    if (kind == Kind::shapes && text.size() > shapes_width) text.replace(shapes_width - 3, text.size(), "...");
    const bool is_number = kind == Kind::size || kind == Kind::count || kind == Kind::number || kind == Kind::boolean;
    cells.push_back({argument->name(), text, kind == Kind::shapes ? shapes_width : is_number ? 6 : 12, is_number});
  }
}

std::vector<Cell> cells_of(const ProblemResult& result, const Row& row, bool with_speedup) {
  const auto rate = [&](std::int64_t amount, double unit) {
    return row.timing ? figure(static_cast<double>(amount) / unit / row.timing->median) : "-";
  };
  std::vector<Cell> cells = {{"#", std::to_string(result.number), 4, true}};
  add_arguments(result.settings, cells);
  cells.push_back({"Result", std::string(names_of(row.disposition).name), 13, false});
  cells.push_back({"Time/us", row.timing ? figure(row.timing->median * 1e6) : "-", 10, true});
  cells.push_back({"TFLOP/s", rate(result.flops, 1e12), 7, true});
  cells.push_back({"GB/s", rate(result.bytes, 1e9), 7, true});
  const std::optional<double> share = result.share_of_limit(row);
  if (result.device == h100_properties().name)
    cells.push_back({"Of limit", share ? fmt::format("{:.1f}%", 100 * *share) : "-", 8, true});
  if (with_speedup) cells.push_back({"Speed-up", row.speedup ? fmt::format("{:.3f}x", *row.speedup) : "-", 8, true});
  cells.push_back({"Kernel", row.kernel, 0, false});
  return cells;
}

void print_line(const std::vector<Cell>& cells, bool titles) {
  std::string line;
  for (const Cell& cell : cells) {
    const std::string_view text = titles ? cell.title : cell.text;
    const std::size_t width = std::max(cell.width, cell.title.size());
    line += cell.is_number ? fmt::format("{:>{}}  ", text, width) : fmt::format("{:<{}}  ", text, width);
  }
  fmt::print("{}\n", line.substr(0, line.find_last_not_of(' ') + 1));
}

class TableReport : public Report {
 public:
  explicit TableReport(const Options& options) : options_(options) {}

  void add(const ProblemResult& result) override {
    for (const Row& row : result.rows) {
      const std::vector<Cell> cells = cells_of(result, row, !options_.peers.empty());
      if (result.operation != operation_) {
        print_heading(result);
        print_line(cells, /*titles=*/true);
      }
      print_line(cells, /*titles=*/false);
      // The faults of our own kernels go to stderr.
      if (!row.is_ours() && !row.note.empty()) fmt::print("      {}\n", row.note);
    }
    if (result.tuning) {
      last_tuning_ = result.tuning;
      const std::optional<double> gain = result.tuning->gain;
      fmt::print("      Stored {}{}\n", result.tuning->variant,
                 gain ? fmt::format(", {:.3f}x as fast as the planner's choice", *gain) : "");
    }
    static_cast<void>(std::fflush(stdout));
  }

  void finish() override {
    if (!last_tuning_) return;
    if (last_tuning_->mean_gain)
      fmt::print("Geometric mean over the planner's choices: {:.3f}x\n", *last_tuning_->mean_gain);
    fmt::print("Wrote the plans to '{}'\n", last_tuning_->record);
  }

 private:
  void print_heading(const ProblemResult& result) {
    const std::string& epilogue = options_.epilogue.text;
    fmt::print("{}{} on {}{}{}\n", operation_ == nullptr ? "" : "\n", result.operation->name(), result.device,
               epilogue.empty()                ? ""
               : result.operation->has_product ? ", then "
                                               : ": ",
               epilogue);
    operation_ = result.operation;
  }

  const Options& options_;
  const OperationKind* operation_ = nullptr;
  std::optional<TuningResult> last_tuning_;
};

}  // namespace

std::unique_ptr<Report> make_table_report(const Options& options) { return std::make_unique<TableReport>(options); }

}  // namespace stiletto::profiler
