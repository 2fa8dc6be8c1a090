// A file is read twice: first to find its shape and how it writes numbers, then to round each of them.
#include "files/csv.h"

#include <algorithm>
#include <span>

#include "files/csv_cells.h"
#include "files/csv_records.h"
#include "files/elements.h"
#include "numeric/scalar.h"
#include "runtime/fail.h"
#include "tensor/views.h"

namespace stiletto::files {
namespace {

struct Cell {
  std::int64_t line = 0, column = 0;  // From 1.
  std::string_view text;
};

[[noreturn]] void reject(const Cell& cell, std::string_view complaint) {
  fail(Status::invalid_argument, "line {}, column {}: {} {}", cell.line, cell.column,
       cell.text.empty() ? "the cell" : in_quotes(cell.text), complaint);
}

// Finds the decimal mark from the cells that can be read with only one.
class DecimalVote {
 public:
  void add(const Cell& cell) {
    if (cell.text.find_first_of(".,") == std::string_view::npos) return;
    const bool point = plain_number(cell.text, '.').has_value(), comma = plain_number(cell.text, ',').has_value();
    if (!point && !comma) return;
    std::optional<Cell>& first = !comma ? for_point_ : !point ? for_comma_ : undecided_;
    if (!first) first = cell;
  }

  char result(char separator) const {
    if (for_point_ && for_comma_)
      reject(*for_comma_, fmt::format("has a decimal comma, but {} in line {} has a decimal point; use one of them",
                                      in_quotes(for_point_->text), for_point_->line));
    if (for_point_) return '.';
    // Among blanks a comma may be a separator too.
    if (for_comma_ && separator != ' ') return ',';
    const std::optional<Cell>& doubtful = for_comma_ ? for_comma_ : undecided_;
    // Those who group thousands with points separate cells with semicolons or tabs.
    const bool may_group = separator == ';' || separator == '\t';
    if (doubtful && (may_group || doubtful->text.find(',') != std::string_view::npos))
      reject(*doubtful, "depends on the decimal mark, which nothing settles; pass --decimal=point or --decimal=comma");
    return '.';
  }

 private:
  std::optional<Cell> for_point_, for_comma_, undecided_;
};

// "0,1,2" is how pandas heads columns that have no names.
bool counts_from_zero(std::span<const std::string_view> cells) {
  for (std::size_t column = 0; column < cells.size(); ++column)
    if (cells[column] != std::to_string(column)) return false;
  return cells.size() > 1;
}

class Table {
 public:
  Table(std::string_view text, const CsvOptions& options)
      : options_(options),
        skipped_columns_(options.skip_columns.value_or(0)),
        body_(text, options.skip_rows.value_or(0), options.decimal_comma.value_or(false)) {
    skip_labels();
    survey();
    check_first_row();
  }

  Tensor read(const ReadOptions& options) const {
    const DataType type = options.type.value_or(complex_ ? DataType::cf64 : DataType::f64);
    Tensor result(type, {rows_, width() - skipped_columns_});
    std::int64_t index = 0;
    RecordReader reader = body_;
    for (Record record; reader.next(record);)
      for (std::int64_t column = skipped_columns_; column < width(); ++column, ++index)
        store_scalar(result.view().data, index,
                     number_in({record.line, column + 1, record.cells[column]}, type, options.conversion, index));
    return result;
  }

 private:
  std::int64_t width() const { return std::ssize(first_.cells); }

  std::span<const std::string_view> kept_cells(const Record& record) const {
    return std::span(record.cells).subspan(std::min(skipped_columns_, std::ssize(record.cells)));
  }

  // Titles, names and units.
  void skip_labels() {
    for (RecordReader reader = body_; reader.next(first_); body_ = reader) {
      if (!std::ranges::all_of(kept_cells(first_), is_label)) return;
      header_ = first_;
    }
    fail(Status::invalid_argument, "it has no row of numbers{}",
         options_.skip_rows || options_.skip_columns ? " outside what is skipped; skip less" : "; export it again");
  }

  void survey() {
    DecimalVote vote;
    RecordReader reader = body_;
    for (Record record; reader.next(record); ++rows_) {
      check_width(record);
      if (rows_ > 0 && width() == 1 && reader.empty_line() != 0)
        reject({reader.empty_line(), 1, ""}, "may be a missing value; write nan, or remove the line");
      for (std::int64_t column = skipped_columns_; column < width(); ++column) {
        vote.add({record.line, column + 1, record.cells[column]});
        complex_ = complex_ || is_complex_number(record.cells[column]);
      }
    }
    decimal_mark_ = !options_.decimal_comma ? vote.result(body_.separator()) : *options_.decimal_comma ? ',' : '.';
  }

  void check_width(const Record& record) const {
    if (std::ssize(record.cells) == width()) return;
    fail(Status::invalid_argument,
         "line {} has {} values and ends in {}, but line {} has {}; give each row the same number, writing nan for a "
         "missing one{}{}",
         record.line, record.cells.size(), in_quotes(record.cells.back()), first_.line, width(),
         rows_ == 1 ? fmt::format(", or pass --skip-rows={} if that line is a title", first_.line) : "",
         body_.separator() == ',' ? ", or --decimal=comma if commas are decimal marks" : "");
  }

  // Headers that look like data, and data that looks like a header.
  void check_first_row() const {
    if (!options_.skip_rows && !header_ && rows_ > 1 && counts_from_zero(kept_cells(first_)))
      reject({first_.line, width(), first_.cells.back()},
             fmt::format("ends a row that counts from 0, as pandas numbers columns; pass --skip-rows={} to skip the "
                         "row, or --skip-rows=0 to keep it",
                         first_.line));
    if (!header_) return;
    const Cell name{header_->line, 1, header_->cells.front()};
    const std::int64_t names = std::ssize(header_->cells);
    if (!options_.skip_columns && names > 1 && (name.text.empty() || names == width() - 1))
      reject({first_.line, 1, first_.cells.front()},
             "is in a column without a name, so it may number the row; pass --skip-columns=1 to skip the column, or "
             "--skip-columns=0 to keep it");
    if (names > width())
      reject(
          {first_.line, width() + 1, ""},
          fmt::format("is empty, but line {} names {} columns; fill the column, or remove its name", name.line, names));
    if (names == 1 && width() == 1 && name.text.find_first_of("0123456789") != std::string_view::npos)
      reject(name, fmt::format("is not a number; correct it, or pass --skip-rows={} if it is a name", name.line));
    if (names == 1 && width() == 2 && body_.separator() == ',' && !options_.decimal_comma &&
        std::ranges::all_of(first_.cells[1], [](char letter) { return letter >= '0' && letter <= '9'; }))
      reject(name,
             "heads one column, but the rows have a comma; pass --decimal=comma for one, or --decimal=point for two");
  }

  Scalar number_in(const Cell& cell, DataType type, const ConversionOptions& conversion, std::int64_t index) const {
    // parse_scalar would take these for the parentheses of a complex number, and lose the sign.
    if (cell.text.starts_with('(') && !is_complex_number(cell.text))
      reject(cell, "is in parentheses, which may mean a negative number; write it without them, and with its sign");
    const std::optional<std::string> text = plain_number(cell.text, decimal_mark_);
    if (text) {
      try {
        return parse_scalar(*text, type, conversion, index);
      } catch (const Error& error) {
        if (is_number(*text)) reject(cell, fmt::format("cannot be stored: {}", error.what()));
      }
    }
    std::string advice = fmt::format("write one such as -12, 0{}3, 1e-5 or nan", decimal_mark_);
    if (cell.line == first_.line) advice += fmt::format(", or pass --skip-rows={} if the line is a header", cell.line);
    if (cell.column == skipped_columns_ + 1 && width() > cell.column)
      advice += fmt::format(", or pass --skip-columns={} if the column names the rows", cell.column);
    reject(cell, fmt::format("is {}; {}", cell.text.empty() ? "empty" : "not a number", advice));
  }

  CsvOptions options_;
  std::int64_t skipped_columns_;
  RecordReader body_;             // Before the first row of numbers.
  std::optional<Record> header_;  // The last row of labels.
  Record first_;
  std::int64_t rows_ = 0;
  char decimal_mark_ = '.';
  bool complex_ = false;
};

}  // namespace

Tensor parse_csv(std::string_view file, const ReadOptions& options) {
  if (file.size() > max_csv_bytes)
    fail(Status::invalid_argument, "it has {} bytes, but CSV may have at most {}; use a .npy file", file.size(),
         max_csv_bytes);
  if (const auto least = std::min(options.csv.skip_rows.value_or(0), options.csv.skip_columns.value_or(0)); least < 0)
    fail(Status::invalid_argument, "{} rows or columns cannot be skipped; give 0 or more", least);
  const std::string text = plain_text(file);
  return Table(text, options.csv).read(options);
}

std::string format_csv(const TensorView& view, char separator) {
  const std::int64_t count = element_count(view.shape);
  if (view.shape.rank() > 2 || count == 0)
    fail(Status::not_supported, "CSV cannot hold the shape {}; write a .npy or .safetensors file",
         to_string(view.shape));
  const Tensor elements = row_major_copy(view);
  const std::int64_t columns = view.shape.rank() == 0 ? 1 : view.shape[-1];
  std::string text;
  for (std::int64_t index = 0; index < count; ++index) {
    std::string number = to_string(load_scalar(view.type, elements.view().data, index));
    // A further zero keeps the file from being ambiguous: 1.234 may be thousands, and 0,1,2 a header.
    const bool may_be_thousands = number.find('.') != std::string::npos && plain_number(number, ',');
    if (may_be_thousands && separator != ',') number.insert(number.find('.') + 4, "0");
    text += number;
    text += (index + 1) % columns == 0 ? '\n' : separator;
  }
  if (count > columns && text.starts_with(std::string{'0', separator, '1'})) text.insert(1, ".0");
  return text;
}

}  // namespace stiletto::files
