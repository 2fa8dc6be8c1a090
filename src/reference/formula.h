#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "epilogue/graph.h"
#include "reference/interval.h"
#include "reference/views.h"
#include "stiletto/arguments.h"

namespace stiletto::reference {

// epilogue(alpha * sum + beta * C) for the elements of one panel, before it is rounded to D's type. It has scratch
// memory, so each thread takes a copy; copies share the panel's inputs.
class Formula {
 public:
  Formula(const epilogue::Graph& graph, const GemmArguments& arguments, const Panel& panel);

  // The true values of a whole row of the panel.
  void evaluate(std::int64_t row, std::span<const Sum> sums, std::span<double> values);

  // Replaces the ranges of the sums at `columns` of a row by the ranges of their results.
  void evaluate(std::int64_t row, std::span<const std::int64_t> columns, std::span<Interval> ranges);

 private:
  struct Input {
    ResidentMatrix elements;  // Without data if the input is passed by value.
    double value = 0;
  };

  template <class Number>
  void evaluate_run(std::int64_t row, const std::int64_t* columns, std::span<Number> run,
                    std::vector<Number>& scratch) const;

  const epilogue::Graph& graph_;
  Input alpha_, beta_, c_;
  std::vector<Input> inputs_;
  std::vector<double> value_scratch_;
  std::vector<Interval> interval_scratch_;
};

}  // namespace stiletto::reference
