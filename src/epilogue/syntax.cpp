#include "epilogue/syntax.h"

#include <algorithm>
#include <cstddef>
#include <initializer_list>
#include <utility>

#include "epilogue/diagnostic.h"
#include "epilogue/lexer.h"
#include "epilogue/limits.h"

namespace stiletto::epilogue {
namespace {

using Kind = Expression::Kind;

// Recursive descent, with one function for each rule of the grammar.
class Reader {
 public:
  explicit Reader(std::string_view text) : text_(text), tokens_(tokenize(text)) {}

  Program program() {
    if (!find_statement()) return {{}, {Kind::name, "acc"}};
    std::vector<Assignment> assignments;
    do {
      const bool returns = accept("return");
      Expression first = list();
      if (returns || !accept("=")) return {std::move(assignments), last_statement(std::move(first))};
      assignments.push_back(assignment_to(std::move(first)));
    } while (find_statement());
    fail_at(text_, peek().text, "the epilogue has no output; end it with an expression, or with 'return'");
  }

 private:
  const Token& peek(std::size_t ahead = 0) const { return tokens_[std::min(position_ + ahead, tokens_.size() - 1)]; }
  const Token& take() { return tokens_[position_++]; }
  bool at_statement_end() const { return peek().kind == Token::Kind::separator || peek().kind == Token::Kind::end; }

  bool accept(std::string_view symbol) {
    if (peek().text != symbol) return false;
    ++position_;
    return true;
  }

  bool find_statement() {
    while (peek().kind == Token::Kind::separator) take();
    return peek().kind != Token::Kind::end;
  }

  [[noreturn]] void unexpected(std::string_view expected) const {
    const std::string_view found = peek().text;
    if (found == "if") fail_at(text_, found, "'if' is not part of the epilogue language; write where(condition, a, b)");
    if (peek().kind == Token::Kind::keyword && found != "return")
      fail_at(text_, found, "'{}' is not part of the epilogue language", found);
    if (found.empty() || found == "\n")
      fail_at(text_, found, "expected {}, but the {} ends here", expected, found.empty() ? "text" : "line");
    fail_at(text_, found, "expected {}, but found '{}'", expected, found);
  }

  void close(const Token& opening) {
    const std::string_view closing = opening.text == "(" ? ")" : "]";
    if (accept(closing)) return;
    if (at_statement_end()) fail_at(text_, opening.text, "this '{}' is never closed", opening.text);
    unexpected(fmt::format("an operator, ',' or '{}'", closing));
  }

  void end_statement() const {
    if (!at_statement_end()) unexpected("an operator or the end of the statement");
  }

  Assignment assignment_to(Expression target) {
    for (const Expression& element : elements_of(target))
      if (element.kind != Kind::name)
        fail_at(text_, element.start, "only a name can be assigned to; to compare, use '=='");
    Expression value = list();
    end_statement();
    return {std::move(target), std::move(value)};
  }

  Expression last_statement(Expression result) {
    end_statement();
    if (find_statement())
      fail_at(text_, result.start,
              "only the last statement gives the output; assign this value to a name, or remove what follows it");
    return result;
  }

  Expression list() {
    Expression first = comparison();
    if (peek().text != ",") return first;
    Expression tuple = begin_with(Kind::tuple, std::move(first));
    while (accept(",") && !at_statement_end() && peek().text != ")" && peek().text != "=")
      tuple.operands.push_back(comparison());
    return tuple;
  }

  static Expression begin_with(Kind kind, Expression first) {
    Expression whole{kind, first.start};
    whole.operands.push_back(std::move(first));
    return whole;
  }

  Expression run(Kind kind, std::initializer_list<std::string_view> operators, Expression (Reader::*operand)()) {
    const auto at_operator = [&] { return std::ranges::count(operators, peek().text) != 0; };
    Expression first = (this->*operand)();
    if (!at_operator()) return first;
    Expression whole = begin_with(kind, std::move(first));
    while (at_operator()) {
      whole.operators.push_back(take().text);
      whole.operands.push_back((this->*operand)());
    }
    return whole;
  }

  Expression comparison() { return run(Kind::comparison, {"<", "<=", ">", ">=", "==", "!="}, &Reader::sum); }
  Expression sum() { return run(Kind::arithmetic, {"+", "-"}, &Reader::product); }
  Expression product() { return run(Kind::arithmetic, {"*", "/"}, &Reader::nested); }

  void descend() {
    if (depth_++ > max_nesting)
      fail_at(text_, peek().text, "expressions are nested more than {} deep; assign a part to a name", max_nesting);
    deepest_ = std::max(deepest_, depth_);
  }

  // Every cycle of the grammar passes through here.
  Expression nested() {
    const int outer_depth = depth_;
    descend();
    Expression inner = signed_power();
    depth_ = outer_depth;
    return inner;
  }

  Expression signed_power() {
    Expression negation{Kind::negation, peek().text};
    if (accept("+")) return nested();
    if (accept("-")) {
      negation.operands.push_back(nested());
      return negation;
    }
    Expression base = primary();
    if (!accept("**")) return base;
    Expression power = begin_with(Kind::power, std::move(base));
    power.operands.push_back(nested());
    return power;
  }

  Expression primary() {
    const int deepest_before = std::exchange(deepest_, depth_);
    Expression whole = atom();
    while (peek().text == "[") {
      depth_ = deepest_;  // A subscript wraps all that came before it.
      descend();
      const Token& opening = take();
      whole = begin_with(Kind::subscript, std::move(whole));
      whole.operands.push_back(item());
      while (accept(",")) whole.operands.push_back(item());
      close(opening);
    }
    deepest_ = std::max(deepest_, deepest_before);
    return whole;
  }

  Expression item() {
    const auto bound = [&] {
      const bool is_left_out = peek().text == ":" || peek().text == "," || peek().text == "]";
      return is_left_out ? Expression{Kind::name, "None"} : comparison();
    };
    Expression slice{Kind::slice, peek().text};
    Expression first = peek().text == ":" ? bound() : comparison();
    if (!accept(":")) return first;
    slice.operands.push_back(std::move(first));
    slice.operands.push_back(bound());
    if (peek().text == ":") fail_at(text_, peek().text, "a slice has no step; pairs(x) gives the even and odd columns");
    return slice;
  }

  Expression atom() {
    const Token& first = peek();
    if (accept("(")) {
      Expression inner = list();
      close(first);
      return inner;
    }
    if (first.kind == Token::Kind::number) return {Kind::number, take().text, first.value};
    if (first.kind == Token::Kind::imaginary) return {Kind::imaginary, take().text, first.value};
    if (first.kind == Token::Kind::string) return {Kind::string, take().text};
    if (first.text == "[") fail_at(text_, first.text, "there are no lists; leave the brackets out");
    if (first.kind != Token::Kind::name) unexpected("a number, a name or '('");
    return peek(1).text == "(" ? call() : Expression{Kind::name, take().text};
  }

  Expression call() {
    Expression whole{Kind::call, take().text};
    const Token& opening = take();
    while (peek().text != ")" && !at_statement_end()) {
      const bool follows_keyword = !whole.operands.empty() && !whole.operands.back().keyword.empty();
      whole.operands.push_back(argument());
      if (follows_keyword && whole.operands.back().keyword.empty())
        fail_at(text_, whole.operands.back().start, "an argument without a name cannot follow one with a name");
      if (!accept(",")) break;
    }
    close(opening);
    return whole;
  }

  Expression argument() {
    if (peek().kind != Token::Kind::name || peek(1).text != "=") return comparison();
    const std::string_view keyword = take().text;
    take();
    Expression value = comparison();
    value.keyword = keyword;
    return value;
  }

  std::string_view text_;
  std::vector<Token> tokens_;
  std::size_t position_ = 0;
  int depth_ = 0, deepest_ = 0;
};

}  // namespace

std::span<const Expression> elements_of(const Expression& expression) {
  if (expression.kind == Expression::Kind::tuple) return expression.operands;
  return {&expression, 1};
}

bool is_none(const Expression& expression) { return expression.kind == Kind::name && expression.start == "None"; }

Program parse_syntax(std::string_view text) { return Reader(text).program(); }

}  // namespace stiletto::epilogue
