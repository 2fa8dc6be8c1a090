#include "gpu/standalone/columns.h"

#include <fmt/core.h>

#include <bit>
#include <numeric>

#include "gpu/kernels/standalone/arguments.cuh"

namespace stiletto::gpu::standalone {
namespace {

std::string define(const std::string& expression, Statements& statements) {
  return statements.define("Column", expression, Statements::Position::addresses);
}

// The same column, with as much of the offset moved into the base as leaves that a multiple of `run`'s and its own
// common divisor. Then base and column lie in the same run.
Column within_run(const Column& column, std::int64_t run, Statements& statements) {
  const std::int64_t multiple = std::gcd(column.multiple, run), moved = column.offset / multiple * multiple;
  return {moved == 0 ? column.base : define(fmt::format("{} + {}", column.base, moved), statements), multiple,
          column.offset - moved, column.spans};
}

// For a base that is a multiple of `from`.
Column rescaled(const Column& column, std::int64_t from, std::int64_t to, std::int64_t offset, Statements& statements) {
  const std::int64_t multiple = column.multiple / from * to;
  return {multiple == 0 ? "0" : define(fmt::format("{} / {} * {}", column.base, from, to), statements), multiple,
          offset};
}

// Lanes that agree on a column go on doing so. `new_span` gives what becomes of any other span.
template <class NewSpan>
Column with_spans(Column column, const Column& before, NewSpan new_span) {
  column.spans = before.spans;
  for (std::int64_t& span : column.spans)
    if (span > 1) span = new_span(span);
  return column;
}

}  // namespace

Column Column::operator+(std::int64_t distance) const {
  Column moved = *this;
  moved.offset += distance;
  return moved;
}

std::string Column::text() const { return offset == 0 ? base : fmt::format("{} + {}", base, offset); }

int Column::aligned_count() const { return static_cast<int>(std::gcd(multiple, packet_columns)); }

Column segment_column() { return {"team.segment", 1}; }

Column source_of(const epilogue::Take& take, const Column& column, Statements& statements) {
  const auto [operand, first, run, stride, count] = take;
  if (count <= run) {
    const Column cut{column.base, column.multiple, column.offset + first, {}, column.is_own && first == 0};
    return with_spans(cut, column, [&](std::int64_t span) { return take.first % span == 0 ? span : 0; });
  }
  const auto new_span = [&](std::int64_t span) -> std::int64_t {
    if (take.run % span == 0 && take.stride % span == 0 && take.first % span == 0) return span;
    return span % take.run == 0 && take.first + take.run <= take.stride ? span / take.run * take.stride : 0;
  };
  if (column.multiple % run == 0)
    return with_spans(rescaled(column, run, stride, take.source(column.offset), statements), column, new_span);
  const Column near = within_run(column, run, statements);
  const std::string base = define(fmt::format("{0} / {1} * {2} + {0} % {1}", near.base, run, stride), statements);
  return with_spans({base, std::gcd(near.multiple, stride), first + near.offset}, column, new_span);
}

JoinSource source_of(const epilogue::Join& join, const Column& column, Statements& statements) {
  const std::array<std::int64_t, 2> runs = join.runs;
  const std::int64_t period = runs[0] + runs[1];
  const bool repeats = join.count > period;
  JoinSource source;
  const auto give = [&](int side, const Column& found) {
    source.sides[side] = with_spans(found, column, [&](std::int64_t span) -> std::int64_t {
      if (runs[0] % span == 0 && (!repeats || runs[1] % span == 0)) return span;
      const bool stays_inside = column.multiple % period == 0 || runs[0] == runs[1];
      return stays_inside && span % period == 0 ? span / period * runs[side] : 0;
    });
  };
  if (runs[0] == 0 || runs[1] == 0) {
    source.sides[runs[0] == 0 ? 1 : 0] = column;
  } else if (column.multiple % period == 0) {
    const std::int64_t place = column.offset % period;
    const int side = place < runs[0] ? 0 : 1;
    const std::int64_t offset = (column.offset / period * runs[side]) + place - (side * runs[0]);
    give(side, rescaled(column, period, runs[side], offset, statements));
  } else {
    const Column near = within_run(column, repeats ? std::gcd(runs[0], runs[1]) : runs[0], statements);
    const std::string place = repeats ? fmt::format("{} % {}", near.base, period) : near.base;
    source.is_first = statements.define("bool", fmt::format("{} < {}", place, runs[0]));
    for (const int side : {0, 1}) {
      // Equal runs get one base, so that the two sides share whatever they both need.
      const std::string start = repeats ? fmt::format("{} / {} * {} + ", near.base, period, runs[side]) : "";
      const std::string rest = runs[0] == runs[1] ? fmt::format("{} % {}", near.base, runs[0])
                                                  : fmt::format("{} - {}", place, side * runs[0]);
      give(side, {define(start + rest, statements), near.multiple, near.offset});
    }
  }
  return source;
}

Column block_holding(const Column& column, std::int64_t block, Statements& statements) {
  const auto new_span = [&](std::int64_t span) -> std::int64_t {
    if (block % span == 0) return 1;
    return span % block == 0 ? span / block : 0;
  };
  if (column.multiple % block == 0)
    return with_spans(rescaled(column, block, 1, column.offset / block, statements), column, new_span);
  const Column near = within_run(column, block, statements);
  Column number = with_spans({define(fmt::format("{} / {}", near.base, block), statements), 1}, column, new_span);
  if (column.is_own) number.own_base = column.base, number.own_block = block;
  return number;
}

Column start_of_block(const Column& number, std::int64_t block, Statements& statements) {
  return with_spans(rescaled(number, 1, block, number.offset * block, statements), number,
                    [&](std::int64_t span) { return span * block; });
}

std::optional<Column> share_of_block(const Column& number, std::int64_t block, Statements& statements) {
  const std::int64_t lanes = block / packet_columns;
  const int level = std::countr_zero(static_cast<std::uint64_t>(lanes));
  if (number.spans.at(level) != 1) return std::nullopt;
  Column share{.base = number.own_base, .multiple = packet_columns, .is_own = number.own_block == block};
  if (!share.is_own)
    share.base =
        define(fmt::format("({}) * Column{{{}}} + team.lane() % {} * {}", number.text(), block, lanes, packet_columns),
               statements);
  for (int i = 0; i < std::ssize(share.spans); ++i)
    share.spans[i] = i <= level ? packet_columns << i : number.spans[i] * block;
  return share;
}

}  // namespace stiletto::gpu::standalone
