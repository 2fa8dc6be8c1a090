#include <vector>

#include "epilogue/parser.h"
#include "reference/formula.h"
#include "reference/sums.h"
#include "reference/verify.h"

namespace stiletto::reference {

void gemm(const GemmProblem& problem, const GemmArguments& arguments) {
  const epilogue::Graph graph = epilogue::parse(problem.epilogue, problem.inputs, problem.d.type);
  std::vector<double> values;
  for_each_panel(problem, arguments, [&](const Panel& panel, std::span<const Sum> sums) {
    const Formula shared_formula(graph, arguments, panel);
    values.resize(sums.size());
    for_each_band(panel.rows, panel.columns, [&](std::int64_t first_row, std::int64_t end_row) {
      Formula formula = shared_formula;
      for (std::int64_t row = first_row; row < end_row; ++row)
        formula.evaluate(row, sums.subspan(row * panel.columns, panel.columns),
                         std::span(values).subspan(row * panel.columns, panel.columns));
    });
    write_values(values, window_of(arguments.d, panel));
  });
}

}  // namespace stiletto::reference
