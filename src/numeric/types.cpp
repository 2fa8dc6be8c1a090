#include "numeric/types.h"

#include <algorithm>
#include <iterator>

#include "runtime/fail.h"

namespace stiletto {

static_assert(std::ranges::all_of(type_rows,
                                  [](const TypeRow& row) { return static_cast<int>(row.type) == &row - type_rows; }));

const TypeRow& row_of(DataType type) {
  const auto index = static_cast<std::size_t>(type);
  if (index >= std::size(type_rows))
    fail(Status::invalid_argument, "{} is not a DataType; use one of its named values", static_cast<int>(type));
  return type_rows[index];
}

DataType complex_type_of(DataType part) {
  const auto has_that_part = [&](const TypeRow& row) { return row.part_type == part && row.type != part; };
  return std::ranges::find_if(type_rows, has_that_part)->type;
}

std::optional<DataType> find_type(std::string_view TypeRow::* column, std::string_view name) {
  const TypeRow* row = std::ranges::find(type_rows, name, column);
  return name.empty() || row == std::end(type_rows) ? std::nullopt : std::optional(row->type);
}

std::string_view name_of(DataType type) { return row_of(type).name; }

std::string_view identifier_of(DataType type) {
  const std::string_view name = name_of(type);
  return name.starts_with("fe") || name.starts_with("fue") ? name.substr(1) : name;
}

int bits_of(DataType type) { return format_of(type).bits * (is_complex(type) ? 2 : 1); }

std::int64_t bytes_of(DataType type, std::int64_t count) {
  std::int64_t bits = 0;
  if (count < 0 || __builtin_mul_overflow(count, bits_of(type), &bits))
    fail(Status::invalid_argument, "{} elements of {} cannot be addressed; use a count that fits in memory", count,
         name_of(type));
  return divide_up(bits, 8);
}

}  // namespace stiletto
