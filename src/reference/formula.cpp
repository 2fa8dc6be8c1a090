#include "reference/formula.h"

#include <algorithm>
#include <array>
#include <numeric>
#include <type_traits>

#include "runtime/fail.h"

namespace stiletto::reference {
namespace {

// Long enough to hide the cost of walking the graph, and short enough for all nodes' values to stay in the cache.
constexpr std::size_t run_length = 128;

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
    : graph_(graph), alpha_{.value = arguments.alpha}, beta_{.value = arguments.c ? arguments.beta : 0} {
  if (arguments.c && beta_.value != 0) c_.elements = ResidentMatrix(window_of(*arguments.c, panel));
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
void Formula::evaluate_run(std::int64_t row, const std::int64_t* columns, std::span<Number> run,
                           std::vector<Number>& scratch) const {
  const std::size_t node_count = graph_.nodes.size();
  scratch.resize(std::max(scratch.size(), (node_count + 2) * run.size()));
  const auto slot = [&](std::size_t index) { return std::span(scratch).subspan(index * run.size(), run.size()); };
  const auto load = [&](const Input& input, std::span<Number> to) {
    if (input.elements.matrix().data == nullptr) {
      std::ranges::fill(to, given<Number>(input.value));
    } else {
      for (std::size_t i = 0; i < to.size(); ++i) to[i] = given<Number>(input.elements.at(row, columns[i]));
    }
  };
  const auto update = [](std::span<Number> target, epilogue::Primitive primitive, std::span<Number> operand) {
    apply(primitive, target.data(), operand.data(), operand.data(), target);
  };

  const std::span<Number> factor = slot(node_count), c = slot(node_count + 1);
  if (alpha_.value != 1) {
    load(alpha_, factor);
    update(run, epilogue::Primitive::multiply, factor);
  }
  if (beta_.value != 0) {
    load(beta_, factor);
    load(c_, c);
    update(c, epilogue::Primitive::multiply, factor);
    update(run, epilogue::Primitive::add, c);
  }

  for (std::size_t node = 0; node < node_count; ++node) {
    const std::span<Number> to = slot(node);
    std::visit(epilogue::Match{
                   [&](const epilogue::Accumulator&) { std::ranges::copy(run, to.begin()); },
                   [&](const epilogue::Load& input) { load(inputs_[input.input], to); },
                   [&](const epilogue::Constant& constant) { std::ranges::fill(to, given<Number>(constant.value)); },
                   [&](const epilogue::Apply& step) {
                     const auto operand = [&](std::size_t i) {
                       return slot(step.operands[std::min(i, step.operands.size() - 1)]).data();
                     };
                     apply(step.primitive, operand(0), operand(1), operand(2), to);
                   },
                   [&](const epilogue::Cast& cast) {
                     std::ranges::transform(slot(cast.operands.front()), to.begin(),
                                            [&](const Number& number) { return round_to(cast.type, number); });
                   },
                   [](const auto& /*never parsed*/) {}},
               graph_.nodes[node]);
  }
  std::ranges::copy(slot(graph_.outputs.front().node), run.begin());
}

void Formula::evaluate(std::int64_t row, std::span<const Sum> sums, std::span<double> values) {
  std::ranges::transform(sums, values.begin(), &Sum::value);
  std::array<std::int64_t, run_length> columns;
  for (std::size_t first = 0; first < values.size(); first += run_length) {
    const std::size_t count = std::min(run_length, values.size() - first);
    std::iota(columns.begin(), columns.begin() + count, first);
    evaluate_run(row, columns.data(), values.subspan(first, count), value_scratch_);
  }
}

void Formula::evaluate(std::int64_t row, std::span<const std::int64_t> columns, std::span<Interval> ranges) {
  for (std::size_t first = 0; first < ranges.size(); first += run_length)
    evaluate_run(row, &columns[first], ranges.subspan(first, std::min(run_length, ranges.size() - first)),
                 interval_scratch_);
}

}  // namespace stiletto::reference
