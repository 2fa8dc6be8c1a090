#include "profiler/size_file.h"

#include <algorithm>
#include <string>

#include "files/csv_cells.h"
#include "numeric/names.h"
#include "profiler/spreadsheet.h"
#include "runtime/fail.h"

namespace stiletto::profiler {
namespace {

// The cells, cut again at each sign of multiplication.
std::vector<std::string> factors_in(const files::Record& record) {
  constexpr std::string_view times = "\xc3\x97";
  std::vector<std::string> factors;
  for (const std::string_view cell : record.cells) {
    std::string text = lower_case(cell);
    for (std::size_t at = text.find(times); at != std::string::npos; at = text.find(times))
      text.replace(at, times.size(), "x");
    for (const std::string_view factor : split(text, 'x'))
      if (!factor.empty()) factors.emplace_back(factor);
  }
  return factors;
}

std::vector<Shape> sizes_in(const Spreadsheet& sheet) {
  const std::vector<std::string> axes = {"m", "n", "k"};
  std::vector<std::string> order = axes;
  std::vector<Shape> sizes;
  for (const files::Record& record : sheet.records()) {
    const std::vector<std::string> factors = factors_in(record);
    if (std::ranges::is_permutation(factors, axes)) {
      order = factors;
      continue;
    }
    if (sizes.empty() && !factors.empty() && files::is_label(factors.front())) continue;
    sheet.at(record, [&] {
      if (factors.size() != axes.size())
        fail(Status::invalid_argument, "'{}' is not a shape; write MxNxK", join(record.cells, " "));
      Shape& size = sizes.emplace_back();
      for (std::size_t column = 0; column < factors.size(); ++column)
        size[std::ranges::find(axes, order[column]) - axes.begin()] =
            read_integer(sheet.plain_number(factors[column], /*must_be_whole=*/true), 0);
    });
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
