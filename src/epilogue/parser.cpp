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
#include "epilogue/precision.h"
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
    if (is_complex(input.type) && input.shape == InputShape::value)
      fail(invalid, "epilogue: the input '{}' has type {}, but is passed by value; use a real type, or a tensor",
           input.name, name_of(input.type));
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
Value as_d(const Translator& translator, const Result& d) {
  const ValueBuilder builder = translator.builder_at(d.place);
  const Value& value = d.value;
  if (value.is_reduction || value.role != Value::Role::ordinary) return value;
  const Shape problem = translator.shape();
  Shape target = builder.shape(value);
  for (const Axis axis : both_axes)
    if (!along(value, axis).is_full()) along(target, axis) = along(problem, axis);
  const Value stretched = builder.stretch(value, target);
  // A single row belongs to one group, which only a node can say.
  const bool hides_rows = translator.confines().has_groups_of_rows && problem.rows == 1 && !value.rows.is_full();
  return hides_rows ? builder.spread(stretched, Block::per_column(), target) : stretched;
}

// What the problem says, for an output that the text neither casts nor reduces.
DataType given_type(const GemmProblem& problem, std::size_t position, const Value& value) {
  if (position > 0 && position <= problem.extra_outputs.size()) return problem.extra_outputs[position - 1].type;
  return position == 0 || value.imaginary ? problem.d.type : row_of(problem.d.type).part_type;
}

DataType type_of_output(const GemmProblem& problem, std::size_t position, const Value& value, DataType precision) {
  if (value.type) return *value.type;
  if (!value.is_reduction) return given_type(problem, position, value);
  if (!value.imaginary) return precision;
  return precision == DataType::f64 ? DataType::cf64 : DataType::cf32;
}

// A reduction's type follows the precision, so it cannot keep a product's integers from being exact.
DataType precision_for(const GemmProblem& problem, std::span<const Result> results) {
  std::vector<DataType> types;
  for (std::size_t i = 0; i < results.size(); ++i) {
    const Value& value = results[i].value;
    const bool is_real_total = value.is_reduction && (!value.type || format_of(*value.type).is_float());
    if (!problem.has_product || !is_real_total) types.push_back(value.type.value_or(given_type(problem, i, value)));
  }
  return precision_of(problem, types);
}

Output output_of(const Translator& translator, const Result& result, DataType type) {
  const auto& [value, place] = result;
  GraphBuilder& builder = translator.builder_at(place).graph();
  if (value.imaginary && !is_complex(type))
    translator.source().fail(place,
                             "this is complex, but its output has type {}; use a complex type, or take real(x), "
                             "imag(x) or abs(x)",
                             name_of(type));
  const Shape shape = builder.shape(value.node), whole = translator.shape();
  if (translator.confines().writes_triangle && shape != whole)
    translator.source().fail(place, "this is {} x {}, but a triangle of each output is written; make it {} x {}",
                             shape.rows, shape.columns, whole.rows, whole.columns);

  if (translator.confines().writes_triangle && is_complex(type) != translator.has_complex_product())
    translator.source().fail(
        place, "this output has type {}, but where a triangle is written, outputs are {} as the product is",
        name_of(type), is_complex(type) ? "real" : "complex");

  const DataType part_type = row_of(type).part_type;
  const auto is_done_by_the_store = [&](NodeId id) {
    const auto* cast = std::get_if<Cast>(&builder.node(id));
    return cast != nullptr && cast->type == part_type && cast->rounding == default_rounding(type);
  };
  NodeId node = is_complex(type) ? pairs_of(builder, value.parts()) : value.node;
  while (is_done_by_the_store(node)) node = operands_of(builder.node(node)).front();
  return {node,
          part_type,
          value.rows.kind != AxisOrigin::Kind::removed,
          value.columns.kind != AxisOrigin::Kind::removed,
          value.scale_block,
          is_complex(type)};
}

// Each output in turn, with operands from left to right. A value is thus made just before its first use.
Graph in_order_of_use(const GraphBuilder& written, std::span<const EpilogueInput> inputs, std::vector<Output> outputs) {
  GraphBuilder ordered(written.precision());
  for (const EpilogueInput& input : inputs) ordered.declare(as_pairs(input));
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

Environment environment_of(const GemmProblem& problem, std::span<const EpilogueInput> inputs) {
  return {.shape = {problem.m, problem.n},
          .has_product = problem.has_product,
          .inputs = inputs,
          .has_complex_product = is_complex(problem.a.type) || is_complex(problem.b.type),
          .confines = {.has_groups_of_rows = problem.groups && problem.groups->kind != Grouping::depth_ends,
                       .writes_triangle = problem.d.form.structure != Structure::general}};
}

// The nodes depend on the precision, and that on the outputs' types, which the text has a say in. So it starts again if
// `precision` proves wrong.
Graph translate(const GemmProblem& problem, const Program& program, std::span<const EpilogueInput> inputs,
                DataType precision) {
  GraphBuilder builder(precision);
  for (const EpilogueInput& input : inputs) builder.declare(as_pairs(input));
  Translator translator(builder, {problem.epilogue}, environment_of(problem, inputs));
  for (const Assignment& assignment : program.assignments) translator.assign(assignment);
  std::vector<Result> results = results_of(translator, program.result);
  if (const DataType needed = precision_for(problem, results); needed != precision)
    return translate(problem, program, inputs, needed);

  check_pairs(translator.source(), builder, results);
  if (problem.has_product) results.front().value = as_d(translator, results.front());
  std::vector<Output> outputs;
  for (const Result& result : results)
    outputs.push_back(output_of(translator, result, type_of_output(problem, outputs.size(), result.value, precision)));
  translator.check_size(results.front().place);
  return in_order_of_use(builder, inputs, std::move(outputs));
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
  Graph graph = translate(problem, program, inputs, precision_of(problem, {&problem.d.type, 1}));
  for (const EpilogueInput& input : inputs)
    if (std::ranges::count(graph.inputs, input.name, &EpilogueInput::name) == 0)
      fail(invalid, "epilogue: the input '{}' is not used by any output; use it, or leave it out", input.name);
  return graph;
}

}  // namespace stiletto::epilogue
