#include "cpu/engine.h"

#include <algorithm>
#include <utility>

#include "cpu/product.h"
#include "epilogue/builder.h"

namespace stiletto::cpu {
namespace {

using namespace epilogue;

bool is_empty(Shape shape) { return shape.rows == 0 || shape.columns == 0; }

bool fuses(const Graph& graph, Shape product) {
  return works_element_by_element(graph) &&
         std::ranges::all_of(graph.outputs, [&](const Output& output) { return graph.shapes[output.node] == product; });
}

Pass filling(std::int64_t batch_count, const Known& to, float value) {
  GraphBuilder builder;
  const NodeId all = builder.add(Spread{builder.constant(value), Block::per_tensor(), to.shape});
  return {batch_count, builder.finish({{all, DataType::f32}}), {}, {to.stored}};
}

}  // namespace

Engine::Engine(Contraction contraction) : contraction_(std::move(contraction)) {
  if (contraction_.batch_count == 0) return;
  Pass whole = pass_of(contraction_);
  if (!whole.has_product()) {
    add_sweeps(whole);
  } else if (fuses(whole.graph, {contraction_.m, contraction_.n})) {
    product_ = std::move(whole);
  } else {
    Unfused parts = cut_after_product(whole, arena_);
    product_ = std::move(parts.product);
    add_sweeps(parts.rest);
  }
}

void Engine::add_sweeps(const Pass& pass) {
  Finished finished;
  for (NodeId id = 0; id < std::ssize(pass.graph.nodes); ++id)
    if (std::holds_alternative<Reduce>(pass.graph.nodes[id])) add_reduction(pass, id, finished);

  for (std::vector<Destination> left = destinations_of(pass); !left.empty();) {
    const Shape shape = pass.graph.shapes[left.front().node];
    const auto alike =
        std::ranges::stable_partition(left, [&](const Destination& to) { return pass.graph.shapes[to.node] != shape; });
    if (!is_empty(shape)) sweeps_.push_back(Sweep::storing(extract(pass, {alike.begin(), alike.end()}, finished)));
    left.erase(alike.begin(), alike.end());
  }
}

void Engine::add_reduction(const Pass& pass, NodeId id, Finished& finished) {
  auto [reduction, operand, block] = std::get<Reduce>(pass.graph.nodes[id]);
  Shape shape = pass.graph.shapes[operand];
  if (is_empty(shape)) {
    const Known results = {arena_.take(pass.batch_count, pass.graph.shapes[id]), pass.graph.shapes[id]};
    finished[id] = results;
    if (!is_empty(results.shape))
      sweeps_.push_back(Sweep::storing(filling(pass.batch_count, results, info_of(reduction).identity)));
    return;
  }
  // After the first sweep, the node stands for the results of the runs so far.
  for (bool is_done = false; !is_done; operand = id) {
    const Grid grid(shape, block);
    shape = grid.results();
    block = grid.remaining();
    const Stored results = arena_.take(pass.batch_count, shape);
    sweeps_.push_back({extract(pass, {{operand, results}}, finished), grid, reduction});
    finished[id] = {results, shape};
    is_done = block == Block{1, 1};
  }
}

void Engine::run(const Kernels& kernels, const Bindings& bindings, void* workspace, int threads) const {
  if (product_) multiply(kernels, contraction_, bindings, BoundPass(*product_, bindings, workspace), threads);
  for (const Sweep& sweep : sweeps_) sweep.run(kernels, bindings, workspace, threads);
}

}  // namespace stiletto::cpu
