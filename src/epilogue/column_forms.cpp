// Functions that cut, join, repeat and count columns.
#include <cstdint>
#include <optional>

#include "epilogue/call.h"
#include "epilogue/forms.h"

namespace stiletto::epilogue::forms {
namespace {

// Half of the argument `block`, if there is one.
std::optional<std::int64_t> run_of(const Call& call) {
  if (!call.has("block")) return {};
  const std::int64_t block = call.count(call["block"]);
  if (block % 2 != 0) call.fail(call["block"], "a block of {} columns has no halves; make it even", block);
  return block / 2;
}

// Deals runs of columns to two values in turn. By default there is one run for each.
Values deal(const Call& call, std::optional<std::int64_t> given_run) {
  const ValueBuilder builder = call.builder();
  const Value x = call.value("x");
  const std::int64_t width = builder.width(x);
  if (!x.columns.is_full() || width == 0) return {x, x};
  if (width % 2 != 0) call.fail(call["x"], "this has {} columns; to be cut in two it needs an even number", width);
  const std::int64_t run = given_run.value_or(width / 2);
  if (width % (2 * run) != 0)
    call.fail(call["x"], "this has {} columns, which blocks of {} do not divide; choose a block that does", width,
              2 * run);
  return {builder.take(x, 0, run, 2 * run, width / 2), builder.take(x, run, run, 2 * run, width / 2)};
}

Values interleave(const Call& call, std::optional<std::int64_t> run) {
  const Value first = call.value("a"), second = call.value("b");
  return {call.builder().interleave(first, second, run)};
}

Values index(const Call& call, Axis axis) {
  const Shape problem = call.scope().shape();
  return {call.builder().index(axis, call.has("like") ? call.length("like", axis) : along(problem, axis))};
}

}  // namespace

Values halves(const Call& call) { return deal(call, run_of(call)); }

Values pairs(const Call& call) { return deal(call, 1); }

Values split(const Call& call) {
  const ValueBuilder builder = call.builder();
  const Value x = call.value("x");
  Values parts;
  std::int64_t total = 0;
  for (const Expression* argument : call.rest()) {
    const std::int64_t width = call.count(*argument);
    parts.push_back(x.columns.is_full() ? builder.cut(x, total, width) : x);
    total += width;
  }
  if (x.columns.is_full() && total != builder.width(x))
    call.fail(*call.rest().front(), "these widths add up to {}, but the value has {} columns; make the two agree",
              total, builder.width(x));
  return parts;
}

Values join_halves(const Call& call) { return interleave(call, run_of(call)); }

Values join_pairs(const Call& call) { return interleave(call, 1); }

Values concatenate(const Call& call) {
  Values whole;
  for (const Expression* argument : call.rest())
    for (const Value& part : call.scope().ordinary_values_of(*argument))
      whole = {whole.empty() ? part : call.scope().builder_at(argument->start).concatenate(whole.front(), part)};
  return whole;
}

Values tile(const Call& call) {
  const ValueBuilder builder = call.builder();
  const Value x = call.value("x");
  const std::int64_t width = builder.width(x), count = call.length("like", Axis::column);
  if (width == 1 || width == count) return {builder.stretch(x, {builder.shape(x).rows, count})};
  if (width == 0 || count % width != 0)
    call.fail(call["x"], "this has {} columns, and no number of copies makes {}; give it a width that divides that",
              width, count);
  return {builder.take(x, 0, width, 0, count)};
}

Values row(const Call& call) { return index(call, Axis::row); }

Values column(const Call& call) { return index(call, Axis::column); }

}  // namespace stiletto::epilogue::forms
