#pragma once

#include <string_view>
#include <vector>

namespace stiletto::epilogue {

struct Token {
  enum class Kind { number, name, keyword, symbol, separator, end };

  Kind kind;
  std::string_view text;  // A part of the epilogue's text, and so also a position in it.
  double value = 0;       // Of a number.
};

// The last token is an `end`. A `separator` is a semicolon, or a line break outside parentheses.
std::vector<Token> tokenize(std::string_view text);

// Whether `word` is a name in Python's sense: ASCII letters, digits and underscores, no digit first, and no keyword.
bool is_name(std::string_view word);

}  // namespace stiletto::epilogue
