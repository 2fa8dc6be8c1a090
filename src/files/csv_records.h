// The text of a CSV file, cut into rows of cells.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace stiletto::files {

inline constexpr std::size_t max_csv_columns = 1 << 22;

// UTF-8 without a byte-order mark, with '\n' for every kind of line end and '-' for the typographic minus.
std::string plain_text(std::string_view file);

struct Record {
  std::int64_t line = 0;  // From 1.
  // Without quotes and the blanks around them. The last is not empty.
  std::vector<std::string_view> cells;
};

// Passes over empty rows, comments and Markdown's code fences. A copy reads on from the same place.
class RecordReader {
 public:
  // `text` is plain. A comma that is the decimal mark separates only where cells are quoted.
  RecordReader(std::string_view text, std::int64_t skipped_lines, bool decimal_comma);

  // ',', ';', '\t', or ' ' for any run of blanks.
  char separator() const { return separator_; }

  // False at the end.
  bool next(Record& record);

  // The first of the empty rows just before the latest record, or 0 if there was none.
  std::int64_t empty_line() const { return empty_line_; }

 private:
  void skip_line();
  void skip_blanks();
  std::string_view take_cell();

  std::string_view rest_;
  std::int64_t line_ = 1, empty_line_ = 0;
  char separator_ = ',';
};

}  // namespace stiletto::files
