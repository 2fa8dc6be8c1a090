#include "cpu/engine.h"

#include <algorithm>
#include <utility>

#include "cpu/depthwise.h"
#include "cpu/product.h"
#include "epilogue/builder.h"
#include "epilogue/rows.h"

namespace stiletto::cpu {
namespace {

using namespace epilogue;

bool is_empty(Shape shape) { return shape.rows == 0 || shape.columns == 0; }

// For each node, whether groups divide its rows.
std::vector<bool> divided_nodes(const Pass& pass) {
  return pass.groups ? has_rows(pass.graph, pass.m) : std::vector<bool>(pass.graph.nodes.size());
}

bool fuses(const Pass& pass, Shape product) {
  const std::vector<bool> is_divided = divided_nodes(pass);
  return works_element_by_element(pass.graph) && std::ranges::all_of(pass.graph.outputs, [&](const Output& output) {
           return pass.graph.shapes[output.node] == product && is_divided[output.node] == pass.groups.has_value();
         });
}

Pass filling(const Pass& whole, const Known& to, float value) {
  GraphBuilder builder(whole.graph.precision);
  const NodeId all = builder.add(Spread{builder.constant(value), Block::per_tensor(), to.shape});
  const std::int64_t entries = to.stored.storage.batch_stride == 0 ? 1 : whole.batch_count;
  return {entries, builder.finish({{all, whole.graph.precision}}), {}, {to.stored}};
}

}  // namespace

Engine::Engine(Contraction contraction) : contraction_(std::move(contraction)) {
  if (contraction_.batch_count == 0) return;
  Pass rest = pass_of(contraction_);
  if (rest.has_product()) {
    if (fuses(rest, {contraction_.m, contraction_.n})) {
      set_product(std::move(rest));
      return;
    }
    Unfused parts = cut_after_product(rest, arena_);
    set_product(std::move(parts.product));
    rest = std::move(parts.rest);
  }
  for (const Pass& pass : apart_from_c(rest, arena_)) add_sweeps(pass);
}

void Engine::set_product(Pass pass) {
  product_ = depthwise_epilogue(contraction_, pass);
  is_depthwise_ = product_.has_value();
  if (!is_depthwise_) product_ = std::move(pass);
}

void Engine::add_sweeps(const Pass& pass) {
  const std::vector<bool> is_divided = divided_nodes(pass);
  Finished finished;
  for (NodeId id = 0; id < std::ssize(pass.graph.nodes); ++id)
    if (const auto* reduce = std::get_if<Reduce>(&pass.graph.nodes[id]))
      add_reduction(pass, id, is_divided[reduce->operand], finished);

  const auto kind_of = [&](const Destination& to) {
    return std::pair<Shape, bool>(pass.graph.shapes[to.node], is_divided[to.node]);
  };
  for (std::vector<Destination> left = destinations_of(pass); !left.empty();) {
    const std::pair<Shape, bool> kind = kind_of(left.front());
    const auto alike = std::ranges::stable_partition(left, [&](const Destination& to) { return kind_of(to) != kind; });
    if (!is_empty(kind.first))
      sweeps_.emplace_back(Sweep::storing(extract(pass, {alike.begin(), alike.end()}, finished), kind.second));
    left.erase(alike.begin(), alike.end());
  }
}

void Engine::add_reduction(const Pass& pass, NodeId id, bool has_rows, Finished& finished) {
  auto [reduction, operand, block] = std::get<Reduce>(pass.graph.nodes[id]);
  Shape shape = pass.graph.shapes[operand];
  if (is_empty(shape)) {
    const Known results = {arena_.take(pass, pass.graph.shapes[id]), pass.graph.shapes[id]};
    finished[id] = results;
    if (!is_empty(results.shape))
      sweeps_.emplace_back(Sweep::storing(filling(pass, results, info_of(reduction).identity), false));
    return;
  }
  // After the first sweep, the node stands for the results of the runs so far.
  for (bool is_done = false; !is_done; operand = id) {
    const Grid grid(shape, block);
    const bool runs_down_groups = has_rows && block.rows != 1;
    shape = runs_down_groups ? Shape{1, shape.columns} : grid.results();
    block = runs_down_groups ? Block{1, block.columns} : grid.remaining();
    const Stored results = arena_.take(pass, shape);
    Pass part = extract(pass, {{operand, results}}, finished);
    if (runs_down_groups) {
      sweeps_.emplace_back(GroupSweep{std::move(part), reduction});
      has_rows = false;
    } else {
      sweeps_.emplace_back(Sweep{std::move(part), grid, reduction, has_rows});
    }
    finished[id] = {results, shape};
    is_done = block == Block{1, 1};
  }
}

void Engine::run(const Kernels& kernels, const Bindings& bindings, void* workspace, int threads) const {
  if (product_) {
    const BoundPass epilogue(*product_, contraction_, bindings, workspace, true);
    (is_depthwise_ ? multiply_depthwise : multiply)(kernels, contraction_, bindings, epilogue, threads);
  }
  for (const auto& any : sweeps_)
    std::visit([&](const auto& sweep) { sweep.run(kernels, contraction_, bindings, workspace, threads); }, any);
}

}  // namespace stiletto::cpu
