// What brackets mean: table[index], x[:, first:end], x[:, None], x[:, 0] and halves(x)[0].
#include <algorithm>
#include <cstdint>

#include "epilogue/translator.h"
#include "numeric/types.h"

namespace stiletto::epilogue {
namespace {

bool is_slice(const Expression& item) { return item.kind == Expression::Kind::slice; }

bool takes_all(const Expression& item) { return is_slice(item) && std::ranges::all_of(item.operands, is_none); }

bool is_zero(const Expression& item) { return item.kind == Expression::Kind::number && item.start == "0"; }

}  // namespace

Value Translator::subscript(const Expression& expression) {
  const Expression& base = expression.operands.front();
  const std::span<const Expression> items = std::span(expression.operands).subspan(1);
  if (items.size() == 1 && !is_slice(items[0]))
    return is_free_name(base) ? table_rows(base, items[0]) : element(base, items[0]);

  if (items.size() != 2 || !(takes_all(items[0]) || is_none(items[0]) || is_zero(items[0])))
    source_.fail(items[0].start, "only columns can be cut; write x[:, first:end]");
  if (!is_slice(items[1]) && !is_none(items[1]) && !is_zero(items[1]))
    source_.fail(items[1].start, "columns are cut by a slice; for the one at j, write x[:, j:j + 1]");
  Value value = value_of(base);
  for (const Axis axis : both_axes) {
    const Expression& item = items[axis == Axis::row ? 0 : 1];
    if (is_none(item)) value = with_axis(value, axis, item);
    if (is_zero(item)) value = without_axis(value, axis, item);
  }
  return is_slice(items[1]) ? columns(value, items[1]) : value;
}

Value Translator::table_rows(const Expression& table, const Expression& index) {
  const std::optional<int> rows = input_named(table), indices = input_named(index);
  if (!rows) source_.fail(table.start, "unknown name '{}'; declare it as an input that is a table", table.start);
  if (!is_free_name(index))
    source_.fail(index.start, "an index must be the name of an integer input; to cut columns, write x[:, first:end]");
  if (input(*rows).shape != InputShape::table)
    source_.fail(table.start, "'{}' is not a table; declare it as one, or use it without an index", table.start);
  if (!indices) source_.fail(index.start, "unknown name '{}'; declare it as an integer input", index.start);
  if (!row_of(input(*indices).type).is_integer())
    source_.fail(index.start, "the index '{}' has type {}; pass integers, such as s32 or s64", index.start,
                 name_of(input(*indices).type));
  if (input(*indices).shape != InputShape::per_row)
    source_.fail(index.start, "the index '{}' needs one value for each row; give it the shape [M] or [M, 1]",
                 index.start);
  return from_memory(builder_.add(Lookup{*rows, *indices}), is_complex(input(*rows).type), {AxisOrigin::Kind::full},
                     {AxisOrigin::Kind::full});
}

Value Translator::element(const Expression& tuple, const Expression& position) {
  const Values values = values_of(tuple);
  const std::int64_t count = std::ssize(values);
  if (count == 1)
    source_.fail(tuple.start,
                 "only an input that is a table has rows to look up; to cut columns, write x[:, first:end]");
  const std::int64_t number = whole_number(position);
  if (number < -count || number >= count)
    source_.fail(position.start, "the tuple has {} values; choose from 0 to {}", count, count - 1);
  return values[number < 0 ? number + count : number];
}

// Values broadcast by themselves, so a new axis shows only in the shape of an output.
Value Translator::with_axis(Value value, Axis axis, const Expression& item) {
  const std::int64_t length = along(builder_.shape(value.node), axis);
  if (length != 1)
    source_.fail(item.start, "None stands for an axis of length 1, but this value has {} {}", length,
                 axis == Axis::row ? "rows; write ':'" : "columns; write ':', or pass a vector for the rows as [M, 1]");
  if (!along(value, axis).is_full()) along(value, axis) = {AxisOrigin::Kind::single};
  return value;
}

Value Translator::without_axis(Value value, Axis axis, const Expression& item) {
  const std::int64_t length = along(builder_.shape(value.node), axis);
  if (length != 1)
    source_.fail(item.start, "0 takes away an axis of length 1, but this value has {} {}", length,
                 axis == Axis::row ? "rows; only columns can be cut" : "columns; for the first, write x[:, 0:1]");
  if (axis == Axis::row && confines().has_groups_of_rows && value.rows.is_full() && !value.is_reduction)
    source_.fail(item.start, "the groups share the rows of this value, so it must keep that axis; write ':'");
  along(value, axis).kind = AxisOrigin::Kind::removed;
  return value;
}

Value Translator::columns(const Value& value, const Expression& slice) {
  if (takes_all(slice)) return value;
  const ValueBuilder builder = builder_at(slice.start);
  const std::int64_t width = builder.width(value);
  const auto bound = [&](const Expression& given, std::int64_t fallback) {
    if (is_none(given)) return fallback;
    const std::int64_t number = whole_number(given);
    if (value.columns.is_full() && (number < -width || number > width))
      source_.fail(given.start, "the value has {0} columns, but this bound is {1}; keep it from -{0} to {0}", width,
                   number);
    return number < 0 ? number + width : number;
  };
  const std::int64_t first = bound(slice.operands[0], 0), end = bound(slice.operands[1], width);
  if (!value.columns.is_full()) return value;
  if (first >= end)
    source_.fail(slice.start, "the cut from column {} up to {} is empty; make it end after it starts", first, end);
  return builder.cut(value, first, end - first);
}

}  // namespace stiletto::epilogue
