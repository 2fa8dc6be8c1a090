#include "profiler/size_file.h"

#include <algorithm>
#include <array>
#include <optional>
#include <string>

#include "files/csv_cells.h"
#include "numeric/names.h"
#include "profiler/spreadsheet.h"
#include "runtime/characters.h"
#include "runtime/fail.h"

namespace stiletto::profiler {
namespace {

using Columns = std::array<std::size_t, 3>;

// The cells, cut again at each sign of multiplication.
std::vector<std::string> factors_in(const files::Record& record) {
  constexpr std::string_view times = "\xc3\x97";
  std::vector<std::string> factors;
  for (const std::string_view cell : record.cells) {
    std::string text = lower_case(cell);
    for (std::size_t at = text.find(times); at != std::string::npos; at = text.find(times))
      text.erase(at, times.size() - 1)[at] = 'x';
    for (const std::string_view factor : split(text, 'x'))
      if (!factor.empty()) factors.emplace_back(factor);
  }
  return factors;
}

bool is_title(const std::vector<std::string>& factors) {
  const auto is_size = [](const std::string& text) {
    return text.find_first_not_of("0123456789") == std::string::npos;
  };
  return !factors.empty() && files::is_label(factors.front()) && std::ranges::count_if(factors, is_size) < 2;
}

// Where a header has m, n and k; nothing if it lacks one.
std::optional<Columns> columns_titled(const files::Record& record) {
  Columns columns{};
  for (std::size_t axis = 0; axis < columns.size(); ++axis) {
    columns[axis] = std::ranges::find(record.cells, std::string(1, "mnk"[axis]),
                                      [](std::string_view cell) { return lower_case(cell); }) -
                    record.cells.begin();
    if (columns[axis] == record.cells.size()) return std::nullopt;
  }
  return columns;
}

Shape shape_in(const Spreadsheet& sheet, const files::Record& record, const std::optional<Columns>& columns) {
  std::vector<std::string> factors = factors_in(record);
  if (columns && std::ranges::max(*columns) < record.cells.size()) {
    factors.clear();
    for (const std::size_t column : *columns) factors.emplace_back(record.cells[column]);
  } else if (factors.size() != 3 || columns) {
    fail(Status::invalid_argument, "'{}' is not a shape; write MxNxK, or fill three columns", join(record.cells, " "));
  }
  Shape size{};
  for (std::size_t axis = 0; axis < size.size(); ++axis)
    size[axis] = read_integer(sheet.plain_number(factors[axis], /*must_be_whole=*/true), 0);
  return size;
}

std::vector<Shape> sizes_in(const Spreadsheet& sheet) {
  std::optional<Columns> columns;
  std::vector<Shape> sizes;
  for (const files::Record& record : sheet.records()) {
    if (const std::optional<Columns> titled = columns_titled(record)) {
      columns = titled;
    } else if (columns || !sizes.empty() || !is_title(factors_in(record))) {
      sheet.at(record, [&] { sizes.push_back(shape_in(sheet, record, columns)); });
    }
  }
  if (sizes.empty()) fail(Status::invalid_argument, "it has no sizes; write one MxNxK a line");
  return sizes;
}

}  // namespace

std::vector<Shape> read_size_file(std::string_view path) {
  try {
    return sizes_in(Spreadsheet(path));
  } catch (const Error& error) {
    fail(Status::invalid_argument, "--problem-sizes-file: {}", error.what());
  }
}

}  // namespace stiletto::profiler
