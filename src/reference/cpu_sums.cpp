// A task owns a tile of the panel. For each `peak_interval` values of K it decodes the tile's rows of both factors into
// float64 strips, and multiplies them twice: once the values and once the magnitudes.
#include "reference/cpu_sums.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "runtime/threads.h"
#include "runtime/vector_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "reference/cpu_sums.cpp"
#include <hwy/foreach_target.h>  // Must precede highway.h.
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace stiletto::reference::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;
using Doubles = hn::CappedTag<double, 8>;
using Vector = hn::Vec<Doubles>;

// Six rows of two vectors fill AVX2's registers.
constexpr i64 strip_rows = 6;
constexpr i64 tile_rows = 44 * strip_rows, tile_columns = 256;

// Rows of a factor for one step of K, in strips of `width` rows: [strip][depth][row of the strip].
class Strips {
 public:
  Strips(const PanelProduct& product, const Factor& factor, i64 first_row, i64 rows, i64 width)
      : product_(product),
        factor_(factor),
        first_row_(first_row),
        rows_(rows),
        width_(width),
        values_(round_up(rows, width) * peak_interval),
        magnitudes_(values_.size()) {}

  HWY_FLATTEN void decode(i64 first_depth, i64 depth) {
    const Factor factor = factor_;  // A copy, which the stores below cannot alias.
    for (i64 row = 0; row < rows_; ++row) {
      i64 slot = (row - row % width_) * peak_interval + row % width_;
      for (i64 l = 0; l < depth; ++l, slot += width_) {
        const Term term = product_.term(factor, first_row_ + row, first_depth + l);
        values_[slot] = term.element * term.scale;
        magnitudes_[slot] = factor.magnitude_of(term);
      }
    }
  }

  // Of the strip that starts at `row`.
  const double* values(i64 row) const { return &values_[row * peak_interval]; }
  const double* magnitudes(i64 row) const { return &magnitudes_[row * peak_interval]; }

 private:
  const PanelProduct& product_;
  const Factor& factor_;
  i64 first_row_, rows_, width_;
  std::vector<double> values_, magnitudes_;
};

HWY_INLINE void add_products(double a, Vector b_left, Vector b_right, Vector& left, Vector& right) {
  const Vector spread = hn::Set(Doubles(), a);
  left = hn::MulAdd(spread, b_left, left);
  right = hn::MulAdd(spread, b_right, right);
}

HWY_INLINE void add_to_row(Vector left, Vector right, double* row) {
  const Doubles d;
  hn::StoreU(hn::Add(left, hn::LoadU(d, row)), d, row);
  hn::StoreU(hn::Add(right, hn::LoadU(d, row + hn::Lanes(d))), d, row + hn::Lanes(d));
}

// Adds the product of two strips to `sums`, whose rows are `stride` apart. The accumulators have names because some
// targets allow no arrays of vectors.
HWY_NOINLINE void multiply_strips(const double* a, const double* b, i64 depth, double* sums, i64 stride) {
  const Doubles d;
  const Vector zero = hn::Zero(d);
  Vector left0 = zero, left1 = zero, left2 = zero, left3 = zero, left4 = zero, left5 = zero;
  Vector right0 = zero, right1 = zero, right2 = zero, right3 = zero, right4 = zero, right5 = zero;
  for (i64 l = 0; l < depth; ++l, a += strip_rows, b += 2 * hn::Lanes(d)) {
    const Vector b_left = hn::LoadU(d, b), b_right = hn::LoadU(d, b + hn::Lanes(d));
    add_products(a[0], b_left, b_right, left0, right0);
    add_products(a[1], b_left, b_right, left1, right1);
    add_products(a[2], b_left, b_right, left2, right2);
    add_products(a[3], b_left, b_right, left3, right3);
    add_products(a[4], b_left, b_right, left4, right4);
    add_products(a[5], b_left, b_right, left5, right5);
  }
  add_to_row(left0, right0, sums);
  add_to_row(left1, right1, sums + stride);
  add_to_row(left2, right2, sums + 2 * stride);
  add_to_row(left3, right3, sums + 3 * stride);
  add_to_row(left4, right4, sums + 4 * stride);
  add_to_row(left5, right5, sums + 5 * stride);
}

void raise_peaks(const std::vector<double>& values, std::vector<double>& peaks) {
  const Doubles d;
  for (std::size_t i = 0; i < values.size(); i += hn::Lanes(d))
    hn::StoreU(hn::Max(hn::LoadU(d, &peaks[i]), hn::Abs(hn::LoadU(d, &values[i]))), d, &peaks[i]);
}

void sum_tile(const PanelProduct& product, i64 top, i64 left) {
  const Panel& panel = product.panel;
  const i64 rows = std::min(tile_rows, panel.rows - top), columns = std::min(tile_columns, panel.columns - left);
  const i64 strip_columns = 2 * static_cast<i64>(hn::Lanes(Doubles()));
  Strips a(product, product.a, panel.first_row + top, rows, strip_rows);
  Strips b(product, product.b, panel.first_column + left, columns, strip_columns);
  const i64 stride = round_up(columns, strip_columns);
  std::vector<double> values(round_up(rows, strip_rows) * stride), magnitudes(values.size()), peaks(values.size());

  for (i64 first_depth = 0; first_depth < product.k; first_depth += peak_interval) {
    const i64 depth = std::min<i64>(peak_interval, product.k - first_depth);
    a.decode(first_depth, depth);
    b.decode(first_depth, depth);
    for (i64 row = 0; row < rows; row += strip_rows)
      for (i64 column = 0; column < columns; column += strip_columns)
        multiply_strips(a.values(row), b.values(column), depth, &values[row * stride + column], stride);
    raise_peaks(values, peaks);
    for (i64 row = 0; row < rows; row += strip_rows)
      for (i64 column = 0; column < columns; column += strip_columns)
        multiply_strips(a.magnitudes(row), b.magnitudes(column), depth, &magnitudes[row * stride + column], stride);
  }

  for (i64 row = 0; row < rows; ++row) {
    for (i64 column = 0; column < columns; ++column) {
      const i64 i = row * stride + column;
      product.store(top + row, left + column, {values[i], magnitudes[i], peaks[i]});
    }
  }
}

void sum_panel(const PanelProduct& product) {
  const i64 across = divide_up(product.panel.columns, tile_columns);
  parallel_for(divide_up(product.panel.rows, tile_rows) * across,
               [&](i64 tile) { sum_tile(product, tile / across * tile_rows, tile % across * tile_columns); });
}

}  // namespace
}  // namespace stiletto::reference::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace stiletto::reference {

HWY_EXPORT(sum_panel);

void sum_on_cpu(const PanelProduct& product) { HWY_DYNAMIC_DISPATCH(sum_panel)(product); }

}  // namespace stiletto::reference
#endif
