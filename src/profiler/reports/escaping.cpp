#include "profiler/reports/escaping.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

namespace stiletto::profiler {
namespace {

// The bytes of the printable character that `text` starts with, or 0.
std::size_t printable_length(std::string_view text) {
  const auto first = static_cast<unsigned char>(text.front());
  if (first < 0x80) return first >= ' ' && first != 0x7f ? 1 : 0;
  const auto length = static_cast<std::size_t>(std::countl_one(first));
  if (length < 2 || length > 4 || length > text.size()) return 0;
  char32_t code = first & (0x7f >> length);
  for (const char next : text.substr(1, length - 1)) {
    if ((next & 0xc0) != 0x80) return 0;
    code = code << 6 | (next & 0x3f);
  }
  constexpr char32_t least[] = {0, 0, 0xa0, 0x800, 0x10000};  // Below 0xa0 lies the second set of controls.
  const bool is_surrogate = code >= 0xd800 && code <= 0xdfff;
  const bool upsets_lines = (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
  const bool is_outside_xml = code == 0xfffe || code == 0xffff || code > 0x10ffff;
  return code < least[length] || is_surrogate || upsets_lines || is_outside_xml ? 0 : length;
}

template <class Replace>
std::string with_replaced(std::string_view text, std::string_view special, const Replace& replace) {
  std::string result;
  for (const char letter : printable(text)) {
    if (special.find(letter) == std::string_view::npos) {
      result += letter;
    } else {
      result += replace(letter);
    }
  }
  return result;
}

}  // namespace

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const std::size_t length = printable_length(text);
    if (length == 0) result += fmt::format("\\x{:02x}", static_cast<unsigned char>(text.front()));
    result += text.substr(0, length);
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return result;
}

std::string csv_cell(std::string_view text) {
  constexpr auto nowhere = std::string_view::npos;
  const std::string_view start = text.substr(std::min(text.find_first_not_of(' '), text.size()));
  const bool is_number = start.find_first_not_of("0123456789.", 1) == nowhere;
  const bool is_formula = start.find_first_of("=@") == 0 || (start.find_first_of("+-") == 0 && !is_number);
  const std::string cell = (is_formula ? "'" : "") + with_replaced(text, "\"", [](char) { return "\"\""; });
  // Many readers take a line that starts with one of the last two for a remark.
  return text.find_first_of(",;\"") != nowhere || start.find_first_of("#`") == 0 ? '"' + cell + '"' : cell;
}

std::string xml_text(std::string_view text) {
  return with_replaced(text, "<>&\"", [](char letter) { return fmt::format("&#{};", int{letter}); });
}

std::string script_string(std::string_view text) {
  return '"' + with_replaced(text, "<>&\"\\", [](char letter) { return fmt::format("\\u{:04x}", int{letter}); }) + '"';
}

}  // namespace stiletto::profiler
