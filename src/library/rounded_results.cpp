#include "library/rounded_results.h"

#include <algorithm>
#include <cmath>

#include "numeric/types.h"

namespace stiletto {

bool rounds_fractions_away(const GemmProblem& problem, const GemmArguments& arguments) {
  const auto has_fractions = [](const InputValue& input) {
    const double* number = std::get_if<double>(&input);
    return number != nullptr ? *number != std::trunc(*number) : format_of(std::get<TensorView>(input).type).is_float();
  };
  if (problem.d.type != DataType::s32) return false;
  if (!has_fractions(arguments.alpha.real()) && !has_fractions(arguments.beta.real()) &&
      !(problem.c && format_of(problem.c->type).is_float()) &&
      std::ranges::none_of(arguments.inputs, has_fractions, &Inputs::value_type::second))
    return false;
  GemmProblem in_floats = problem;
  in_floats.d.type = DataType::f32;
  return outputs_of(in_floats).front().type != outputs_of(problem).front().type;
}

}  // namespace stiletto
