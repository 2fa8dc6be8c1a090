#include "profiler/spreadsheet.h"

#include <cmath>
#include <memory>
#include <optional>

#include "files/csv_cells.h"
#include "runtime/characters.h"
#include "runtime/fail.h"
#include "runtime/files.h"

namespace stiletto::profiler {

Spreadsheet::Spreadsheet(std::string_view path) : path_(path), text_(read_file(path)) {
  try {
    text_ = files::plain_text(text_);
    files::RecordReader reader(text_, 0, /*decimal_comma=*/false);
    may_have_decimal_commas_ = reader.separator() != ',';
    for (files::Record record; reader.next(record);) records_.push_back(record);
  } catch (const Error& error) {
    fail(Status::invalid_argument, "'{}': {}", path, error.what());
  }
  if (records_.empty()) fail(Status::invalid_argument, "'{}' is empty; fill it, or leave the flag out", path);
}

std::string Spreadsheet::place_of(const files::Record& record) const {
  return fmt::format("line {} of '{}'", record.line, path_);
}

void Spreadsheet::at(const files::Record& record, const std::function<void()>& read) const {
  try {
    read();
  } catch (const Error& error) {
    fail(Status::invalid_argument, "{}: {}", place_of(record), error.what());
  }
}

std::string Spreadsheet::plain_number(std::string_view cell, bool must_be_whole) const {
  const auto with_mark = [&](char decimal_mark) -> std::optional<std::string> {
    std::optional<std::string> number = files::plain_number(cell, decimal_mark);
    if (!number) return std::nullopt;
    if (number->starts_with('+')) number->erase(0, 1);
    if (!must_be_whole) return number;
    const std::optional<double> value = number_in<double>(*number);
    const bool is_whole = value && std::abs(*value) < 0x1p53 && *value == std::trunc(*value);
    return is_whole ? std::optional(fmt::format("{:.0f}", *value)) : std::nullopt;
  };
  const std::optional<std::string> with_point = with_mark('.');
  // Where commas separate cells, one inside a cell is a decimal mark only if it can be nothing else.
  const std::optional<std::string> with_comma = may_have_decimal_commas_ || !with_point ? with_mark(',') : std::nullopt;
  if (with_point && with_comma && with_point != with_comma)
    fail(Status::invalid_argument,
         "'{}' may be {} or {}; write it without a mark for thousands, or with fewer decimals", cell, *with_point,
         *with_comma);
  return with_point.value_or(with_comma.value_or(std::string(cell)));
}

}  // namespace stiletto::profiler
