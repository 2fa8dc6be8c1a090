#include "numeric/types.h"

#include <algorithm>
#include <iterator>
#include <string>

#include "runtime/fail.h"

namespace stiletto {
namespace {

constexpr TypeRow rows[] = {
    {DataType::f64, "f64", "f64", formats::f64},      {DataType::f32, "f32", "f32", formats::f32},
    {DataType::f16, "f16", "f16", formats::f16},      {DataType::bf16, "bf16", "bf16", formats::bf16},
    {DataType::e4m3, "fe4m3", "e4m3", formats::e4m3}, {DataType::e5m2, "fe5m2", "e5m2", formats::e5m2},
};

static_assert(std::ranges::all_of(rows, [](const TypeRow& row) { return static_cast<int>(row.type) == &row - rows; }));

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower)
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  return lower;
}

}  // namespace

std::span<const TypeRow> type_rows() { return rows; }

const TypeRow& row_of(DataType type) {
  const auto index = static_cast<std::size_t>(type);
  if (index >= std::size(rows))
    fail(Status::invalid_argument, "{} is not a DataType; use one of its named values", static_cast<int>(type));
  return rows[index];
}

std::string_view name_of(DataType type) { return row_of(type).name; }

int bits_of(DataType type) { return format_of(type).bits; }

DataType parse_data_type(std::string_view name) {
  const std::string lower = lower_case(name);
  for (const TypeRow& row : rows)
    if (lower == row.name || lower == row.identifier) return row.type;

  std::string names;
  for (const TypeRow& row : rows) names.append(names.empty() ? "" : ", ").append(row.name);
  fail(Status::invalid_argument, "'{}' is not a data type; use one of {}", name, names);
}

}  // namespace stiletto
