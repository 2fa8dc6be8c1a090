#include "epilogue/lexer.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstddef>

#include "epilogue/diagnostic.h"
#include "epilogue/limits.h"

namespace stiletto::epilogue {
namespace {

// Only `return` means anything here. The others are what someone who writes Python might try.
constexpr std::string_view keywords[] = {"return", "if", "else", "and", "or",     "not",   "for",
                                         "while",  "in", "is",   "def", "lambda", "import"};

// Longer ones come first.
constexpr std::string_view symbols[] = {"**", "<=", ">=", "==", "!=", "+", "-", "*", "/",
                                        "<",  ">",  "=",  "(",  ")",  "[", "]", ",", ":"};

struct Refusal {
  std::string_view symbol, remedy;
};
constexpr Refusal refusals[] = {
    {"^", "write a power with '**'"},
    {"//", "divide with '/', and start a comment with '#'"},
    {"+=", "write 'x = x + y'"},
    {"-=", "write 'x = x - y'"},
    {"*=", "write 'x = x * y'"},
    {"/=", "write 'x = x / y'"},
    {"...", "write x[:, first:end]; a batch needs no subscript"},
    {".", "call a function by its bare name, as in exp(x) or sum(x, axis=-1)"},
    {"@", "the only product is 'acc'"},
    {"~", "write 1 - condition"},
    {"&", "multiply the conditions"},
    {"|", "take the maximum of the conditions"},
};

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

bool is_word_letter(char letter) {
  return (letter >= 'a' && letter <= 'z') || (letter >= 'A' && letter <= 'Z') || letter == '_' || is_digit(letter);
}

bool is_keyword(std::string_view word) { return std::ranges::count(keywords, word) != 0; }

class Lexer {
 public:
  explicit Lexer(std::string_view text) : text_(text), rest_(text) {}

  Token next() {
    skip_blanks();
    if (rest_.empty()) return {Token::Kind::end, rest_};
    const char first = rest_.front();
    if (first == '\n' || first == ';') return {Token::Kind::separator, take(1)};
    if (is_digit(first) || (first == '.' && rest_.size() > 1 && is_digit(rest_[1]))) return number();
    if (first == '"' || first == '\'') return string();
    if (!is_word_letter(first)) return symbol();
    const std::string_view word = take(end_of_word(0));
    return {is_keyword(word) ? Token::Kind::keyword : Token::Kind::name, word};
  }

 private:
  std::string_view take(std::size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }

  std::size_t end_of_word(std::size_t position) const {
    while (position < rest_.size() && is_word_letter(rest_[position])) ++position;
    return position;
  }

  void skip_blanks() {
    while (!rest_.empty()) {
      const char first = rest_.front();
      if (first == '#') {
        take(rest_.find('\n'));
      } else if (rest_.starts_with("\\\n") || rest_.starts_with("\\\r\n")) {
        take(rest_.find('\n') + 1);
      } else if (first == ' ' || first == '\t' || first == '\r' || (first == '\n' && open_parentheses_ > 0)) {
        take(1);
      } else {
        return;
      }
    }
  }

  Token number() {
    double value = 0;
    const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    const std::size_t length = end - rest_.data();
    const std::string_view word = take(end_of_word(length));
    const bool is_imaginary = word.substr(length) == "j" || word.substr(length) == "J";
    if (word.size() != length && !is_imaginary)
      fail_at(text_, word, "'{}' is not a number; write one like 2, 0.5, 1e-6 or 2j", word);
    if (error != std::errc()) fail_at(text_, word, "{} is outside the range of f32, and of f64", word);
    return {is_imaginary ? Token::Kind::imaginary : Token::Kind::number, word, value};
  }

  // Quotes only ever hold a word, so there are no escapes.
  Token string() {
    const std::size_t end = end_of_word(1);
    if (end == rest_.size() || rest_[end] != rest_.front())
      fail_at(text_, rest_, "quotes hold just the name of a type or of a rounding, such as 'e4m3'");
    return {Token::Kind::string, take(end + 1)};
  }

  Token symbol() {
    for (const Refusal& refusal : refusals)
      if (rest_.starts_with(refusal.symbol))
        fail_at(text_, rest_, "'{}' is not part of the epilogue language; {}", refusal.symbol, refusal.remedy);
    for (const std::string_view known : symbols) {
      if (!rest_.starts_with(known)) continue;
      if (known == "(" || known == "[") ++open_parentheses_;
      if (known == ")" || known == "]") --open_parentheses_;
      return {Token::Kind::symbol, take(known.size())};
    }
    const auto byte = static_cast<unsigned char>(rest_.front());
    if (byte > ' ' && byte <= '~') fail_at(text_, rest_, "'{}' is not part of the epilogue language", rest_.front());
    fail_at(text_, rest_, "unexpected byte 0x{:02x}; outside comments, write only printable ASCII", byte);
  }

  std::string_view text_, rest_;
  int open_parentheses_ = 0;
};

}  // namespace

std::vector<Token> tokenize(std::string_view text) {
  if (text.size() > max_text_bytes)
    fail_at(text, text.substr(max_text_bytes), "the text has {} bytes, but at most {} are accepted", text.size(),
            max_text_bytes);
  Lexer lexer(text);
  std::vector<Token> tokens = {lexer.next()};
  while (tokens.back().kind != Token::Kind::end) tokens.push_back(lexer.next());
  return tokens;
}

bool is_blank(std::string_view text) {
  return std::ranges::all_of(tokenize(text), [](const Token& token) {
    return token.kind == Token::Kind::separator || token.kind == Token::Kind::end;
  });
}

bool fits_f32(double number) {
  // Halfway points: anything beyond them rounds to zero, or to infinity.
  return number == 0 || (std::abs(number) > 0x1p-150 && std::abs(number) < 0x1.ffffffp127);
}

bool is_name(std::string_view word) {
  return !word.empty() && !is_digit(word.front()) && std::ranges::all_of(word, is_word_letter) && !is_keyword(word);
}

}  // namespace stiletto::epilogue
