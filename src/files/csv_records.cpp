#include "files/csv_records.h"

#include <algorithm>

#include "files/elements.h"
#include "numeric/names.h"
#include "runtime/characters.h"
#include "runtime/fail.h"

namespace stiletto::files {
namespace {

constexpr auto nowhere = std::string_view::npos;

// Excel's "Unicode text", and what Windows PowerShell redirects. Halves of surrogate pairs are encoded by themselves,
// which is harmless, since no number has one.
std::string from_utf16(std::string_view file, bool big_endian) {
  std::string text;
  if (file.size() % 2 != 0) fail(Status::invalid_argument, "it is UTF-16, but ends within a letter; copy it again");
  for (std::size_t at = 0; at < file.size(); at += 2) {
    const auto byte = [&](bool second) { return static_cast<unsigned char>(file[at + (second ? 1 : 0)]); };
    const int unit = byte(!big_endian) << 8 | byte(big_endian);
    const int continuations = unit < 0x80 ? 0 : unit < 0x800 ? 1 : 2;
    constexpr int leading_bits[] = {0, 0xc0, 0xe0};
    text += static_cast<char>(leading_bits[continuations] | unit >> 6 * continuations);
    for (int left = continuations - 1; left >= 0; --left) text += static_cast<char>(0x80 | (unit >> 6 * left & 0x3f));
  }
  return text;
}

std::string_view first_line(std::string_view text) { return text.substr(0, text.find('\n')); }

// "#N/A" and "#DIV/0!" are cells.
bool is_remark(std::string_view line) {
  line = trim(line);
  return line == "#" || line.starts_with("# ") || line.starts_with("```");
}

bool has_number(std::string_view line) {
  const std::string lower = lower_case(line);
  return lower.find_first_of("0123456789") != nowhere || lower.find("nan") != nowhere || lower.find("inf") != nowhere;
}

// Titles and headers have separators of their own, so the data's is sought in the last line with a number.
std::string_view last_line_of_data(std::string_view text) {
  while (!text.empty()) {
    const std::size_t start = text.rfind('\n') + 1;
    const std::string_view line = text.substr(start);
    if (has_number(line) && !is_remark(line)) return line;
    text = text.substr(0, std::max<std::size_t>(start, 1) - 1);
  }
  return {};
}

char separator_of(std::string_view line, bool comma_may_separate) {
  std::string outside_quotes;
  bool is_quoted = false;
  for (const char letter : trim(line)) {
    is_quoted = is_quoted != (letter == '"');
    // Blanks after a comma only pad.
    const bool pads = (letter == ' ' || letter == '\t') && outside_quotes.ends_with(',');
    if (!is_quoted && !pads) outside_quotes += letter;
  }
  // A separator at the end counts last: the one in "1,2;" ends a row of MATLAB's, and must not make that 1.2.
  const std::string_view whole = outside_quotes;
  for (const std::string_view part : {trim(whole, " \t,;"), whole})
    for (const char candidate : {';', '\t', ',', ' '})
      if (part.find(candidate) != nowhere && (candidate != ',' || comma_may_separate)) return candidate;
  return comma_may_separate ? ',' : ';';
}

}  // namespace

std::string plain_text(std::string_view file) {
  std::string decoded;
  if (file.starts_with("\xff\xfe") || file.starts_with("\xfe\xff")) {
    decoded = from_utf16(file, file.front() == '\xfe');
    file = decoded;
  }
  if (file.find('\0') != nowhere)
    fail(Status::invalid_argument, "it holds zero bytes, so it is not text that can be read; save it as UTF-8 CSV");
  constexpr std::string_view byte_order_mark = "\xef\xbb\xbf", minus = "\xe2\x88\x92";
  if (file.starts_with(byte_order_mark)) file.remove_prefix(byte_order_mark.size());

  std::string text;
  text.reserve(file.size());
  while (!file.empty()) {
    const bool is_minus = file.starts_with(minus);
    text += is_minus ? '-' : file.front() == '\r' ? '\n' : file.front();
    file.remove_prefix(is_minus ? minus.size() : file.starts_with("\r\n") ? 2 : 1);
  }
  return text;
}

RecordReader::RecordReader(std::string_view text, std::int64_t skipped_lines, bool decimal_comma) : rest_(text) {
  const std::string_view hint = first_line(text);  // Excel's, as in "sep=;".
  const bool has_hint = hint.starts_with("sep=") && hint.size() == 5;
  while (!rest_.empty() && line_ <= std::max<std::int64_t>(skipped_lines, has_hint ? 1 : 0)) skip_line();
  const bool comma_may_separate = !decimal_comma || rest_.find("\",") != nowhere || rest_.find(",\"") != nowhere;
  separator_ = has_hint ? hint.back() : separator_of(last_line_of_data(rest_), comma_may_separate);
}

void RecordReader::skip_line() {
  rest_.remove_prefix(std::min(first_line(rest_).size() + 1, rest_.size()));
  ++line_;
}

void RecordReader::skip_blanks() {
  while (rest_.starts_with(' ') || (rest_.starts_with('\t') && separator_ != '\t')) rest_.remove_prefix(1);
}

// Stops at the separator or the line end that follows the cell.
std::string_view RecordReader::take_cell() {
  const auto ends_cell = [this](char letter) {
    return letter == separator_ || letter == '\n' || (letter == '\t' && separator_ == ' ');
  };
  skip_blanks();
  if (!rest_.starts_with('"')) {
    const std::string_view cell = rest_.substr(0, std::ranges::find_if(rest_, ends_cell) - rest_.begin());
    rest_.remove_prefix(cell.size());
    return trim(cell);
  }

  std::size_t closing = rest_.find('"', 1);
  while (closing != nowhere && rest_.substr(closing).starts_with("\"\"")) closing = rest_.find('"', closing + 2);
  if (closing == nowhere)
    fail(Status::invalid_argument, "line {}: the quote before {} is never closed; close it", line_,
         in_quotes(first_line(rest_.substr(1))));
  const std::string_view cell = rest_.substr(1, closing - 1);
  line_ += std::ranges::count(cell, '\n');
  rest_.remove_prefix(closing + 1);
  if (separator_ != ' ') skip_blanks();
  if (!rest_.empty() && !ends_cell(rest_.front()))
    fail(Status::invalid_argument, "line {}: {} follows a closing quote; put the whole cell in quotes", line_,
         in_quotes(first_line(rest_)));
  return trim(cell);
}

bool RecordReader::next(Record& record) {
  empty_line_ = 0;
  for (; !rest_.empty(); skip_line()) {
    if (is_remark(first_line(rest_))) continue;
    record.line = line_;
    record.cells.assign(1, take_cell());
    while (!rest_.empty() && !rest_.starts_with('\n')) {
      if (record.cells.size() == max_csv_columns)
        fail(Status::invalid_argument, "line {} has more than {} cells; use a .npy file", line_, max_csv_columns);
      rest_.remove_prefix(1);
      record.cells.push_back(take_cell());
    }
    while (!record.cells.empty() && record.cells.back().empty()) record.cells.pop_back();
    if (!record.cells.empty()) {
      skip_line();
      return true;
    }
    if (empty_line_ == 0) empty_line_ = record.line;
  }
  return false;
}

}  // namespace stiletto::files
