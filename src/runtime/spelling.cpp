#include "runtime/spelling.h"

#include <algorithm>
#include <cstddef>
#include <numeric>

#include "runtime/characters.h"

namespace stiletto {
namespace {

bool same_letter(char left, char right) { return lower_case(left) == lower_case(right); }

// Insertions, deletions, replacements and swaps of neighbours. Only the last three rows of the table are kept.
std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> row(to.size() + 1), previous(row), before_previous(row);
  std::iota(row.begin(), row.end(), 0);
  for (std::size_t i = 1; i <= from.size(); ++i) {
    before_previous.swap(previous);
    previous.swap(row);
    row[0] = i;
    for (std::size_t j = 1; j <= to.size(); ++j) {
      const std::size_t replacement = same_letter(from[i - 1], to[j - 1]) ? 0 : 1;
      row[j] = std::min({previous[j] + 1, row[j - 1] + 1, previous[j - 1] + replacement});
      if (i > 1 && j > 1 && same_letter(from[i - 1], to[j - 2]) && same_letter(from[i - 2], to[j - 1]))
        row[j] = std::min(row[j], before_previous[j - 2] + 1);
    }
  }
  return row.back();
}

}  // namespace

std::optional<std::string_view> nearest_spelling(std::string_view word, const std::vector<std::string_view>& known) {
  std::optional<std::string_view> nearest;
  std::size_t fewest = std::string_view::npos;
  for (const std::string_view name : known) {
    // A third of the letters may be wrong. Beyond that a suggestion is more often noise than help.
    const std::size_t allowed = std::max(word.size(), name.size()) / 3;
    const std::size_t distance = edit_distance(word, name);
    if (distance <= allowed && distance < fewest) {
      nearest = name;
      fewest = distance;
    }
  }
  return nearest;
}

std::string did_you_mean(std::string_view word, const std::vector<std::string_view>& known) {
  const std::optional<std::string_view> nearest = nearest_spelling(word, known);
  return nearest ? "; did you mean '" + std::string(*nearest) + "'?" : "";
}

}  // namespace stiletto
