#include "cpu/interpreter.h"

#include <algorithm>
#include <memory>
#include <type_traits>
#include <utility>

#include "cpu/leaves.h"
#include "cpu/roundings.h"

namespace stiletto::cpu {
namespace {

using namespace epilogue;

// So many that a tensor whose columns are contiguous is read a cache line at a time.
constexpr std::int64_t rows_for_crossing = 16;

template <class Real>
void copy(const Real* from, const Piece& piece, Real* to) {
  if (piece.to_stride == 1 && piece.from_stride == 1) {
    std::copy_n(from, piece.count, to);
  } else if (piece.to_stride == 1 && piece.from_stride == 0) {
    repeat(*from, piece.count, to);
  } else {
    for (std::int64_t i = 0; i < piece.count; ++i) to[i * piece.to_stride] = from[i * piece.from_stride];
  }
}

}  // namespace

template <class Real>
Interpreter<Real>::Interpreter(const Kernels& kernels, const BoundPass& pass, bool transposed, std::int64_t most_rows,
                               std::int64_t least_rows)
    : kernels_(kernels),
      pass_(pass),
      transposed_(transposed),
      most_rows_(most_rows),
      least_rows_(std::max(least_rows, pass.crosses_rows(transposed) ? rows_for_crossing : 1)) {}

template <class Real>
void Interpreter<Real>::finish(const Tile& tile, Rows<Real> sums) {
  const std::int64_t height = aim(tile);
  const std::optional<Rows<Real>> direct = direct_output(tile);
  for (std::int64_t row = 0; row < tile.region.rows; row += height) {
    Tile band = tile;
    band.region.row += row;
    band.region.rows = std::min(height, tile.region.rows - row);
    if (direct) {
      const Rows<Real> own = std::exchange(values_.back().data, direct->from(band.region.row, band.region.column));
      evaluate(band, sums.from(row, 0));
      values_.back().data = own;
      continue;
    }
    evaluate(band, sums.from(row, 0));
    for (int index = 0; index < std::ssize(program_.outputs); ++index)
      pass_.store(kernels_, index, band, output(index));
  }
}

// The one output, if the last step can write whole vectors straight into it.
template <class Real>
std::optional<Rows<Real>> Interpreter<Real>::direct_output(const Tile& tile) const {
  const Step& last = program_.steps.back();
  const auto* apply = std::get_if<Apply>(&pass_.graph().nodes[last.node]);
  const bool fits = program_.outputs.size() == 1 && apply != nullptr && !is_sums_times_one(*apply) &&
                    last.columns == tile.region.column_range() && last.columns.count % max_lanes == 0;
  return fits && pass_.stores_all_in_place() ? as_rows<Real>(pass_.output(0, tile)) : std::nullopt;
}

template <class Real>
std::int64_t Interpreter<Real>::aim(const Tile& tile) {
  const Range columns = {tile.region.column, tile.region.columns};
  if (columns == columns_) return program_.band_rows;
  columns_ = columns;
  program_ = program_for(pass_.graph(), transposed_, columns, least_rows_, most_rows_);
  memory_.resize(std::max<std::size_t>(memory_.size(), program_.values + max_lanes));
  void* aligned = memory_.data();
  std::size_t room = memory_.size() * sizeof(Real);
  std::align(max_lanes * sizeof(Real), program_.values * sizeof(Real), aligned, room);
  values_.clear();
  for (const Step& step : program_.steps) values_.push_back({{static_cast<Real*>(aligned) + step.offset, step.pitch}});
  return program_.band_rows;
}

template <class Real>
void Interpreter<Real>::evaluate(const Tile& band, Rows<Real> sums) {
  sums_ = sums;
  for (std::size_t index = 0; index < values_.size(); ++index) {
    const Step& step = program_.steps[index];
    Range rows = {band.region.row, band.region.rows};
    if (step.row_block != 1)
      rows = {rows.first / step.row_block, (rows.end() - 1) / step.row_block - rows.first / step.row_block + 1};
    Value& value = values_[index];
    if (step.row_block != 1 && value.batch == band.batch && value.rows == rows) continue;  // Such as a bias.
    value.batch = band.batch;
    value.rows = rows;
    run(step, value);
    // Where it broadcasts, it is read as one whole vector.
    if (step.columns.count == 1)
      for (std::int64_t row = 0; row < rows.count; ++row) std::fill_n(value.data[row], max_lanes, *value.data[row]);
  }
}

template <class Real>
void Interpreter<Real>::run(const Step& step, Value& value) {
  const std::int64_t rows = value.rows.count, columns = step.columns.count;
  const Rows<Real> to = value.data;
  if constexpr (std::is_same_v<Real, float>)
    if (step.activation) {
      const std::array<Lanes<float>, 3> terms = operands_of(step);
      return kernels_.activate(*step.activation, terms[0], terms[1], rows, columns, to);
    }
  const Tile tile = {value.batch, {value.rows.first, step.columns.first, rows, columns}, transposed_};
  std::visit(Match{
                 [&](const Accumulator&) { value.data = sums_; },
                 [&](const Apply& apply) {
                   if (is_sums_times_one(apply)) {
                     value.data = sums_;
                   } else {
                     kernels_.loops<Real>().apply(apply.primitive, operands_of(step), rows, columns, to);
                   }
                 },
                 [&](const Cast& cast) {
                   const std::array<Lanes<Real>, 3> operands = operands_of(step);
                   round_values(cast, operands[0], operands[1], rows, columns, to);
                 },
                 [&](const Scale& scale) { choose_scales(scale, operands_of(step)[0], rows, columns, to); },
                 [&](const Take&) { move(step, value); },
                 [&](const Join&) { move(step, value); },
                 [&](const Spread&) { move(step, value); },
                 [](const Reduce& /*finished by an earlier pass*/) {},
                 [&](const auto& leaf) { Leaves<Real>{kernels_, pass_, tile, to}(leaf); },
             },
             pass_.graph().nodes[step.node]);
}

// Most calls have an alpha of 1.
template <class Real>
bool Interpreter<Real>::is_sums_times_one(const Apply& apply) const {
  const std::vector<Node>& nodes = pass_.graph().nodes;
  if (apply.primitive != Primitive::multiply || !std::holds_alternative<Accumulator>(nodes[apply.operands[0]]))
    return false;
  const auto* load = std::get_if<Load>(&nodes[apply.operands[1]]);
  return load != nullptr && pass_.is_number(load->input) && pass_.number(load->input) == 1;
}

template <class Real>
void Interpreter<Real>::move(const Step& step, const Value& value) const {
  for (const Piece& piece : step.pieces) {
    const Rows<Real> from = rows_of(piece), to = value.data.from(0, piece.to - step.columns.first);
    const std::int64_t first_held = values_[piece.source].rows.first;
    for (std::int64_t row = 0; row < value.rows.count; ++row)
      copy(from[piece.row_block == 1 ? row : (value.rows.first + row) / piece.row_block - first_held], piece, to[row]);
  }
}

template <class Real>
Rows<Real> Interpreter<Real>::rows_of(const Piece& piece) const {
  return values_[piece.source].data.from(0, piece.from - program_.steps[piece.source].columns.first);
}

template <class Real>
std::array<Lanes<Real>, 3> Interpreter<Real>::operands_of(const Step& step) const {
  std::array<Lanes<Real>, 3> operands;
  std::ranges::transform(step.pieces, operands.begin(), [&](const Piece& piece) {
    const Rows<Real> rows = rows_of(piece);
    return Lanes<Real>{rows.data, piece.row_block == 1 ? rows.pitch : 0, piece.from_stride == 0 ? 0 : -1};
  });
  return operands;
}

template class Interpreter<float>;
template class Interpreter<double>;

}  // namespace stiletto::cpu
