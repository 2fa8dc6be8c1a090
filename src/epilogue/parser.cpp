#include "epilogue/parser.h"

#include <algorithm>
#include <cstddef>
#include <optional>
#include <span>
#include <utility>

#include "epilogue/builder.h"
#include "epilogue/diagnostic.h"
#include "epilogue/lexer.h"
#include "epilogue/limits.h"
#include "epilogue/syntax.h"
#include "epilogue/translator.h"
#include "epilogue/usage.h"
#include "numeric/types.h"
#include "runtime/fail.h"

namespace stiletto::epilogue {
namespace {

constexpr Status invalid = Status::invalid_argument;

void check_declarations(std::span<const EpilogueInput> inputs) {
  if (inputs.size() > max_inputs)
    fail(invalid, "epilogue: there are {} inputs, but at most {} are accepted", inputs.size(), max_inputs);
  for (const EpilogueInput& input : inputs) {
    check_input_name(input.name);
    if (std::ranges::count(inputs, input.name, &EpilogueInput::name) > 1)
      fail(invalid, "epilogue: the input '{}' is declared twice; give each its own name", input.name);
    if (is_complex(input.type))
      fail(invalid, "epilogue: the input '{}' has type {}; use a real type", input.name, name_of(input.type));
    if (input.rows < 0 || input.columns < 0)
      fail(invalid, "epilogue: the input '{}' has {} rows and {} columns; neither may be negative", input.name,
           input.rows, input.columns);
  }
}

std::vector<EpilogueInput> inputs_with_sizes(const GemmProblem& problem) {
  std::vector<EpilogueInput> inputs = problem.inputs;
  for (EpilogueInput& input : inputs) {
    using enum InputShape;
    if (input.shape != table && input.rows == 0) input.rows = problem.m;
    if (input.columns == 0) input.columns = problem.n;
    if (input.shape == value || input.shape == scalar || input.shape == per_column) input.rows = 1;
    if (input.shape == value || input.shape == scalar || input.shape == per_row) input.columns = 1;
  }
  return inputs;
}

DataType type_of_output(const GemmProblem& problem, std::size_t position, const Value& value) {
  if (value.type) return *value.type;
  if (value.is_reduction) return DataType::f32;
  const bool is_given = position > 0 && position <= problem.extra_outputs.size();
  return is_given ? problem.extra_outputs[position - 1].type : problem.d.type;
}

// An output's value, and where the text gives it.
struct Result {
  Value value;
  std::string_view place;
};

std::vector<Result> results_of(Translator& translator, const Expression& last_statement) {
  std::vector<Result> results;
  for (const Expression& element : elements_of(last_statement)) {
    for (const Value& value : translator.values_of(element)) results.push_back({value, element.start});
    if (results.size() > max_outputs)
      translator.source().fail(element.start, "with this the epilogue has {} outputs, but at most {} are accepted",
                               results.size(), max_outputs);
  }
  return results;
}

// Whether `scales` is the node that `codes` were divided by.
bool are_scales_of(const GraphBuilder& builder, NodeId codes, NodeId scales) {
  const NodeId divisor = operands_of(builder.node(codes)).back();
  const auto* spread = std::get_if<Spread>(&builder.node(divisor));
  return (spread != nullptr ? spread->operand : divisor) == scales;
}

void check_pairs(const Source& source, const GraphBuilder& builder, std::span<const Result> results) {
  for (std::size_t i = 0; i < results.size(); ++i) {
    const auto& [value, place] = results[i];
    if (value.role == Value::Role::ordinary) continue;
    ++i;
    if (value.role != Value::Role::codes || i == results.size() ||
        !are_scales_of(builder, value.node, results[i].value.node))
      source.fail(place, "the results of quantize go together; return its codes, and right after them its scales");
  }
}

// D of a product is M x N even if its value, such as a bias by itself, is the same along an axis.
Value as_d(const ValueBuilder& builder, const Value& value, Shape problem) {
  if (value.is_reduction || value.role != Value::Role::ordinary) return value;
  Shape target = builder.shape(value);
  for (const Axis axis : both_axes)
    if (!along(value, axis).is_full()) along(target, axis) = along(problem, axis);
  return builder.stretch(value, target);
}

Output output_of(const GraphBuilder& builder, const Value& value, DataType type) {
  const auto is_done_by_the_store = [&](NodeId id) {
    const auto* cast = std::get_if<Cast>(&builder.node(id));
    return cast != nullptr && cast->type == type && cast->rounding == default_rounding(type);
  };
  NodeId node = value.node;
  while (is_done_by_the_store(node)) node = operands_of(builder.node(node)).front();
  return {node, type, value.rows.kind != AxisOrigin::Kind::removed, value.columns.kind != AxisOrigin::Kind::removed,
          value.scale_block};
}

// Each output in turn, with operands from left to right. A value is thus made just before its first use.
Graph in_order_of_use(const GraphBuilder& written, std::span<const EpilogueInput> inputs, std::vector<Output> outputs) {
  GraphBuilder ordered;
  for (const EpilogueInput& input : inputs) ordered.declare(input);
  std::vector<NodeId> new_ids(written.node_count(), -1);
  const auto copy = [&](const auto& self, NodeId id) -> NodeId {
    if (new_ids[id] >= 0) return new_ids[id];
    Node node = written.node(id);
    for (NodeId& operand : operands_of(node)) operand = self(self, operand);
    return new_ids[id] = ordered.add(node);
  };
  for (Output& output : outputs) output.node = copy(copy, output.node);
  return ordered.finish(std::move(outputs));
}

}  // namespace

void check_input_name(std::string_view name) {
  if (!is_name(name) || is_built_in(name) || name == "inf")
    fail(invalid,
         "epilogue: an input cannot be called '{}'; use letters, digits and '_', no digit first, and not 'acc', "
         "'inf' or a keyword of Python",
         name);
}

Graph parse(const GemmProblem& problem) {
  check_declarations(problem.inputs);
  if (problem.m < 0 || problem.n < 0)
    fail(invalid, "epilogue: m is {} and n is {}; neither may be negative", problem.m, problem.n);
  const Source source{problem.epilogue};
  const Program program = parse_syntax(source.text);
  if (!problem.has_product && is_blank(source.text))
    fail(invalid, "epilogue: the text is empty, and without a product there is no 'acc'; write what to compute");
  usage_of(source.text);  // It finds the faults that no single call shows.

  const std::vector<EpilogueInput> inputs = inputs_with_sizes(problem);
  GraphBuilder builder;
  for (const EpilogueInput& input : inputs) builder.declare(input);
  Translator translator(builder, source, {{problem.m, problem.n}, problem.has_product, inputs});
  for (const Assignment& assignment : program.assignments) translator.assign(assignment);
  std::vector<Result> results = results_of(translator, program.result);
  check_pairs(source, builder, results);
  if (Result& d = results.front(); problem.has_product)
    d.value = as_d(translator.builder_at(d.place), d.value, translator.shape());
  translator.check_size(results.front().place);

  std::vector<Output> outputs;
  for (const Result& result : results) {
    const DataType type = type_of_output(problem, outputs.size(), result.value);
    if (is_complex(type))
      fail(invalid, "epilogue: output {} has type {}; use a real type", outputs.size(), name_of(type));
    outputs.push_back(output_of(builder, result.value, type));
  }

  Graph graph = in_order_of_use(builder, inputs, std::move(outputs));
  for (const EpilogueInput& input : inputs)
    if (std::ranges::count(graph.inputs, input) == 0)
      fail(invalid, "epilogue: the input '{}' is not used by any output; use it, or leave it out", input.name);
  return graph;
}

}  // namespace stiletto::epilogue
