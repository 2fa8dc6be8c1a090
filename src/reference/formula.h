#pragma once

#include <cstdint>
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

  // Rows and columns count from the panel's corner.
  double evaluate(double sum, std::int64_t row, std::int64_t column);
  Interval evaluate(const Interval& sum, std::int64_t row, std::int64_t column);

 private:
  struct Input {
    ResidentMatrix elements;  // Without data if the input is passed by value.
    double value = 0;
  };

  template <class Number>
  Number evaluate(Number sum, std::int64_t row, std::int64_t column, std::vector<Number>& results) const;

  const epilogue::Graph& graph_;
  double alpha_, beta_;
  ResidentMatrix c_;
  std::vector<Input> inputs_;
  std::vector<double> values_;
  std::vector<Interval> intervals_;
};

}  // namespace stiletto::reference
