#include "epilogue/parser.h"

#include <algorithm>
#include <optional>

#include "epilogue/builder.h"
#include "epilogue/diagnostic.h"
#include "epilogue/lexer.h"
#include "epilogue/limits.h"
#include "epilogue/syntax.h"
#include "epilogue/translator.h"
#include "runtime/fail.h"

namespace stiletto::epilogue {
namespace {

void check_declarations(std::span<const EpilogueInput> inputs) {
  if (inputs.size() > max_inputs)
    fail(Status::invalid_argument, "epilogue: there are {} inputs, but at most {} are accepted", inputs.size(),
         max_inputs);
  for (const EpilogueInput& input : inputs) {
    if (!is_name(input.name) || input.name == "acc")
      fail(Status::invalid_argument,
           "epilogue: an input cannot be called '{}'; use letters, digits and '_', no digit first, and neither 'acc' "
           "nor a keyword of Python",
           input.name);
    if (std::ranges::count(inputs, input.name, &EpilogueInput::name) > 1)
      fail(Status::invalid_argument, "epilogue: the input '{}' is declared twice; give each its own name", input.name);
  }
}

void check_outermost_cast(std::string_view text, const Expression& output, DataType d_type) {
  const Function* function = output.kind == Expression::Kind::call ? find_function(output.start) : nullptr;
  const DataType* type = function != nullptr ? std::get_if<DataType>(&function->meaning) : nullptr;
  if (type != nullptr && *type != d_type)
    fail_at(text, output.start,
            "the output is cast to {0}, but d is {1}; change one of them, or write {1}({0}(...)) to round twice",
            function->name, name_of(d_type));
}

Graph translate(std::string_view text, std::span<const EpilogueInput> inputs, std::optional<DataType> d_type) {
  check_declarations(inputs);
  const Program program = parse_syntax(text);

  GraphBuilder builder;
  for (const EpilogueInput& input : inputs) builder.declare(input);
  const auto check_size = [&](const Expression& statement) {
    if (builder.node_count() > max_nodes)
      fail_at(text, statement.start, "with this statement the epilogue has {} nodes, but at most {} are accepted",
              builder.node_count(), max_nodes);
  };

  Translator translator(builder, text, inputs);
  for (const Assignment& assignment : program.assignments) {
    translator.assign(assignment);
    check_size(assignment.target);
  }
  const std::span<const Expression> outputs = elements_of(program.result);
  if (outputs.size() > 1) fail_at(text, outputs[1].start, "an epilogue has one output, d, but this is a second");
  const NodeId result = translator.value_of(outputs.front());
  check_size(program.result);
  if (d_type) check_outermost_cast(text, outputs.front(), *d_type);

  Graph graph = builder.finish({{result, d_type.value_or(DataType::f32)}});
  for (const EpilogueInput& input : inputs)
    if (std::ranges::count(graph.inputs, input) == 0)
      fail(Status::invalid_argument, "epilogue: the input '{}' is not used by the output; use it, or leave it out",
           input.name);
  return graph;
}

}  // namespace

Graph parse(std::string_view text, std::span<const EpilogueInput> inputs, DataType d_type) {
  return translate(text, inputs, d_type);
}

Graph parse(const GemmProblem& problem) { return parse(problem.epilogue, problem.inputs, problem.d.type); }

void check(std::string_view text, std::span<const EpilogueInput> inputs) { translate(text, inputs, std::nullopt); }

}  // namespace stiletto::epilogue
