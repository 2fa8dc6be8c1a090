#include "peers/peer.h"

#include "numeric/types.h"
#include "problem/axes.h"
#include "problem/grouping.h"
#include "runtime/fail.h"
#include "runtime/integers.cuh"

namespace stiletto::peers {

Number::Number(std::complex<double> value, DataType type) {
  const double parts[] = {value.real(), value.imag()};
  const TensorView view = packed_view(&bits_, type, {});
  write_values(std::span(parts).first(is_complex(type) ? 2 : 1), view);
  if (row_of(type).is_integer() && read_values(view).front() != value.real())
    fail(Status::not_supported, "for a result of {} the peer needs whole numbers as alpha and beta", name_of(type));
}

GemmProblem plain_problem(GemmProblem problem) {
  const auto make_plain = [](Operand& operand) {
    const bool is_row_major = matrix_layout(operand.layout).value_or(MatrixLayout{}).is_row_major;
    operand = {
        .type = operand.type, .layout = is_row_major ? Layout::row_major : Layout::column_major, .form = operand.form};
  };
  for (Operand* operand : {&problem.a, &problem.b, &problem.d}) make_plain(*operand);
  if (problem.c) make_plain(*problem.c);
  if (!problem.groups) return problem;
  if (shares_rows(problem)) problem.m = divide_up(problem.m, problem.batch_count);
  if (divides_depth(problem)) problem.k = divide_up(problem.k, problem.batch_count);
  if (problem.groups->expected_rows != 0) problem.m = problem.groups->expected_rows;
  problem.groups.reset();
  return problem;
}

}  // namespace stiletto::peers
