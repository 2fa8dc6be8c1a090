#include "reference/survey.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "runtime/threads.h"

namespace stiletto::reference {
namespace {

// A task takes a band of rows, and a slab is the least that is looked at.
constexpr i64 band_rows = 16, slab_bands = 16;

struct Census {
  Survey survey;
  i64 count = 0, sign_total = 0;

  void add(const Term& term) {
    const double value = term.element * term.scale;
    merge({{grain_of(term.element), grain_of(term.scale), std::abs(term.element)}, 1, int{value > 0} - int{value < 0}});
  }
  void merge(const Census& other) {
    survey.grain = std::min(survey.grain, other.survey.grain);
    survey.scale_grain = std::min(survey.scale_grain, other.survey.scale_grain);
    survey.largest = std::max(survey.largest, other.survey.largest);
    count += other.count;
    sign_total += other.sign_total;
  }
};

[[gnu::flatten]] Census count_band(const Factor& factor, Range rows, i64 depth) {
  Census census;
  for (i64 l = 0; l < depth; ++l)
    for (i64 row = rows.first; row < rows.end; ++row) census.add(factor.at(row, l));
  return census;
}

}  // namespace

Survey survey(const Factor& factor, std::span<const Range> rows, std::int64_t depth, bool only_signs) {
  std::vector<Range> bands;
  for (const Range& range : rows)
    for (std::int64_t row = range.first; row < range.end; row += band_rows)
      bands.push_back({row, std::min<std::int64_t>(row + band_rows, range.end)});

  Census total;
  for (i64 first = 0; first < std::ssize(bands); first += slab_bands) {
    std::vector<Census> parts(std::min<i64>(slab_bands, std::ssize(bands) - first));
    parallel_for(std::ssize(parts), [&](i64 band) { parts[band] = count_band(factor, bands[first + band], depth); });
    for (const Census& part : parts) total.merge(part);
    if (only_signs || !total.survey.is_whole()) break;
  }
  total.survey.sign_bias =
      std::abs(static_cast<double>(total.sign_total)) / static_cast<double>(std::max(total.count, 1LL));
  return total.survey;
}

}  // namespace stiletto::reference
