#include "reference/walk.h"

#include <algorithm>
#include <deque>
#include <map>
#include <optional>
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

// The reductions and outputs of one stage that have the same number of rows to go through.
struct Sweep {
  std::vector<NodeId> reductions;
  std::vector<std::size_t> outputs;
  bool needs_sums = false;
};

struct Schedule {
  std::map<std::pair<int, std::int64_t>, Sweep> sweeps;  // By stage, and number of rows.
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

Schedule schedule_of(const epilogue::Graph& graph) {
  Schedule schedule;
  std::vector<int> stages(graph.nodes.size());
  std::vector<bool> needs_sums(graph.nodes.size());
  const auto sweep_for = [&](NodeId node) -> Sweep& {
    Sweep& sweep = schedule.sweeps[{stages[node], graph.shapes[node].rows}];
    sweep.needs_sums |= needs_sums[node];
    return sweep;
  };
  for (NodeId node = 0; std::cmp_less(node, graph.nodes.size()); ++node) {
    schedule.widest = std::max(schedule.widest, graph.shapes[node].columns);
    if (const auto* reduce = std::get_if<epilogue::Reduce>(&graph.nodes[node])) {
      sweep_for(reduce->operand).reductions.push_back(node);
      stages[node] = stages[reduce->operand] + 1;
      schedule.reduces_down_columns |= graph.shapes[node].rows != graph.shapes[reduce->operand].rows;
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
  Walk(const GemmProblem& problem, const GemmArguments& arguments, const Call& call, const ErrorModel* model,
       const std::function<void(Worker&, const OutputRow&)>& visit)
      : problem_(problem),
        arguments_(arguments),
        visit_(visit),
        schedule_(schedule_of(call.graph)),
        panel_rows_(std::max<std::int64_t>(panel_elements / schedule_.widest, 1)),
        scene_{call, model} {
    scene_.reduced.resize(call.graph.nodes.size());
    for (int index = 0; index < worker_count; ++index) {
      workers_.emplace_back(scene_, index);
      if (schedule_.repeats_sums) workers_.back().steady.assume({});
    }
  }

  void run() {
    const std::int64_t m = problem_.m;
    const std::int64_t slab_rows = schedule_.reduces_down_columns ? m : panel_rows_;
    for (scene_.entry = 0; scene_.entry < problem_.batch_count; ++scene_.entry) {
      std::int64_t first = 0;
      do {  // Even without rows there may be outputs.
        const std::int64_t end = std::min(first + slab_rows, m);
        for (const auto& [key, sweep] : schedule_.sweeps) {
          const std::int64_t rows = key.second;
          // Nodes of another height are the same for every slab.
          run_sweep(sweep, rows == m ? first : 0, rows == m ? end : rows, rows == m || first == 0);
        }
        first = end;
      } while (first < m);
    }
  }

 private:
  void run_sweep(const Sweep& sweep, std::int64_t first, std::int64_t end, bool with_outputs) {
    std::vector<Reducer> reducers;
    reducers.reserve(sweep.reductions.size());
    for (const NodeId node : sweep.reductions) reducers.emplace_back(scene_, node, first, end);
    const std::vector<Reducer> fresh = reducers;

    for (std::int64_t top = first; top < end; top += panel_rows_) {
      const std::int64_t rows = std::min(panel_rows_, end - top);
      if (sweep.needs_sums) form_sums(top, rows);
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

  void form_sums(std::int64_t first_row, std::int64_t rows) {
    const std::pair wanted = {scene_.entry, first_row};
    if (std::exchange(sums_in_hand_, wanted) == wanted) return;
    if (!product_) product_.emplace(problem_, arguments_);
    scene_.sums.first = first_row;
    scene_.sums.columns = problem_.n;
    product_->sum_rows(scene_.entry, first_row, rows, scene_.sums.elements);
  }

  const GemmProblem& problem_;
  const GemmArguments& arguments_;
  const std::function<void(Worker&, const OutputRow&)>& visit_;
  const Schedule schedule_;
  const std::int64_t panel_rows_;
  Scene scene_;
  std::deque<Worker> workers_;
  std::optional<Product> product_;
  std::pair<std::int64_t, std::int64_t> sums_in_hand_ = {-1, -1};  // Their entry and first row.
};

}  // namespace

void walk(const GemmProblem& problem, const GemmArguments& arguments, const Call& call, const ErrorModel* model,
          const std::function<void(Worker&, const OutputRow&)>& visit) {
  Walk(problem, arguments, call, model, visit).run();
}

}  // namespace stiletto::reference
