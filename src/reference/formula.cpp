#include "reference/formula.h"

#include <type_traits>

#include "runtime/fail.h"

namespace stiletto::reference {
namespace {

template <class Number>
Number given(double value) {
  if constexpr (std::is_same_v<Number, Interval>) {
    return given_interval(value);
  } else {
    return value;
  }
}

}  // namespace

Formula::Formula(const epilogue::Graph& graph, const GemmArguments& arguments, const Panel& panel)
    : graph_(graph),
      alpha_(arguments.alpha),
      beta_(arguments.c ? arguments.beta : 0),
      values_(graph.nodes.size()),
      intervals_(graph.nodes.size()) {
  if (arguments.c && beta_ != 0) c_ = ResidentMatrix(window_of(*arguments.c, panel));
  for (const EpilogueInput& declared : graph.inputs) {
    const auto found = arguments.inputs.find(declared.name);
    if (found == arguments.inputs.end())
      fail(Status::invalid_argument, "reference: the epilogue reads '{}', but inputs has no such name; add it",
           declared.name);
    const auto* view = std::get_if<TensorView>(&found->second);
    inputs_.push_back(view != nullptr ? Input{.elements = ResidentMatrix(window_of(*view, panel))}
                                      : Input{.value = std::get<double>(found->second)});
  }
}

template <class Number>
Number Formula::evaluate(Number sum, std::int64_t row, std::int64_t column, std::vector<Number>& results) const {
  using epilogue::Primitive;
  if (alpha_ != 1) sum = apply(Primitive::multiply, given<Number>(alpha_), sum);
  if (beta_ != 0)
    sum =
        apply(Primitive::add, sum, apply(Primitive::multiply, given<Number>(beta_), given<Number>(c_.at(row, column))));

  const epilogue::Match evaluate_node = {
      [&](const epilogue::Accumulator&) { return sum; },
      [&](const epilogue::Load& load) {
        const Input& input = inputs_[load.input];
        return given<Number>(input.elements.matrix().data != nullptr ? input.elements.at(row, column) : input.value);
      },
      [&](const epilogue::Constant& constant) { return given<Number>(constant.value); },
      [&](const epilogue::Apply& step) {
        const auto& operands = step.operands;
        return apply(step.primitive, results[operands.front()], results[operands[operands.size() / 2]],
                     results[operands.back()]);
      },
      [&](const epilogue::Cast& cast) { return round_to(cast.type, results[cast.operand]); },
  };
  for (std::size_t node = 0; node < results.size(); ++node)
    results[node] = std::visit(evaluate_node, graph_.nodes[node]);
  return results[graph_.outputs.front().node];
}

double Formula::evaluate(double sum, std::int64_t row, std::int64_t column) {
  return evaluate(sum, row, column, values_);
}

Interval Formula::evaluate(const Interval& sum, std::int64_t row, std::int64_t column) {
  return evaluate(sum, row, column, intervals_);
}

}  // namespace stiletto::reference
