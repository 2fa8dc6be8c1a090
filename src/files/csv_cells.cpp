#include "files/csv_cells.h"

#include <algorithm>

#include "numeric/names.h"
#include "numeric/scalar.h"
#include "runtime/characters.h"

namespace stiletto::files {
namespace {

constexpr std::string_view digits = "0123456789";

std::string_view take_digits(std::string_view& text) {
  const std::string_view run = text.substr(0, text.find_first_not_of(digits));
  text.remove_prefix(run.size());
  return run;
}

// Thousands are also grouped by no-break spaces, wide or narrow, and by apostrophes.
bool take_group_mark(std::string_view& text, char decimal_mark) {
  for (const std::string_view mark : {decimal_mark == '.' ? "," : ".", "\xc2\xa0", "\xe2\x80\xaf", "'"}) {
    if (!text.starts_with(mark)) continue;
    text.remove_prefix(mark.size());
    return true;
  }
  return false;
}

}  // namespace

bool is_label(std::string_view cell) {
  constexpr std::string_view values[] = {"na", "n/a", "null", "none", "true", "false"};
  if (is_number(cell) || cell.starts_with('#') || std::ranges::count(values, lower_case(cell)) > 0) return false;
  // A letter must come before any digit: "x1" and "(kg)" are labels, but "$5", "(5)" and "5kg" are faulty numbers.
  const std::string start = lower_case(cell.substr(0, cell.find_first_of(digits)));
  if (start.size() == cell.size()) return !cell.starts_with('-') && !cell.starts_with('+');
  return std::ranges::any_of(start, [](char letter) { return letter >= 'a' && letter <= 'z'; });
}

bool is_complex_number(std::string_view cell) {
  if (cell.ends_with(')')) cell.remove_suffix(1);
  return !cell.empty() && std::string_view("ijIJ").find(cell.back()) != std::string_view::npos;
}

std::optional<std::string> plain_number(std::string_view cell, char decimal_mark) {
  std::string number;
  if (cell.starts_with('-') || cell.starts_with('+')) number = cell.front();
  cell.remove_prefix(number.size());

  const std::string_view first_group = take_digits(cell);
  number += first_group;
  while (take_group_mark(cell, decimal_mark)) {
    const std::string_view group = take_digits(cell);
    if (first_group.empty() || first_group.size() > 3 || first_group.front() == '0' || group.size() != 3)
      return std::nullopt;
    // Nobody groups digits before an exponent, or in a complex number.
    if (cell.find_first_of("eEijIJ") != std::string_view::npos) return std::nullopt;
    number += group;
  }
  for (const char letter : cell) {
    if ((letter == '.' || letter == ',') && letter != decimal_mark) return std::nullopt;
    number += letter == ',' ? '.' : letter;
  }
  return number;
}

}  // namespace stiletto::files
