// The table for people. Rows appear as they are measured, so the kernel's name, whose length varies most, comes last.

#include <fmt/core.h>
#include <unistd.h>

#include <map>
#include <set>
#include <utility>

#include "profiler/reports/escaping.h"
#include "profiler/reports/formats.h"
#include "profiler/reports/row_spool.h"
#include "profiler/reports/row_text.h"
#include "profiler/reports/table.h"

namespace stiletto::profiler {
namespace {

// What a narrow window does without, in that order. The kernel's name, on a line of its own, still has the types.
enum class Omitted { nothing, kernel, tensors, bytes_per_second };

void add_arguments(const Settings& settings, Omitted omitted, std::vector<TableCell>& cells) {
  using Kind = Argument::Kind;
  constexpr std::size_t shapes_width = 32;
  for (const Settings::Entry& entry : settings.entries()) {
    const Kind kind = entry.argument->kind;
    const std::string_view name = entry.argument->name();
    const bool is_always_shown =
        kind == Kind::size || is_spelled(name, "num_groups|conv_kind|A|B|D|Activation|Filter|Output");
    if ((!entry.given && !is_always_shown) || std::holds_alternative<std::monostate>(entry.value)) continue;
    if (kind == Kind::tensor && omitted >= Omitted::tensors) continue;
    std::string text = to_string(entry.value);
    if (kind == Kind::shapes && text.size() > shapes_width) text.replace(shapes_width - 3, text.size(), "...");
    const bool is_number = kind == Kind::size || kind == Kind::count || kind == Kind::number || kind == Kind::boolean;
    // Leaves room for larger sizes, and for a type of five letters.
    const std::size_t width = kind == Kind::tensor ? text.size() - text.find(':') + 5
                              : kind == Kind::size ? (settings.has("conv_kind") ? 3 : 5)
                                                   : 0;
    cells.push_back({name, text, width, is_number});
  }
}

Style style_of(const Row& row) {
  if (row.disposition == Disposition::passed) return Style::good;
  if (row.disposition == Disposition::not_verified || row.disposition == Disposition::not_run) return Style::plain;
  return row.disposition == Disposition::not_supported || !row.is_ours() ? Style::doubtful : Style::bad;
}

TableCell speedup_cell(const Row& row) {
  if (!row.speedup) return {"Speed-up", "-", 0, true};
  return {"Speed-up", fmt::format("{:.3f}x", *row.speedup), 0, true, *row.speedup >= 1 ? Style::good : Style::doubtful};
}

class TableReport : public Report {
 public:
  explicit TableReport(const Options& options) : options_(options) {}

  void add(const ProblemResult& result) override {
    for (const Row& row : result.rows) {
      if (result.operation != operation_) begin_operation(result);
      add_row(result, row);
    }
    if (result.tuning) {
      last_tuning_ = result.tuning;
      const std::optional<double> gain = result.tuning->gain;
      show(remark(fmt::format("Stored {}{}", result.tuning->variant,
                              gain ? fmt::format(", {:.3f}x as fast as the planner's choice", *gain) : "")));
    }
  }

  void finish() override {
    end_operation();
    if (last_tuning_ && last_tuning_->mean_gain)
      show(fmt::format("Geometric mean over the planner's choices: {:.3f}x\n", *last_tuning_->mean_gain));
    if (last_tuning_) show(fmt::format("Wrote the plans to '{}'\n", printable(last_tuning_->record)));
    for (const std::string_view path : {options_.json_path, options_.html_path})
      if (!path.empty()) written_.emplace(path);
    for (const std::string& path : written_) show(fmt::format("Wrote results to '{}'\n", printable(path)));
  }

 private:
  static std::string remark(std::string_view text) { return "     " + styled(Style::faint, printable(text)) + '\n'; }

  void begin_operation(const ProblemResult& result) {
    end_operation();
    if (operation_ != nullptr) show("\n");
    operation_ = result.operation;
    const std::string& epilogue = options_.epilogue.text;
    const std::string_view link = epilogue.empty() ? "" : operation_->has_product ? ", then " : ": ";
    const std::string place = result.device.empty() ? "" : " on " + result.device;
    show(fmt::format("{}{}{}{}\n", styled(Style::bold, operation_->name()), place, link, printable(epilogue)));

    layout_ = {};
    last_names_.clear();
    shows_limit_ = false;
    omitted_ = Omitted::nothing;
    if (options_.sorts()) sorted_.emplace();
    if (!options_.csv_path.empty()) written_.insert(csv_path_for(options_.csv_path, *operation_));
    if (!options_.junit_path.empty()) written_.insert(junit_path_for(options_.junit_path, *operation_));
  }

  void end_operation() {
    if (!sorted_) return;
    show(fmt::format("\nBy {}\n{}", options_.sorts_by_speed ? "falling speed" : "rising flops per byte", titles_));
    sorted_->drain(show);
    sorted_.reset();
  }

  std::vector<TableCell> cells_of(const ProblemResult& result, const Row& row) const {
    const auto rate = [&](std::int64_t amount, double unit) {
      return row.timing ? figure(static_cast<double>(amount) / unit / row.timing->median) : "-";
    };
    std::vector<TableCell> cells = {{"#", std::to_string(result.number), 3, true, Style::faint}};
    add_arguments(result.settings, omitted_, cells);
    cells.push_back({"Result", std::string(names_of(row.disposition).name), 0, false, style_of(row)});
    if (options_.times()) {
      cells.push_back({"Time/us", row.timing ? figure(row.timing->median * 1e6) : "-", 8, true});
      cells.push_back({"TFLOP/s", rate(result.flops, 1e12), 7, true});
      if (omitted_ < Omitted::bytes_per_second) cells.push_back({"GB/s", rate(result.bytes, 1e9), 6, true});
      const std::optional<double> share = result.share_of_limit(row);
      if (shows_limit_) cells.push_back({"Of limit", share ? fmt::format("{:.1f}%", 100 * *share) : "-", 0, true});
      if (!options_.peers.empty()) cells.push_back(speedup_cell(row));
    }
    if (omitted_ == Omitted::nothing) {
      cells.push_back({"Kernel", reported_name(row)});
    } else {
      cells.push_back(options_.peers.empty() ? TableCell() : TableCell{"By", std::string(row.provider)});
    }
    return cells;
  }

  void add_row(const ProblemResult& result, const Row& row) {
    shows_limit_ |= result.limit_seconds.has_value();
    std::vector<TableCell> cells = cells_of(result, row);
    bool needs_titles = layout_.fit(cells);

    // Lines that wrap would ruin the columns.
    const auto columns = static_cast<std::size_t>(terminal_columns(STDOUT_FILENO).value_or(1 << 30));
    while (omitted_ < Omitted::bytes_per_second &&
           layout_.start_of_last_column() + cells.back().text.size() > columns) {
      omitted_ = static_cast<Omitted>(static_cast<int>(omitted_) + 1);
      cells = cells_of(result, row);
      needs_titles |= layout_.fit(cells);
    }

    if (needs_titles) show(titles_ = layout_.titles(cells));
    const std::string name = reported_name(row), line = layout_.line(cells);
    const std::string name_line = omitted_ == Omitted::nothing ? "" : remark(name);
    const bool is_new_name = std::exchange(last_names_[std::string(row.provider)], name) != name;
    // The faults of our own kernels go to stderr.
    show(line + (is_new_name ? name_line : "") + (row.is_ours() || row.note.empty() ? "" : remark(row.note)));
    if (sorted_) sorted_->add(sort_key(options_, result, row), line + name_line);
  }

  const Options& options_;
  const OperationKind* operation_ = nullptr;
  TableLayout layout_;
  std::string titles_;
  bool shows_limit_ = false;
  Omitted omitted_ = Omitted::nothing;
  std::map<std::string, std::string> last_names_;  // By provider.
  std::optional<RowSpool> sorted_;
  std::set<std::string> written_;
  std::optional<TuningResult> last_tuning_;
};

}  // namespace

std::unique_ptr<Report> make_table_report(const Options& options) { return std::make_unique<TableReport>(options); }

}  // namespace stiletto::profiler
