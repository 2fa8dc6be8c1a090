#include "reference/walk.h"

#include <algorithm>
#include <deque>
#include <map>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "reference/reducer.h"
#include "reference/sums.h"
#include "runtime/threads.h"

namespace stiletto::reference {
namespace {

using epilogue::NodeId;

constexpr std::int64_t panel_elements = std::int64_t{1} << 22;
constexpr std::int64_t least_band_elements = std::int64_t{1} << 14;

constexpr std::int64_t product_rows = -1;  // Those that the entry has of M.

// The reductions and outputs of one stage that have the same number of rows to go through.
struct Sweep {
  std::vector<NodeId> reductions;
  std::vector<std::size_t> outputs;
  bool needs_sums = false;
};

struct Schedule {
  std::map<std::pair<int, std::int64_t>, Sweep> sweeps;  // By stage, and number of rows or `product_rows`.
  bool reduces_down_columns = false;
  bool repeats_sums = false;  // Several columns of some node follow from the same sum over K.
  std::int64_t widest = 1;
};

bool repeats_columns(const epilogue::Graph& graph, NodeId node, NodeId operand) {
  if (const auto* take = std::get_if<epilogue::Take>(&graph.nodes[node]))
    return take->stride < take->run && take->count > take->run;
  return !std::holds_alternative<epilogue::Join>(graph.nodes[node]) &&
         graph.shapes[operand].columns < graph.shapes[node].columns;
}

Schedule schedule_of(const Call& call) {
  const epilogue::Graph& graph = call.graph;
  Schedule schedule;
  std::vector<int> stages(graph.nodes.size());
  std::vector<bool> needs_sums(graph.nodes.size());
  const auto sweep_for = [&](NodeId node) -> Sweep& {
    Sweep& sweep = schedule.sweeps[{stages[node], call.follows_rows[node] ? product_rows : graph.shapes[node].rows}];
    sweep.needs_sums |= needs_sums[node];
    return sweep;
  };
  for (NodeId node = 0; std::cmp_less(node, graph.nodes.size()); ++node) {
    schedule.widest = std::max(schedule.widest, graph.shapes[node].columns);
    if (const auto* reduce = std::get_if<epilogue::Reduce>(&graph.nodes[node])) {
      sweep_for(reduce->operand).reductions.push_back(node);
      stages[node] = stages[reduce->operand] + 1;
      schedule.reduces_down_columns |= reduce->block.rows != 1;
      continue;
    }
    needs_sums[node] = std::holds_alternative<epilogue::Accumulator>(graph.nodes[node]);
    for (const NodeId operand : operands_of(graph.nodes[node])) {
      stages[node] = std::max(stages[node], stages[operand]);
      if (!needs_sums[operand]) continue;
      needs_sums[node] = true;
      schedule.repeats_sums |= repeats_columns(graph, node, operand);
    }
  }
  for (std::size_t output = 0; output < graph.outputs.size(); ++output)
    sweep_for(graph.outputs[output].node).outputs.push_back(output);
  return schedule;
}

class Walk {
 public:
  Walk(const GemmProblem& problem, const GemmArguments& arguments, const Call& call,
       std::optional<Accumulation> accumulation, const std::function<void(Worker&, const OutputRow&)>& visit)
      : problem_(problem),
        arguments_(arguments),
        visit_(visit),
        accumulation_(accumulation),
        schedule_(schedule_of(call)),
        panel_rows_(std::max<std::int64_t>(panel_elements / schedule_.widest, 1)),
        scene_{call, accumulation ? &model_ : nullptr} {
    scene_.reduced.resize(call.graph.nodes.size());
    for (int index = 0; index < worker_count; ++index) {
      workers_.emplace_back(scene_, index);
      if (schedule_.repeats_sums) workers_.back().steady.assume({});
    }
  }

  void run() {
    for (const Entry& entry : entries_of(problem_, arguments_)) {
      entry_ = &entry;
      scene_.entry = entry.index;
      const std::vector<Range> panels = panels_of(entry.rows);
      const std::size_t slab_panels = schedule_.reduces_down_columns ? panels.size() : 1;
      std::size_t first = 0;
      do {  // Even without rows there may be outputs.
        const auto slab = std::span(panels).subspan(first, std::min(slab_panels, panels.size()));
        for (const auto& [key, sweep] : schedule_.sweeps) {
          // Nodes of another height are the same for every slab.
          if (key.second == product_rows) {
            run_sweep(sweep, slab, true);
          } else {
            run_sweep(sweep, panels_of({{0, key.second}}), first == 0);
          }
        }
        first += slab.size();
      } while (first < panels.size());
    }
  }

 private:
  std::vector<Range> panels_of(const std::vector<Range>& ranges) const {
    std::vector<Range> panels;
    for (const Range& range : ranges)
      for (std::int64_t top = range.first; top < range.end; top += panel_rows_)
        panels.push_back({top, std::min(top + panel_rows_, range.end)});
    return panels;
  }

  void run_sweep(const Sweep& sweep, std::span<const Range> panels, bool with_outputs) {
    std::vector<Reducer> reducers;
    reducers.reserve(sweep.reductions.size());
    for (const NodeId node : sweep.reductions) reducers.emplace_back(scene_, node, panels);
    const std::vector<Reducer> fresh = reducers;

    for (const Range& panel : panels) {
      const std::int64_t top = panel.first, rows = panel.size();
      if (sweep.needs_sums) form_sums(panel);
      const std::int64_t bands =
          std::min({divide_up(rows * schedule_.widest, least_band_elements), rows, std::int64_t{worker_count}});
      std::vector<std::vector<Reducer>> parts(bands, fresh);
      parallel_for(bands, [&](std::int64_t band) {
        Worker& worker = workers_[band];
        worker.truth.forget();
        for (Evaluator<Interval>* evaluator : {&worker.steady, &worker.likely, &worker.worst}) evaluator->forget();
        for (std::int64_t row = top + rows * band / bands; row < top + rows * (band + 1) / bands; ++row) {
          for (Reducer& part : parts[band]) part.add_row(worker, row);
          if (with_outputs)
            for (const std::size_t output : sweep.outputs) visit_(worker, {output, row, sweep.needs_sums});
        }
      });
      for (std::vector<Reducer>& band : parts)
        for (std::size_t i = 0; i < reducers.size(); ++i) reducers[i].merge(band[i]);
    }
  }

  void form_sums(Range panel) {
    const std::pair wanted = {scene_.entry, panel.first};
    const std::pair before = std::exchange(sums_in_hand_, wanted);
    if (before == wanted) return;
    const Call& call = scene_.call;
    if (!product_) product_.emplace(problem_, arguments_, call.parts);
    if (accumulation_ && before.first != scene_.entry)
      model_ = {problem_,
                {*accumulation_, call.precision, entry_->depth.size(), arguments_.alpha, product_->survey(*entry_)}};
    scene_.sums.first = panel.first;
    scene_.sums.columns = problem_.n * call.parts;
    scene_.sums.elements = product_->sum_rows(*entry_, panel);
  }

  const GemmProblem& problem_;
  const GemmArguments& arguments_;
  const std::function<void(Worker&, const OutputRow&)>& visit_;
  const std::optional<Accumulation> accumulation_;
  const Schedule schedule_;
  const std::int64_t panel_rows_;
  ErrorModel model_;
  Scene scene_;
  const Entry* entry_ = nullptr;
  std::deque<Worker> workers_;
  std::optional<Product> product_;
  std::pair<std::int64_t, std::int64_t> sums_in_hand_ = {-1, -1};  // Their entry and first row.
};

}  // namespace

void walk(const GemmProblem& problem, const GemmArguments& arguments, const Call& call,
          std::optional<Accumulation> accumulation, const std::function<void(Worker&, const OutputRow&)>& visit) {
  Walk(problem, arguments, call, accumulation, visit).run();
}

}  // namespace stiletto::reference
