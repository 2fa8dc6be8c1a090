#include "epilogue/diagnostic.h"

#include <algorithm>
#include <cstddef>
#include <string>

#include "runtime/fail.h"

namespace stiletto::epilogue {
namespace {

constexpr std::size_t context_bytes = 56;  // Shown on each side of the caret.

// One printable character for each byte, so that the caret lines up and a terminal sees no control codes.
std::string printable(std::string_view bytes) {
  std::string shown(bytes);
  for (char& letter : shown) {
    if (letter == '\t') letter = ' ';
    if (letter < ' ' || letter > '~') letter = '?';
  }
  return shown;
}

}  // namespace

void throw_at(std::string_view text, std::string_view place, std::string_view message) {
  std::string_view before = text.substr(0, place.data() - text.data());
  std::string_view after = text.substr(before.size());
  const auto line = std::ranges::count(before, '\n') + 1;
  if (line > 1) before.remove_prefix(before.rfind('\n') + 1);
  after = after.substr(0, after.find_first_of("\r\n"));

  const std::string left = before.size() > context_bytes
                               ? "..." + printable(before.substr(before.size() - context_bytes))
                               : printable(before);
  const std::string right = printable(after.substr(0, context_bytes)) + (after.size() > context_bytes ? "..." : "");
  fail(Status::invalid_argument, "epilogue, line {}, column {}: {}\n  {}{}\n  {}^", line, before.size() + 1, message,
       left, right, std::string(left.size(), ' '));
}

}  // namespace stiletto::epilogue
