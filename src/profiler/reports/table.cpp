#include "profiler/reports/table.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "profiler/reports/escaping.h"

namespace stiletto::profiler {
namespace {

constexpr std::string_view column_gap = "  ";

}  // namespace

bool TableLayout::fit(const std::vector<TableCell>& cells) {
  bool changed = !std::ranges::equal(titles_, cells, {}, {}, &TableCell::title);
  if (changed) {
    titles_.resize(cells.size());
    std::ranges::transform(cells, titles_.begin(), &TableCell::title);
    widths_.assign(cells.size(), 0);
  }
  for (std::size_t index = 0; index + 1 < cells.size(); ++index) {
    const TableCell& cell = cells[index];
    const std::size_t width = std::max({cell.least_width, cell.title.size(), printable(cell.text).size()});
    changed |= width > widths_[index];
    widths_[index] = std::max(widths_[index], width);
  }
  return changed;
}

std::size_t TableLayout::start_of_last_column() const {
  return std::reduce(widths_.begin(), widths_.end()) + column_gap.size() * (widths_.size() - 1);
}

std::string TableLayout::titles(const std::vector<TableCell>& cells) const {
  std::vector<TableCell> titles;
  for (const TableCell& cell : cells)
    titles.push_back({.text = std::string(cell.title), .is_number = cell.is_number, .style = Style::bold});
  return line(titles);
}

std::string TableLayout::line(const std::vector<TableCell>& cells) const {
  std::string text;
  for (std::size_t index = 0; index < cells.size(); ++index) {
    const std::string content = printable(cells[index].text), shown = styled(cells[index].style, content);
    const std::string padding(widths_[index] - std::min(content.size(), widths_[index]), ' ');
    text.append(cells[index].is_number ? padding + shown : shown + padding).append(column_gap);
  }
  return text.substr(0, text.find_last_not_of(' ') + 1) + '\n';
}

std::string figure(double value) {
  const int decimals = value >= 100                 ? 1
                       : value >= 1 || !(value > 0) ? 2
                                                    : 2 - static_cast<int>(std::floor(std::log10(value)));
  return fmt::format("{:.{}f}", value, std::min(decimals, 5));
}

}  // namespace stiletto::profiler
