#include "profiler/input_flag.h"

#include <limits>
#include <string>

#include "profiler/text.h"
#include "runtime/fail.h"
#include "runtime/integers.cuh"

namespace stiletto::profiler {
namespace {

constexpr std::int64_t max_size = std::numeric_limits<std::int64_t>::max();

[[noreturn]] void reject_size(std::string_view text) {
  fail(Status::invalid_argument, "'{}' is not a size; write one such as 64, m, n, 2n or n/2", text);
}

std::int64_t read_positive(std::string_view digits, std::string_view size) {
  if (digits.empty() || digits.find_first_not_of("0123456789") != std::string_view::npos) reject_size(size);
  return read_integer(digits, 1);
}

std::int64_t read_size(std::string_view text, std::int64_t m, std::int64_t n) {
  const std::size_t letter = text.find_first_of("mn");
  if (letter == std::string_view::npos) return read_positive(text, text);
  std::string_view before = text.substr(0, letter);
  const std::string_view after = text.substr(letter + 1);
  if (before.size() > 1 && before.ends_with('*')) before.remove_suffix(1);
  if (!after.empty() && !after.starts_with('/')) reject_size(text);
  const std::int64_t factor = before.empty() ? 1 : read_positive(before, text);
  const std::int64_t divisor = after.empty() ? 1 : read_positive(after.substr(1), text);
  const std::int64_t base = text[letter] == 'm' ? m : n;
  if (base > max_size / factor) fail(Status::invalid_argument, "'{}' is beyond 64 bits; use a smaller size", text);
  return divide_up(base * factor, divisor);
}

}  // namespace

EpilogueInput parse_input_flag(std::string_view text, std::int64_t m, std::int64_t n) {
  const Words sides = split(text, '=');
  if (sides.size() == 2 && !sides[0].empty() && sides[1] == "value") return {.name = std::string(sides[0])};
  const std::size_t bracket = sides.back().find('[');
  if (sides.size() != 2 || sides[0].empty() || bracket == std::string_view::npos || !sides[1].ends_with(']'))
    fail(Status::invalid_argument,
         "write NAME=TYPE[SHAPE], as in bias=bf16[n]; or for a number, which the profiler chooses, NAME=value with "
         "that very word");

  EpilogueInput input = {std::string(sides[0]), parse_data_type(sides[1].substr(0, bracket)), InputShape::scalar};
  std::string shape(sides[1].substr(bracket + 1, sides[1].size() - bracket - 2));
  std::erase(shape, ' ');
  if (shape.empty()) return input;
  const Words sizes = split(shape, ',');
  if (sizes.size() > 2)
    fail(Status::invalid_argument, "[{}] has {} sizes; write [], [n], [m,1], [m,n] or the like, without the batch",
         shape, sizes.size());

  const std::string_view rows = sizes.size() == 2 ? sizes[0] : "1", columns = sizes.back();
  if (rows == "1") {
    input.shape = columns == "1" ? InputShape::scalar : InputShape::per_column;
  } else if (rows == "m") {
    input.shape = columns == "1" ? InputShape::per_row : InputShape::full;
  } else {
    input.shape = InputShape::table;
    input.rows = read_size(rows, m, n);
  }
  const bool has_columns = input.shape != InputShape::scalar && input.shape != InputShape::per_row;
  if (has_columns && columns != "n") input.columns = read_size(columns, m, n);
  return input;
}

}  // namespace stiletto::profiler
