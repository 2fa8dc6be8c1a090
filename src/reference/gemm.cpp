#include <optional>
#include <vector>

#include "numeric/types.h"
#include "reference/convolution.h"
#include "reference/verify.h"
#include "reference/walk.h"

namespace stiletto::reference {

void gemm(const GemmProblem& problem, const GemmArguments& arguments) {
  const MatrixArguments matrices(problem, arguments);
  const Call call(problem, matrices.get());
  // Nothing is stored before the end, because D may be C. Rows start on bytes of their own, for the threads' sake.
  std::vector<Tensor> memory;
  std::vector<TensorView> results;
  std::vector<Rounder> rounders;
  for (const Call::Output& output : call.outputs) {
    const auto& [view, pieces, is_shared] = output;
    results.push_back(
        memory.emplace_back(view.type, Extents{view.shape[0], view.shape[1], round_up(view.shape[2], 8)}));
    results.back().shape = view.shape;
    rounders.emplace_back(row_of(view.type).part_type);
    if (problem.groups || call.d_form.structure != Structure::general) join(view, pieces, results.back());
  }

  walk(problem, matrices.get(), call, std::nullopt, [&](Worker& worker, const OutputRow& row) {
    const std::optional<Call::Place> place = call.place_of(row.output, worker.scene.entry, row.row);
    if (!place) return;
    const TensorView& result = results[row.output];
    const int bits = format_of(result.type).bits, parts = is_complex(result.type) ? 2 : 1;
    const std::int64_t start = (place->entry * result.strides[0] + place->row * result.strides[1]) * parts;
    const auto values = worker.truth.evaluate(call.graph.outputs[row.output].node, row.row);
    const Range columns = call.written_columns(row.output, row.row);
    for (std::int64_t column = columns.first; column < columns.end; ++column)
      store_code(bits, result.data, start + column, rounders[row.output].code_of(values[column]));
  });

  for (std::size_t index = 0; index < results.size(); ++index)
    spread(results[index], call.outputs[index].view, call.outputs[index].pieces);
  matrices.write_back();
}

}  // namespace stiletto::reference
