#include <vector>

#include "reference/verify.h"
#include "reference/walk.h"
#include "tensor/views.h"

namespace stiletto::reference {

void gemm(const GemmProblem& problem, const GemmArguments& arguments) {
  const Call call(problem, arguments);
  // Nothing is stored before the end, because D may be C. Rows start on bytes of their own, for the threads' sake.
  std::vector<Tensor> results;
  std::vector<Rounder> rounders;
  for (const TensorView& output : call.outputs) {
    results.emplace_back(output.type, Extents{output.shape[0], output.shape[1], round_up(output.shape[2], 8)});
    rounders.emplace_back(output.type);
  }

  walk(problem, arguments, call, nullptr, [&](Worker& worker, const OutputRow& place) {
    const TensorView& result = results[place.output].view();
    const int bits = bits_of(result.type);
    std::int64_t index = worker.scene.entry * result.strides[0] + place.row * result.strides[1];
    for (const double value : worker.truth.evaluate(call.graph.outputs[place.output].node, place.row))
      store_code(bits, result.data, index++, rounders[place.output].code_of(value));
  });

  for (std::size_t index = 0; index < results.size(); ++index) {
    TensorView result = results[index].view();
    result.shape = call.outputs[index].shape;
    if (element_count(result.shape) > 0) copy(result, call.outputs[index]);
  }
}

}  // namespace stiletto::reference
