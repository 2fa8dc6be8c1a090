#include "epilogue/translator.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <limits>
#include <optional>
#include <string>

#include "epilogue/diagnostic.h"
#include "epilogue/limits.h"
#include "runtime/spelling.h"

namespace stiletto::epilogue {
namespace {

struct Operator {
  std::string_view symbol;
  Primitive primitive;
  bool swapped = false;
};
constexpr Operator operators[] = {
    {"+", Primitive::add},    {"-", Primitive::subtract},   {"*", Primitive::multiply},
    {"/", Primitive::divide}, {"<", Primitive::less},       {"<=", Primitive::less_equal},
    {"==", Primitive::equal}, {">", Primitive::less, true}, {">=", Primitive::less_equal, true},
};

std::string advice_on_function(std::string_view name) {
  if (name == "max" || name == "min") return fmt::format("; did you mean '{}imum'?", name);
  std::vector<std::string_view> names;
  for (const Function& function : functions()) names.push_back(function.name);
  const std::string suggestion = did_you_mean(name, names);
  return suggestion.empty() ? fmt::format("; the functions are {}", fmt::join(names, ", ")) : suggestion;
}

}  // namespace

void Translator::assign(const Assignment& assignment) {
  // All values come first, so that `a, b = b, a` swaps.
  std::vector<NodeId> values;
  for (const Expression& element : elements_of(assignment.value)) values.push_back(value_of(element));
  const std::span<const Expression> targets = elements_of(assignment.target);
  if (targets.size() != values.size())
    fail_at(text_, assignment.value.start,
            "each name takes one value, but there are {} on the left and {} on the right", targets.size(),
            values.size());
  for (std::size_t i = 0; i < targets.size(); ++i) variables_[targets[i].start] = values[i];
}

NodeId Translator::value_of(const Expression& expression) {
  using Kind = Expression::Kind;
  switch (expression.kind) {
    case Kind::number: return builder_.constant(expression.value);
    case Kind::name: return look_up(expression.start);
    case Kind::negation: return builder_.apply(Primitive::negate, {value_of(expression.operands.front())});
    case Kind::power: return power(expression);
    case Kind::arithmetic: return arithmetic(expression);
    case Kind::comparison: return comparison(expression);
    case Kind::call: return call(expression);
    case Kind::tuple: break;
  }
  fail_at(text_, expression.start, "expected one value, but found a tuple");
}

NodeId Translator::look_up(std::string_view name) {
  if (const auto variable = variables_.find(name); variable != variables_.end()) return variable->second;
  if (const auto input = std::ranges::find(inputs_, name, &EpilogueInput::name); input != inputs_.end())
    return builder_.load(static_cast<int>(input - inputs_.begin()));
  if (name == "acc") return builder_.accumulator({});
  if (name == "inf") return builder_.constant(std::numeric_limits<double>::infinity());

  if (const Function* function = find_function(name))
    fail_at(text_, name, "'{}' is a function; call it as {}", name, function->signature);
  std::vector<std::string_view> known = {"acc"};
  for (const EpilogueInput& input : inputs_) known.emplace_back(input.name);
  for (const auto& variable : variables_) known.push_back(variable.first);
  const std::string suggestion = did_you_mean(name, known);
  fail_at(text_, name, "unknown name '{}'{}", name,
          suggestion.empty() ? "; declare it as an input, or assign to it first" : suggestion);
}

NodeId Translator::binary(std::string_view symbol, NodeId left, NodeId right) {
  if (symbol == "!=") {
    const NodeId equal = binary("==", left, right);
    return binary("-", builder_.constant(1), equal);
  }
  const Operator& found = *std::ranges::find(operators, symbol, &Operator::symbol);
  return found.swapped ? builder_.apply(found.primitive, {right, left})
                       : builder_.apply(found.primitive, {left, right});
}

NodeId Translator::arithmetic(const Expression& run) {
  NodeId result = value_of(run.operands.front());
  for (std::size_t i = 0; i < run.operators.size(); ++i)
    result = binary(run.operators[i], result, value_of(run.operands[i + 1]));
  return result;
}

// As in Python, `a < b < c` means that both `a < b` and `b < c` hold.
NodeId Translator::comparison(const Expression& run) {
  NodeId left = value_of(run.operands.front());
  NodeId all = 0;
  for (std::size_t i = 0; i < run.operators.size(); ++i) {
    const NodeId right = value_of(run.operands[i + 1]);
    const NodeId holds = binary(run.operators[i], left, right);
    all = i == 0 ? holds : binary("*", all, holds);
    left = right;
  }
  return all;
}

NodeId Translator::power(const Expression& expression) {
  const NodeId base = value_of(expression.operands[0]);
  const auto* number = std::get_if<Constant>(&builder_.node(value_of(expression.operands[1])));
  if (number == nullptr || number->value != std::trunc(number->value) || std::abs(number->value) > max_exponent)
    fail_at(text_, expression.operands[1].start,
            "an exponent must be a whole number from -{0} to {0}; for others use sqrt, rsqrt or exp(y * log(x))",
            max_exponent);
  const int exponent = static_cast<int>(number->value);
  if (exponent == 0) return builder_.constant(1);

  // Square and multiply, from the highest bit down.
  const unsigned magnitude = std::abs(exponent);
  NodeId result = base;
  for (unsigned bit = std::bit_floor(magnitude) / 2; bit != 0; bit /= 2) {
    result = binary("*", result, result);
    if ((magnitude & bit) != 0) result = binary("*", result, base);
  }
  return exponent > 0 ? result : binary("/", builder_.constant(1), result);
}

NodeId Translator::call(const Expression& expression) {
  const std::string_view name = expression.start;
  const Function* function = find_function(name);
  if (function == nullptr) fail_at(text_, name, "unknown function '{}'{}", name, advice_on_function(name));
  const std::vector<NodeId> arguments = arguments_of(expression, *function);
  return std::visit(Match{[&](Primitive primitive) { return builder_.apply(primitive, arguments); },
                          [&](DataType type) { return builder_.cast(type, arguments.front()); },
                          [&](const Program& body) { return expand(*function, body, arguments); }},
                    function->meaning);
}

// One value for each parameter, from the arguments by position, then those by name, then the defaults.
std::vector<NodeId> Translator::arguments_of(const Expression& call, const Function& function) {
  const std::vector<Function::Parameter>& parameters = function.parameters;
  std::vector<std::optional<NodeId>> given(parameters.size());
  for (std::size_t position = 0; position < call.operands.size(); ++position) {
    const Expression& argument = call.operands[position];
    const std::string_view keyword = argument.keyword;
    std::size_t slot = position;
    if (!keyword.empty()) {
      slot = std::ranges::find(parameters, keyword, &Function::Parameter::name) - parameters.begin();
      if (slot == given.size()) fail_at(text_, keyword, "{} has no parameter '{}'", function.signature, keyword);
      if (given[slot]) fail_at(text_, keyword, "'{}' of {} is given twice", keyword, function.signature);
    }
    if (slot >= given.size()) fail_at(text_, argument.start, "too many arguments for {}", function.signature);
    given[slot] = value_of(argument);
  }

  std::vector<NodeId> arguments;
  for (std::size_t slot = 0; slot < parameters.size(); ++slot) {
    const auto& [name, default_value] = parameters[slot];
    if (const std::optional<NodeId> value = given[slot]) {
      arguments.push_back(*value);
    } else if (default_value) {
      arguments.push_back(builder_.constant(*default_value));
    } else {
      fail_at(text_, call.start, "'{}' of {} is missing", name, function.signature);
    }
  }
  return arguments;
}

// Definitions hold no faults, so their scope needs no text to point into.
NodeId Translator::expand(const Function& function, const Program& body, const std::vector<NodeId>& arguments) {
  Translator scope(builder_, {}, {});
  for (std::size_t i = 0; i < arguments.size(); ++i) scope.variables_[function.parameters[i].name] = arguments[i];
  for (const Assignment& assignment : body.assignments) scope.assign(assignment);
  return scope.value_of(body.result);
}

}  // namespace stiletto::epilogue
