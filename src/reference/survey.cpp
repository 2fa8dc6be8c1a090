#include "reference/survey.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <mutex>

#include "reference/sums.h"
#include "reference/views.h"

namespace stiletto::reference {
namespace {

constexpr i64 slab_elements = i64{1} << 22;

struct Census {
  Survey survey;
  i64 count = 0, sign_total = 0;

  void add(double value) {
    merge({.survey = {grain_of(value), std::abs(value)}, .count = 1, .sign_total = int{value > 0} - int{value < 0}});
  }
  void merge(const Census& other) {
    survey.grain = std::min(survey.grain, other.survey.grain);
    survey.largest = std::max(survey.largest, other.survey.largest);
    count += other.count;
    sign_total += other.sign_total;
  }
};

void count_slab(const TensorView& slab, Census& total) {
  const ResidentMatrix matrix(slab);
  const i64 columns = slab.shape[1];
  std::mutex mutex;
  for_each_band(slab.shape[0], columns, [&](i64 first_row, i64 end_row) {
    Census band;
    for (i64 row = first_row; row < end_row; ++row)
      for (i64 column = 0; column < columns; ++column) band.add(matrix.at(row, column));
    const std::scoped_lock lock(mutex);
    total.merge(band);
  });
}

}  // namespace

double grain_of(double value) {
  if (!std::isfinite(value)) return 0;
  const double size = std::abs(value);
  const auto bits = std::bit_cast<std::uint64_t>(size);
  constexpr std::uint64_t mantissa = (std::uint64_t{1} << 52) - 1;
  // Clearing the mantissa's lowest set bit takes the grain away; a power of two has no such bit.
  const double grain = (bits & mantissa) == 0 ? size : size - std::bit_cast<double>(bits & (bits - 1));
  return size == 0 ? Survey{}.grain : std::min(grain, Survey{}.grain);
}

Survey survey(const TensorView& view, double least_grain) {
  // The order does not matter, so the slabs follow memory.
  const TensorView ordered = runs_down_columns(view) ? view.transposed() : view;
  const auto length = [&](int axis) -> i64 { return ordered.shape.rank() < -axis ? 1 : ordered.shape[axis]; };
  const i64 rows = length(-2), columns = length(-1);
  if (columns == 0) return {};

  const i64 height = divide_up(slab_elements, columns);
  Census census;
  for (i64 entry = 0; entry < length(-3); ++entry)
    for (i64 row = 0; row < rows && census.survey.grain >= least_grain; row += height)
      count_slab(window_of(ordered, {entry, row, 0, std::min(height, rows - row), columns}), census);

  return {
      .grain = census.survey.grain >= least_grain ? census.survey.grain : 0,
      .largest = census.survey.largest,
      .sign_bias = std::abs(static_cast<double>(census.sign_total)) / static_cast<double>(std::max(census.count, 1LL))};
}

}  // namespace stiletto::reference
