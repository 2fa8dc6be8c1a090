// The CSV of either profiler, of any release, as it was written or as a spreadsheet saved it again.

#include <algorithm>
#include <cmath>
#include <map>

#include "files/csv_cells.h"
#include "files/csv_records.h"
#include "files/elements.h"
#include "numeric/names.h"
#include "profiler/columns.h"
#include "profiler/operations.h"
#include "profiler/reports/saved_results.h"
#include "profiler/tile_arguments.h"
#include "runtime/characters.h"
#include "runtime/fail.h"

namespace stiletto::profiler {
namespace {

using files::Record;

constexpr std::string_view needed_titles = "Provider,OperationKind,Operation,Disposition,Bytes,Flops,Runtime";
constexpr std::string_view other_titles = "Problem,Status,Flops/Byte,GB/s,GFLOPs";

// Undoes the doubling of quotes, the mark that keeps a formula text, and the quotes around problem-sizes.
std::string text_of_cell(std::string_view cell) {
  if (cell.starts_with('\'') && cell.find_first_of("=@+-['") != std::string_view::npos) cell.remove_prefix(1);
  if (cell.ends_with("]'") || cell == "'") cell.remove_suffix(1);
  std::string text;
  for (; !cell.empty(); cell.remove_prefix(cell.starts_with("\"\"") ? 2 : 1)) text += cell.front();
  return text;
}

std::optional<double> number_of_cell(std::string_view cell, char decimal_mark) {
  const std::optional<std::string> text = files::plain_number(cell, decimal_mark);
  if (!text) return std::nullopt;
  const auto number = number_in<double>(std::string_view(*text).substr(text->starts_with('+') ? 1 : 0));
  return number && std::isfinite(*number) ? number : std::nullopt;
}

// What each column of a table is.
class ResultHeader {
 public:
  static bool is_one(const Record& record) {
    const auto is_title = [](std::string_view cell) {
      return is_listed(lower_case(cell), "provider,operationkind,runtime");
    };
    return std::ranges::count_if(record.cells, is_title) >= 2;
  }

  explicit ResultHeader(const Record& record) : width_(record.cells.size()) {
    // Tags come before "Problem", and may have any title. Columns that were moved there are found all the same.
    const auto problem = std::ranges::find(record.cells.rbegin(), record.cells.rend(), "Problem");
    const std::size_t tag_count = problem == record.cells.rend() ? 0 : record.cells.rend() - problem - 1;
    for (std::size_t step = 0; step < width_; ++step) {
      const std::size_t column = (tag_count + step) % width_;
      if (!record.cells[column].empty() && !claim(record.cells[column], column, column < tag_count, record))
        tags_.emplace_back(text_of_cell(record.cells[column]), column);
    }
    for (const std::string_view title : split(needed_titles, ','))
      if (!places_.contains(title))
        fail(Status::invalid_argument, "line {}: the header has no column '{}'; keep the profiler's titles",
             record.line, title);
  }

  std::size_t width() const { return width_; }
  bool has(std::string_view title) const { return places_.contains(title); }
  bool reaches(const Record& record, std::string_view title) const { return places_.at(title) < record.cells.size(); }

  std::string_view cell(const Record& record, std::string_view title) const {
    return has(title) && reaches(record, title) ? record.cells[places_.at(title)] : "";
  }

  const std::vector<const Argument*>& arguments() const { return arguments_; }
  const std::vector<std::pair<std::string, std::size_t>>& tags() const { return tags_; }

  // The scaled GEMMs call themselves "gemm", but each has columns of its own.
  std::string operation_of(const Record& record) const {
    std::string kind = lower_case(cell(record, "OperationKind"));
    for (const OperationKind& operation : all_operations())
      if (operation.reported_kind == kind && operation.columns == argument_titles_)
        return std::string(operation.name());
    return kind;
  }

 private:
  // Or else it is a tag that only happens to have an argument's name.
  bool goes_with_the_others(const Argument& argument) const {
    return std::ranges::any_of(all_operations(), [&](const OperationKind& operation) {
      const Words titles = column_titles(operation);
      const auto is_column = [&](const Argument* each) { return std::ranges::count(titles, each->name()) > 0; };
      return is_column(&argument) && std::ranges::all_of(arguments_, is_column);
    });
  }

  bool claim(std::string_view title, std::size_t column, bool leads, const Record& record) {
    std::string_view known;
    for (const std::string_view list : {needed_titles, other_titles})
      for (const std::string_view each : split(list, ','))
        if (lower_case(each) == lower_case(title)) known = each;
    const Argument* argument = known.empty() ? find_argument(title) : nullptr;
    if (argument != nullptr) known = argument->name();
    if (known.empty()) return title.starts_with("Runtime_");  // Of one of several devices.
    if (leads && argument != nullptr && !goes_with_the_others(*argument)) return false;
    if (has(known)) {
      if (leads) return false;
      fail(Status::invalid_argument, "line {}: two columns are called {}; remove one", record.line,
           files::in_quotes(title));
    }
    places_[known] = column;
    if (argument != nullptr && !is_tile_argument(*argument)) {
      arguments_.push_back(argument);
      if (known != "accum") argument_titles_.append(argument_titles_.empty() ? "" : ",").append(known);
    }
    return true;
  }

  std::size_t width_;
  std::map<std::string_view, std::size_t> places_;
  std::vector<const Argument*> arguments_;
  std::string argument_titles_;
  std::vector<std::pair<std::string, std::size_t>> tags_;
};

// Calls `visit(header, record)` for each row until it gives false. A log has several tables, with other text between.
template <class Visit>
void for_each_result(std::string_view text, const Visit& visit) {
  std::optional<ResultHeader> header;
  files::RecordReader reader(text, 0, false);
  for (Record record; reader.next(record);) {
    --record.line;  // That of the separator's name.
    if (ResultHeader::is_one(record)) {
      header.emplace(record);
    } else if (record.cells.front().starts_with("=====")) {
      header.reset();
    } else if (header && record.cells.size() > 1 && !header->cell(record, "Provider").empty()) {  // No note or total.
      if (!header->reaches(record, "Runtime") || record.cells.size() > header->width())
        fail(Status::invalid_argument,
             "line {} has {} cells under {} titles; remove it if it was cut short, or quote a cell that holds '{}'",
             record.line, record.cells.size(), header->width(), reader.separator());
      if (!visit(*header, record)) return;
    }
  }
}

// Tags are free text, so only the header tells the separator.
char separator_in_header(std::string_view text) {
  while (!text.empty()) {
    const std::string line = lower_case(text.substr(0, text.find('\n')));
    const auto has = [&](const char* title) { return line.find(title) != std::string::npos; };
    if (has("provider") && has("disposition"))
      return std::ranges::max({',', ';', '\t'}, {}, [&](char mark) { return std::ranges::count(line, mark); });
    text.remove_prefix(std::min(line.size() + 1, text.size()));
  }
  fail(Status::invalid_argument,
       "no line has the titles {}; pass a file of --output or --json, or the profiler's stdout", needed_titles);
}

// 1.234 may be thousands. But a row gives its speed twice, and only one reading makes the two agree.
char decimal_mark_in(std::string_view text) {
  char mark = '.';
  for_each_result(text, [&](const ResultHeader& header, const Record& record) {
    const auto discord = [&](char tried) {
      const auto number = [&](const char* title) { return number_of_cell(header.cell(record, title), tried); };
      const std::optional<double> bytes = number("Bytes"), milliseconds = number("Runtime"), rate = number("GB/s");
      if (!bytes || !milliseconds || (!rate && !header.cell(record, "GB/s").empty())) return HUGE_VAL;
      const double ratio = rate.value_or(0) * 0x1p30 * *milliseconds * 1e-3 / *bytes;
      return ratio > 0 && std::isfinite(ratio) ? std::abs(std::log(ratio)) : 0;
    };
    const double with_point = discord('.'), with_comma = discord(',');
    if (with_comma < with_point) mark = ',';
    return with_point == with_comma;
  });
  return mark;
}

FlatRow flat_row_of(const ResultHeader& header, const Record& record, char decimal_mark) {
  const auto text = [&](std::string_view title) { return text_of_cell(header.cell(record, title)); };
  const auto amount = [&](std::string_view title) {
    const std::optional<double> number = number_of_cell(header.cell(record, title), decimal_mark);
    if (!number || *number < 0)
      fail(Status::invalid_argument, "line {}: {} is {}; write a number such as 0{}25", record.line, title,
           files::in_quotes(header.cell(record, title)), decimal_mark);
    return *number;
  };
  FlatRow row{.operation = header.operation_of(record),
              .problem = text("Problem"),
              .provider = text("Provider"),
              .kernel = text("Operation"),
              .disposition = lower_case(text("Disposition")),
              .bytes = amount("Bytes"),
              .flops = amount("Flops")};
  if (row.disposition != "invalid" &&
      std::ranges::count(disposition_names, row.disposition, &DispositionNames::csv_disposition) == 0)
    fail(Status::invalid_argument, "line {}: Disposition is {}; write one such as passed or incorrect", record.line,
         files::in_quotes(row.disposition));
  if (const double milliseconds = amount("Runtime"); milliseconds > 0 && row.ran_well())
    row.seconds = milliseconds * 1e-3;
  for (const auto& [title, column] : header.tags())
    if (column < record.cells.size()) row.tags.emplace_back(title, text_of_cell(record.cells[column]));
  for (const Argument* argument : header.arguments()) {
    const std::string value = lower_case(text(argument->name()));
    const std::optional<double> number = number_of_cell(value, decimal_mark);
    if (!value.empty()) row.arguments.emplace_back(argument->name(), number ? fmt::format("{}", *number) : value);
  }
  return row;
}

}  // namespace

void read_csv_results(std::string text, const RowTaker& take) {
  text.insert(0, fmt::format("sep={}\n", separator_in_header(text)));
  const char decimal_mark = decimal_mark_in(text);
  for_each_result(text, [&](const ResultHeader& header, const Record& record) {
    take(flat_row_of(header, record, decimal_mark));
    return true;
  });
}

}  // namespace stiletto::profiler
