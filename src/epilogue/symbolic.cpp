// The typed builder only writes text, so the parser stays the one place that gives an epilogue its meaning.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <map>

#include "epilogue/functions.h"
#include "epilogue/limits.h"
#include "epilogue/parser.h"
#include "epilogue/writing.h"
#include "numeric/types.h"
#include "runtime/fail.h"
#include "stiletto/epilogue.h"

namespace stiletto::symbolic {

using Terms = std::vector<std::shared_ptr<const Term>>;

struct Term {
  std::string pattern;  // Text with a '$' for each operand.
  Terms operands;
  int depth = 0;

  // The only way into and out of the public classes.
  static Value as_value(std::shared_ptr<const Term> term) { return Value(std::move(term)); }
  static const std::shared_ptr<const Term>& of(const Value& value) { return value.term_; }
  static const Value& value_of(const Seed& seed) { return seed.value_; }
  static const Value& value_of(const Output& output) { return output.value_; }
};

namespace {

constexpr Status invalid = Status::invalid_argument;

std::shared_ptr<const Term> term_of(std::string pattern, Terms operands = {}) {
  int depth = 0;
  for (const auto& operand : operands) depth = std::max(depth, operand->depth + 1);
  // Writing and destroying a term both recurse.
  if (depth > epilogue::max_nodes)
    fail(invalid, "epilogue: the expression is more than {} operations deep; make it shorter", epilogue::max_nodes);
  return std::make_shared<const Term>(Term{std::move(pattern), std::move(operands), depth});
}

Value written_as(std::string pattern, const std::vector<Value>& operands = {}) {
  Terms terms;
  for (const Value& operand : operands) terms.push_back(Term::of(operand));
  return Term::as_value(term_of(std::move(pattern), std::move(terms)));
}

std::string text_of(double number) {
  if (std::isnan(number)) fail(invalid, "epilogue: a constant is NaN; pass it as an input");
  return std::signbit(number) ? fmt::format("({})", number) : fmt::format("{}", number);
}

std::string text_of(std::optional<std::int64_t> number) { return number ? std::to_string(*number) : "None"; }

std::string input_name(std::string_view name) {
  epilogue::check_input_name(name);
  return std::string(name);
}

std::string_view function_name(std::string_view name) {
  if (epilogue::find_function(name) == nullptr)
    fail(invalid, "epilogue: unknown function '{}'{}", name, epilogue::advice_on_function(name));
  return name;
}

Value element(const Value& tuple, std::size_t position) { return written_as(fmt::format("$[{}]", position), {tuple}); }

std::array<Value, 2> both(const Value& tuple) { return {element(tuple, 0), element(tuple, 1)}; }

// Gives each operation a statement of its own, so operands need no parentheses and nothing is written twice.
class Writer {
 public:
  void visit(const Term& term) {
    if (term.operands.empty()) {
      words_.emplace_back(term.pattern);
    } else if (!numbers_.contains(&term)) {
      for (const auto& operand : term.operands) visit(*operand);
      numbers_[&term] = order_.size();
      order_.push_back(&term);
    }
  }

  std::string write(const Term& last) const {
    const std::string prefix = epilogue::variable_prefix(words_);
    std::string text;
    for (const Term* term : order_) {
      text += term == &last ? "return " : fmt::format("{}{} = ", prefix, numbers_.at(term));
      auto next = term->operands.begin();
      for (const char letter : term->pattern) {
        if (letter != '$') {
          text += letter;
        } else if (const Term& operand = **next++; operand.operands.empty()) {
          text += operand.pattern;
        } else {
          text += prefix + std::to_string(numbers_.at(&operand));
        }
      }
      text += '\n';
    }
    return text;
  }

 private:
  std::vector<std::string_view> words_;
  std::vector<const Term*> order_;
  std::map<const Term*, std::size_t> numbers_;
};

std::string list_of(std::size_t count) { return fmt::format("{}", fmt::join(std::vector<char>(count, '$'), ", ")); }

}  // namespace

Value::Value(double number) : term_(term_of(text_of(number))) {}

Input::Input(std::string_view name) : Value(written_as(input_name(name))) {}

Value Input::operator[](const Input& index) const { return written_as("$[$]", {*this, index}); }

Seed::Seed(std::uint64_t number) : value_(written_as(std::to_string(number))) {}

std::string text(const std::vector<Output>& outputs) {
  if (outputs.empty()) fail(invalid, "epilogue: there are no outputs; pass at least one, for D");
  Term last{list_of(outputs.size())};
  for (const Output& output : outputs) last.operands.push_back(Term::of(Term::value_of(output)));
  Writer writer;
  writer.visit(last);
  return writer.write(last);
}

Value acc() { return written_as("acc"); }

Value optional(const Input& input, double default_value) {
  return written_as("optional($, $)", {input, default_value});
}

Value call(std::string_view function, const std::vector<Value>& arguments) {
  return written_as(fmt::format("{}({})", function_name(function), list_of(arguments.size())), arguments);
}

Value operator-(const Value& x) { return written_as("-$", {x}); }
Value operator+(const Value& a, const Value& b) { return written_as("$ + $", {a, b}); }
Value operator-(const Value& a, const Value& b) { return written_as("$ - $", {a, b}); }
Value operator*(const Value& a, const Value& b) { return written_as("$ * $", {a, b}); }
Value operator/(const Value& a, const Value& b) { return written_as("$ / $", {a, b}); }
Value operator<(const Value& a, const Value& b) { return written_as("$ < $", {a, b}); }
Value operator<=(const Value& a, const Value& b) { return written_as("$ <= $", {a, b}); }
Value operator>(const Value& a, const Value& b) { return written_as("$ > $", {a, b}); }
Value operator>=(const Value& a, const Value& b) { return written_as("$ >= $", {a, b}); }
Value operator==(const Value& a, const Value& b) { return written_as("$ == $", {a, b}); }
Value operator!=(const Value& a, const Value& b) { return written_as("$ != $", {a, b}); }
Value pow(const Value& x, int exponent) { return written_as(fmt::format("$ ** {}", exponent), {x}); }

Value reduce(std::string_view reduction, const Value& x, Block block, bool keepdims) {
  return written_as(fmt::format("{}($, block={}{})", function_name(reduction), epilogue::text_of(block),
                                keepdims ? ", keepdims=True" : ""),
                    {x});
}

std::array<Value, 2> halves(const Value& x, std::optional<std::int64_t> block) {
  return both(written_as(fmt::format("halves($, block={})", text_of(block)), {x}));
}

std::array<Value, 2> pairs(const Value& x) { return both(call("pairs", {x})); }

std::vector<Value> split(const Value& x, const std::vector<std::int64_t>& widths) {
  if (widths.empty()) fail(invalid, "epilogue: split has no widths; give one for each part");
  const Value tuple = written_as(fmt::format("split($, {})", fmt::join(widths, ", ")), {x});
  if (widths.size() == 1) return {tuple};
  std::vector<Value> parts;
  for (std::size_t i = 0; i < widths.size(); ++i) parts.push_back(element(tuple, i));
  return parts;
}

Value columns(const Value& x, std::int64_t first, std::optional<std::int64_t> end) {
  return written_as(fmt::format("$[:, {}:{}]", first, text_of(end)), {x});
}

Value join_halves(const Value& a, const Value& b, std::optional<std::int64_t> block) {
  return written_as(fmt::format("join_halves($, $, block={})", text_of(block)), {a, b});
}

Value spread(const Value& x, const Value& like, Block block) {
  return written_as(fmt::format("spread($, $, block={})", epilogue::text_of(block)), {x, like});
}

Value uniform(const Value& like, const Seed& seed) { return call("uniform", {like, Term::value_of(seed)}); }

Value dropout(const Value& x, const Value& p, const Seed& seed) {
  return call("dropout", {x, p, Term::value_of(seed)});
}

Value cast(const Value& x, DataType type, std::optional<Rounding> rounding, const std::optional<Seed>& seed) {
  std::vector<Value> arguments = {x};
  if (rounding || seed) arguments.push_back(written_as(std::string(rounding ? name_of(*rounding) : "None")));
  if (seed) arguments.push_back(Term::value_of(*seed));
  return call(identifier_of(type), arguments);
}

Output quantize(const Value& x, const QuantizationScheme& scheme) {
  if (scheme.zero_points || scheme.tensor_scale)
    fail(invalid, "epilogue: quantize gives neither zero points nor a tensor scale; for those use stiletto::quantize");
  return written_as(fmt::format("quantize($, {}, block={})",
                                epilogue::scale_arguments(scheme.type, scheme.scale_type, scheme.power_of_two),
                                epilogue::text_of(scheme.block)),
                    {x});
}

}  // namespace stiletto::symbolic
