#pragma once

#include <string_view>
#include <vector>

namespace stiletto::epilogue {

struct Token {
  enum class Kind { number, imaginary, name, keyword, string, symbol, separator, end };

  Kind kind;
  std::string_view text;  // A part of the epilogue's text, and so also a position in it.
  double value = 0;       // Of a number, also of one such as 2j.
};

// The last token is an `end`. A `separator` is a semicolon, or a line break outside parentheses and brackets.
std::vector<Token> tokenize(std::string_view text);

// Whether the text has no statement.
bool is_blank(std::string_view text);

// Whether `word` is a name in Python's sense: ASCII letters, digits and underscores, no digit first, and no keyword.
bool is_name(std::string_view word);

// Whether a number rounds to an F32 that is finite, and 0 only if the number is.
bool fits_f32(double number);

}  // namespace stiletto::epilogue
