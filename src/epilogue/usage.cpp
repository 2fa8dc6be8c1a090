#include "epilogue/usage.h"

#include <cstddef>

#include "epilogue/call.h"
#include "epilogue/functions.h"
#include "epilogue/syntax.h"

namespace stiletto::epilogue {
namespace {

using Kind = Expression::Kind;

struct Survey {
  Source source;
  std::set<std::string_view> assigned = {};
  Usage usage = {};

  bool is_input(const Expression& expression) const {
    return expression.kind == Kind::name && !assigned.contains(expression.start) && !is_built_in(expression.start);
  }

  void note_default(const Expression& name, const Expression& fallback) {
    const double number = default_number(source, fallback);
    const double earlier = usage.defaults.emplace(name.start, number).first->second;
    if (earlier != number)
      source.fail(fallback.start, "'{}' has the default {} already; give it the same one everywhere", name.start,
                  earlier);
  }

  void visit_call(const Expression& call) {
    const Function* function = find_function(call.start);
    if (function == nullptr) return;
    const std::vector<const Expression*> arguments = bind_arguments(source, call, *function);
    if (function->name == "optional" && is_input(*arguments[0])) note_default(*arguments[0], *arguments[1]);
    for (std::size_t i = 0; i < function->parameters.size(); ++i)
      if (const Expression& term = *seed_term(arguments[i]); function->parameters[i].name == "seed" && is_input(term))
        usage.seeds.emplace(term.start);
  }

  void visit(const Expression& expression) {
    const std::vector<Expression>& operands = expression.operands;
    for (const Expression& operand : operands) visit(operand);
    if (expression.kind == Kind::call) visit_call(expression);
    if (expression.kind == Kind::subscript && operands.size() == 2 && is_input(operands[0]) && is_input(operands[1])) {
      usage.tables.emplace(operands[0].start);
      usage.indices.emplace(operands[1].start);
    }
  }
};

}  // namespace

Usage usage_of(std::string_view text) {
  const Program program = parse_syntax(text);
  Survey survey{{text}};
  for (const Assignment& assignment : program.assignments) {
    survey.visit(assignment.value);
    for (const Expression& target : elements_of(assignment.target)) survey.assigned.insert(target.start);
  }
  survey.visit(program.result);
  return survey.usage;
}

}  // namespace stiletto::epilogue
