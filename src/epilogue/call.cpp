#include "epilogue/call.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "numeric/types.h"
#include "runtime/characters.h"
#include "stiletto/error.h"

namespace stiletto::epilogue {

using Kind = Expression::Kind;

const Expression& Call::operator[](std::string_view parameter) const {
  const auto& parameters = function_->parameters;
  return *arguments_.at(std::ranges::find(parameters, parameter, &Function::Parameter::name) - parameters.begin());
}

std::string_view Call::place_of(const Expression& argument) const {
  const bool is_default = std::ranges::any_of(function_->parameters, [&](const Function::Parameter& parameter) {
    return parameter.default_value && &*parameter.default_value == &argument;
  });
  return is_default ? call_->start : argument.start;
}

Value Call::real_value(std::string_view parameter) const {
  const Value given = value(parameter);
  builder().check_real(given);
  return given;
}

Values Call::values() const {
  Values all;
  for (const Expression* argument : arguments_) all.push_back(scope_->value_of(*argument));
  return all;
}

bool Call::flag(std::string_view parameter) const {
  const Expression& argument = (*this)[parameter];
  if (argument.kind != Kind::name || (argument.start != "True" && argument.start != "False"))
    fail(argument, "'{}' must be True or False", parameter);
  return argument.start == "True";
}

template <class Parse>
auto Call::word(std::string_view parameter, std::string_view example, Parse parse) const {
  const Expression& argument = (*this)[parameter];
  if (argument.kind != Kind::name && argument.kind != Kind::string)
    fail(argument, "'{}' must be a name, such as {}", parameter, example);
  try {
    return parse(argument.kind == Kind::name ? argument.start : argument.start.substr(1, argument.start.size() - 2));
  } catch (const Error& error) {
    fail(argument, "{}", error.what());
  }
}

DataType Call::type(std::string_view parameter) const {
  const Expression& argument = (*this)[parameter];
  if (argument.start.starts_with("mxfp") || argument.start == "nvfp4")
    fail(argument, "'{}' is a scheme; write its parts, as in e2m1, block=(1, 32), scale_type=ue8m0", argument.start);
  return word(parameter, "e4m3", parse_data_type);
}

Rounding Call::rounding(std::string_view parameter) const { return word(parameter, "toward_zero", parse_rounding); }

std::int64_t Call::whole_number_from(std::int64_t least, const Expression& argument) const {
  const std::int64_t number = scope_->whole_number(argument);
  if (number < least) fail(argument, "this counts rows or columns, but is {}; make it {} or more", number, least);
  return number;
}

std::int64_t Call::count(const Expression& argument) const { return whole_number_from(1, argument); }

Block Call::block(std::string_view parameter) const {
  const Expression& argument = (*this)[parameter];
  if (is_none(argument)) return Block::per_tensor();
  const std::span<const Expression> sides = elements_of(argument);
  if (sides.size() != 2)
    fail(argument, "'{}' must be (rows, columns), such as (1, 128), with None for a whole axis", parameter);
  const auto side = [&](const Expression& element) {
    return is_none(element) || scope_->whole_number(element) == -1 ? Block::whole : count(element);
  };
  return {side(sides[0]), side(sides[1])};
}

Shape Call::shape(std::string_view parameter) const {
  const std::span<const Expression> sides = elements_of((*this)[parameter]);
  if (sides.size() != 2) return builder().shape(value(parameter));
  return {whole_number_from(0, sides[0]), whole_number_from(0, sides[1])};
}

std::int64_t Call::length(std::string_view parameter, Axis axis) const {
  const Value like = value(parameter);
  const ValueBuilder values = builder();
  if (!values.number(like)) return along(values.graph().shape(like.node), axis);
  const std::int64_t number = scope_->whole_number(like, (*this)[parameter].start);
  if (number < 0) fail((*this)[parameter], "'{}' is {}; pass a value, or a count of 0 or more", parameter, number);
  return number;
}

std::uint64_t Call::seed_number(const Expression& argument) const {
  // A double would lose the low bits of a long literal.
  if (argument.kind == Kind::number)
    if (const auto seed = number_in<std::uint64_t>(argument.start)) return *seed;
  const std::optional<double> number = builder().number(scope_->value_of(argument));
  if (!number || *number < 0 || *number >= 0x1p53 || *number != std::trunc(*number))
    fail(argument,
         "a seed is a whole number from 0 to 2**64 - 1, the name of an input, or such a name + such a number");
  return static_cast<std::uint64_t>(*number);
}

Random Call::random(std::string_view parameter, Shape shape) const {
  const Expression& seed = (*this)[parameter];
  const Expression& term = *seed_term(&seed);
  const std::optional<int> position = scope_->input_named(term);
  if (!position) return {seed_number(seed), {}, shape};
  const EpilogueInput& input = scope_->input(*position);
  if (input.shape != InputShape::value && (input.shape != InputShape::scalar || !row_of(input.type).is_integer()))
    fail(term, "'{}' is a seed; pass it by value, or as one integer in memory", input.name);
  return {&term == &seed ? 0 : seed_number(seed.operands[1]), position, shape};
}

const Expression* seed_term(const Expression* seed) {
  const bool is_sum = seed->kind == Kind::arithmetic && seed->operators.size() == 1 && seed->operators.front() == "+";
  return is_sum ? &seed->operands.front() : seed;
}

double default_number(const Source& source, const Expression& expression) {
  if (expression.kind == Kind::negation) return -default_number(source, expression.operands.front());
  if (expression.kind == Kind::name && expression.start == "inf") return std::numeric_limits<double>::infinity();
  if (expression.kind != Kind::number) source.fail(expression.start, "a default must be a number, such as 0 or -inf");
  return expression.value;
}

}  // namespace stiletto::epilogue
