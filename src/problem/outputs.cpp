#include "problem/validation.h"
#include "stiletto/problem.h"

namespace stiletto {

std::vector<OutputDescription> outputs_of(const GemmProblem& problem) {
  const auto [graph, slots] = validate(problem);
  std::vector<OutputDescription> outputs;
  for (const epilogue::Output& output : graph.outputs) {
    const Slot& slot = slots[outputs.size()];
    const Storage storage = packed_storage(slot, 2);  // A single entry would have no batch stride to allocate by.
    outputs.push_back({slot.type, slot.rows, slot.columns, output.has_row_axis, output.has_column_axis,
                       storage.row_stride, storage.column_stride, storage.batch_stride, output.scale_block,
                       slot.batch != Slot::Batch::none});
  }
  return outputs;
}

}  // namespace stiletto
