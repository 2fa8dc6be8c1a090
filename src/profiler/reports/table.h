// A table whose lines are printed as they come.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "profiler/reports/terminal.h"

namespace stiletto::profiler {

struct TableCell {
  std::string_view title;
  std::string text;
  std::size_t least_width = 0;  // Room for the rows to come.
  bool is_number = false;
  Style style = Style::plain;
};

class TableLayout {
 public:
  // Makes room for `cells`. True if that changed the columns, so that their titles are due again. The last has no
  // width.
  bool fit(const std::vector<TableCell>& cells);

  std::size_t start_of_last_column() const;

  // Each ends its line.
  std::string titles(const std::vector<TableCell>& cells) const;
  std::string line(const std::vector<TableCell>& cells) const;

 private:
  std::vector<std::string_view> titles_;
  std::vector<std::size_t> widths_;
};

// Three significant digits at least, and no exponent.
std::string figure(double value);

}  // namespace stiletto::profiler
