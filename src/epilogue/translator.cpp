#include "epilogue/translator.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <limits>
#include <string>

#include "epilogue/call.h"
#include "epilogue/forms.h"
#include "epilogue/limits.h"
#include "epilogue/operators.h"
#include "numeric/types.h"
#include "runtime/spelling.h"

namespace stiletto::epilogue {
namespace {

using Kind = Expression::Kind;

constexpr AxisOrigin absent{AxisOrigin::Kind::absent}, single{AxisOrigin::Kind::single}, full{AxisOrigin::Kind::full};

}  // namespace

bool is_built_in(std::string_view name) { return name == "acc" || name == "None" || name == "True" || name == "False"; }

void Translator::assign(const Assignment& assignment) {
  // All values come first, so that `a, b = b, a` swaps.
  const Values values = values_of(assignment.value);
  const std::span<const Expression> targets = elements_of(assignment.target);
  for (const Expression& target : targets)
    if (is_built_in(target.start) && target.start != "acc")
      source_.fail(target.start, "'{}' cannot be assigned to; choose another name", target.start);
  if (assignment.target.kind == Kind::name) {
    variables_[assignment.target.start] = values;
    return;
  }
  if (targets.size() != values.size())
    source_.fail(assignment.value.start, "each name takes one value, but there are {} on the left and {} on the right",
                 targets.size(), values.size());
  for (std::size_t i = 0; i < targets.size(); ++i) variables_[targets[i].start] = {values[i]};
}

void Translator::check_size(std::string_view place) const {
  if (builder_.node_count() > max_nodes)
    source_.fail(place, "here the epilogue has {} nodes, but at most {} are accepted", builder_.node_count(),
                 max_nodes);
}

Values Translator::values_of(const Expression& expression) {
  Values values = translate(expression);
  check_size(expression.start);
  for (const Value& value : values)
    if (const std::int64_t rows = builder_.shape(value.node).rows;
        confines().has_groups_of_rows && rows != 1 && rows != shape().rows)
      source_.fail(expression.start, "this has {} rows, but the groups divide {}; give it that many, or a single one",
                   rows, shape().rows);
  return values;
}

Values Translator::translate(const Expression& expression) {
  const ValueBuilder builder = builder_at(expression.start);
  switch (expression.kind) {
    case Kind::number: return {builder.literal(expression.value)};
    case Kind::imaginary: return {builder.complex(builder.constant(0), builder.literal(expression.value))};
    case Kind::name: return look_up(expression);
    case Kind::negation: return {builder.apply(Primitive::negate, {value_of(expression.operands.front())})};
    case Kind::power: return {power(expression)};
    case Kind::arithmetic: return {arithmetic(expression)};
    case Kind::comparison: return {comparison(expression)};
    case Kind::call: return call(expression);
    case Kind::tuple: return tuple(expression);
    case Kind::subscript: return {subscript(expression)};
    case Kind::string:
    case Kind::slice: break;
  }
  source_.fail(expression.start, "expected a value here, such as a number or a name without quotes");
}

Values Translator::ordinary_values_of(const Expression& expression) {
  Values values = values_of(expression);
  for (const Value& value : values)
    if (value.role != Value::Role::ordinary)
      source_.fail(expression.start,
                   "the results of quantize can only be returned; to compute with rounded values, use a cast");
  return values;
}

Value Translator::value_of(const Expression& expression) {
  const Values values = ordinary_values_of(expression);
  if (values.size() != 1)
    source_.fail(expression.start, "expected one value, but found a tuple of {}; give each a name, as in a, b = ...",
                 values.size());
  return values.front();
}

std::int64_t Translator::whole_number(const Value& value, std::string_view place) const {
  const std::optional<double> number = builder_at(place).number(value);
  if (!number || *number != std::trunc(*number) || std::abs(*number) > max_length)
    source_.fail(place, "expected a whole number that the text gives, such as 128, of at most {}", max_length);
  return static_cast<std::int64_t>(*number);
}

bool Translator::is_free_name(const Expression& expression) const {
  return expression.kind == Kind::name && !variables_.contains(expression.start) && !is_built_in(expression.start);
}

std::optional<int> Translator::input_named(const Expression& expression) const {
  const std::span<const EpilogueInput> inputs = environment_.inputs;
  const auto found = std::ranges::find(inputs, expression.start, &EpilogueInput::name);
  if (!is_free_name(expression) || found == inputs.end()) return {};
  return static_cast<int>(found - inputs.begin());
}

Values Translator::look_up(const Expression& expression) {
  const std::string_view name = expression.start;
  if (const auto variable = variables_.find(name); variable != variables_.end()) return variable->second;
  if (const std::optional<int> position = input_named(expression)) return {load(*position, name)};
  if (name == "inf") return {builder_at(name).constant(std::numeric_limits<double>::infinity())};
  if (name == "acc" && environment_.has_product) {
    const bool holds_pairs = environment_.has_complex_product;
    const NodeId sums = builder_.accumulator({shape().rows, shape().columns * (holds_pairs ? 2 : 1)});
    return {from_memory(sums, holds_pairs, full, full)};
  }

  if (name == "acc") source_.fail(name, "an epilogue without a product has no 'acc'; pass the matrix as an input");
  if (is_built_in(name)) source_.fail(name, "'{}' is not a value; write a number", name);
  if (const Function* function = find_function(name))
    source_.fail(name, "'{}' is a function; call it as {}, or declare an input of that name", name,
                 function->signature);
  std::vector<std::string_view> known;
  if (environment_.has_product) known.emplace_back("acc");
  for (const EpilogueInput& declared : environment_.inputs) known.emplace_back(declared.name);
  for (const auto& variable : variables_) known.push_back(variable.first);
  const std::string suggestion = did_you_mean(name, known);
  source_.fail(
      name, "unknown name '{}'{}", name,
      suggestion.empty() ? "; declare it as an input (in inputs, or with --input), or assign to it first" : suggestion);
}

Value Translator::from_memory(NodeId node, bool holds_pairs, AxisOrigin rows, AxisOrigin columns) {
  const Value value{node, rows, columns};
  return holds_pairs ? value.with(parts_of(builder_, node)) : value;
}

Value Translator::load(int position, std::string_view place) {
  const NodeId node = builder_.load(position);
  const bool holds_pairs = is_complex(input(position).type);
  switch (input(position).shape) {
    case InputShape::value:
    case InputShape::scalar: return from_memory(node, holds_pairs, absent, absent);
    case InputShape::per_column: return from_memory(node, holds_pairs, absent, full);
    case InputShape::per_row: return from_memory(node, holds_pairs, full, single);
    case InputShape::full: return from_memory(node, holds_pairs, full, full);
    case InputShape::table: break;
  }
  source_.fail(place, "'{0}' is a table; look its rows up as {0}[index]", place);
}

Values Translator::tuple(const Expression& expression) {
  Values all;
  for (const Expression& operand : expression.operands) {
    const Values values = values_of(operand);
    all.insert(all.end(), values.begin(), values.end());
    if (all.size() > max_nodes) source_.fail(operand.start, "a tuple may have at most {} values", max_nodes);
  }
  return all;
}

Value Translator::binary(std::string_view symbol, const Value& left, const Value& right) {
  const ValueBuilder builder = builder_at(symbol);
  if (symbol == "!=")
    return builder.apply(Primitive::subtract, {builder.constant(1), builder.apply(Primitive::equal, {left, right})});
  const Operator& found = *std::ranges::find(operators, symbol, &Operator::symbol);
  return builder.apply(found.primitive, found.swapped ? Values{right, left} : Values{left, right});
}

Value Translator::arithmetic(const Expression& run) {
  Value result = value_of(run.operands.front());
  for (std::size_t i = 0; i < run.operators.size(); ++i)
    result = binary(run.operators[i], result, value_of(run.operands[i + 1]));
  return result;
}

// As in Python, `a < b < c` means that both `a < b` and `b < c` hold.
Value Translator::comparison(const Expression& run) {
  Value left = value_of(run.operands.front());
  Value all;
  for (std::size_t i = 0; i < run.operators.size(); ++i) {
    const Value right = value_of(run.operands[i + 1]);
    const Value holds = binary(run.operators[i], left, right);
    all = i == 0 ? holds : builder_at(run.operators[i]).apply(Primitive::multiply, {all, holds});
    left = right;
  }
  return all;
}

Value Translator::power(const Expression& expression) {
  const ValueBuilder builder = builder_at(expression.start);
  const Value base = value_of(expression.operands[0]);
  const std::optional<double> number = builder.number(value_of(expression.operands[1]));
  if (!number || *number != std::trunc(*number) || std::abs(*number) > max_exponent)
    source_.fail(expression.operands[1].start,
                 "an exponent must be a whole number from -{0} to {0}; for others use sqrt, rsqrt or exp(y * log(x))",
                 max_exponent);
  const int exponent = static_cast<int>(*number);
  const Value one = builder.constant(1);
  // The base still gives the result its shape.
  if (exponent == 0) return builder.number(base) ? one : builder.apply(Primitive::where, {base, one, one});

  // Square and multiply, from the highest bit down.
  const unsigned magnitude = std::abs(exponent);
  Value result = base;
  for (unsigned bit = std::bit_floor(magnitude) / 2; bit != 0; bit /= 2) {
    result = builder.apply(Primitive::multiply, {result, result});
    if ((magnitude & bit) != 0) result = builder.apply(Primitive::multiply, {result, base});
  }
  return exponent > 0 ? result : builder.apply(Primitive::divide, {one, result});
}

Values Translator::call(const Expression& expression) {
  const std::string_view name = expression.start;
  const Function* function = find_function(name);
  if (function == nullptr) source_.fail(name, "unknown function '{}'{}", name, advice_on_function(name));
  const Call bound(*this, expression, *function);
  return std::visit(Match{[&](Primitive primitive) { return Values{bound.builder().apply(primitive, bound.values())}; },
                          [&](DataType type) { return forms::cast(bound, type); },
                          [&](const Program&) { return Values{expand(expression, *function, bound.values())}; },
                          [&](Reduction reduction) { return forms::reduce(bound, reduction); },
                          [&](Form form) { return form(bound); }},
                    function->meaning);
}

Value Translator::expand(const Expression& call, const Function& function, const Values& arguments) {
  for (const Value& argument : arguments) builder_at(call.start).check_real(argument);
  Translator scope(builder_, {source_.text, source_.call.empty() ? call.start : source_.call}, {environment_.shape});
  for (std::size_t i = 0; i < arguments.size(); ++i) scope.variables_[function.parameters[i].name] = {arguments[i]};
  const bool takes_longer = builder_.precision() == DataType::f64 && function.definition_in_f64;
  const Program& body = takes_longer ? *function.definition_in_f64 : std::get<Program>(function.meaning);
  for (const Assignment& assignment : body.assignments) scope.assign(assignment);
  return scope.value_of(body.result);
}

}  // namespace stiletto::epilogue
