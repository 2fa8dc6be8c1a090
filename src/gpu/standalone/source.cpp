// A team goes over its row in stages. Each sweeps the row once for every width that occurs, stores the outputs that
// need no later stage, and ends by combining the reductions that the next one waits for. Around that may stand a loop
// over the rows of a strip, after which come the outputs of the reductions that run down.
#include "gpu/standalone/source.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <functional>
#include <map>
#include <utility>

#include "gpu/groups.h"
#include "gpu/node_source.h"
#include "gpu/standalone/shares.h"
#include "gpu/standalone/values.h"

namespace stiletto::gpu::standalone {
namespace {

using namespace epilogue;
using Position = Statements::Position;

struct Row {
  std::string name, exists;
};

// Some work on each share of a value.
struct Task {
  Grain grain;
  std::function<void(const Row&, const Share&)> write;
};

// What a thread has so far of a reduction down a strip, for the sake of one output.
struct StripTotal {
  int output;
  NodeId node;
  std::string name;
  int shares = 0, count = 0;
};

class ProgramWriter {
 public:
  ProgramWriter(const Pass& pass, const Layout& layout)
      : graph_(pass.graph),
        layout_(layout),
        tensors_(pass, layout.columns, statements_),
        shares_(layout, tensors_, statements_),
        values_(graph_, layout, tensors_, statements_) {
    for (NodeId id = 0; id < std::ssize(graph_.nodes); ++id) {
      int stage = 0;
      for (const NodeId operand : operands_of(graph_.nodes[id])) stage = std::max(stage, stages_[operand]);
      stages_.push_back(is_team_total(id) ? stage + 1 : stage);
    }
    for (int output = 0; output < std::ssize(graph_.outputs); ++output) find_strip_totals(output);
  }

  Program write() {
    if (!layout_.strip) {
      leave_outside_triangle();
      write_rows("team", "team.first_row");
    } else if (layout_.sweep(layout_.columns).loops) {
      // A strip's totals would not fit the registers, unless the row is cut into segments.
      NodeId last = static_cast<NodeId>(graph_.nodes.size()) - 1;
      while (direction_of(graph_.nodes[last]) != Direction::team) --last;
      return {.obstacle = last};
    } else {
      write_strip();
    }
    return {statements_.text(), tensors_.parameters(), values_.obstacle()};
  }

 private:
  bool is_team_total(NodeId id) const {
    const std::int64_t rows = graph_.shapes[id].rows;
    return layout_.reduces_segments && direction_of(graph_.nodes[id]) == Direction::team &&
           reduce_at(id).block.columns == layout_.segment && (rows == layout_.rows || rows == 1);
  }

  const Reduce& reduce_at(NodeId id) const { return std::get<Reduce>(graph_.nodes[id]); }
  std::string type_of_reduction(NodeId id) const { return reduction_type(reduce_at(id).reduction, graph_.precision); }
  Grain grain_of(int output) const { return layout_.grains[graph_.outputs[output].node]; }
  bool follows_strip(int output) const { return std::ranges::count(strip_totals_, output, &StripTotal::output) > 0; }

  void find_strip_totals(int output) {
    std::vector<bool> is_needed(graph_.nodes.size());
    is_needed[graph_.outputs[output].node] = true;
    for (NodeId id = graph_.outputs[output].node; id >= 0; --id) {
      if (!is_needed[id]) continue;
      if (direction_of(graph_.nodes[id]) == Direction::down) strip_totals_.push_back({output, id, {}});
      for (const NodeId operand : operands_of(graph_.nodes[id])) is_needed[operand] = true;
    }
  }

  void store(int output, const Row& row, const Share& share) {
    const int total = static_cast<int>(share.conditions.size()), count = std::min(total, share.first.aligned_count());
    for (int first = 0; first < total; first += count) {
      const Element element{row.name, share.first + first};
      const std::string condition = all_of({row.exists, share.conditions[first]});
      statements_.add((condition.empty() ? "" : fmt::format("if ({}) ", condition)) +
                      tensors_.store(output, element, values_.of(graph_.outputs[output].node, element, count)));
    }
  }

  void add_to_team_total(NodeId id, const std::string& total, const Row& row, const Share& share) {
    const Reduce& reduce = reduce_at(id);
    const std::int64_t width = graph_.shapes[reduce.operand].columns;
    std::vector<Term> terms;
    for (const std::string& value : values_.of(reduce.operand, {row.name, share.first}, std::ssize(share.conditions))) {
      const std::int64_t i = std::ssize(terms);
      terms.push_back({value, all_of({share.conditions[i], values_.is_inside(share.first + i, width)})});
    }
    statements_.add(fmt::format("{0} = {1}::combine({0}, {2});", total, type_of_reduction(id),
                                values_.reduce(reduce.reduction, terms)));
  }

  void add_to_strip_total(const StripTotal& total, const Row& row, const Share& share) {
    const Reduce& reduce = reduce_at(total.node);
    const std::vector<std::string> values = values_.of(reduce.operand, {row.name, share.first}, total.count);
    for (int i = 0; i < total.count; ++i) {
      const Term term{values[i], row.exists};
      statements_.add(fmt::format("{0}[{1}][{2}] = {3}::combine({0}[{1}][{2}], {4});", total.name, share.number, i,
                                  type_of_reduction(total.node), values_.reduce(reduce.reduction, {&term, 1})));
    }
  }

  // Tasks of one width share a loop, if they need one.
  void write_tasks(const std::vector<Task>& tasks, const Row& row) {
    std::map<std::int64_t, std::vector<const Task*>> by_width;
    for (const Task& task : tasks) by_width[shares_.is_single(task.grain) ? 1 : task.grain.columns].push_back(&task);
    for (const auto& [width, alike] : by_width) {
      const Sweep sweep = layout_.sweep(width);
      const bool loops = sweep.loops && width != 1;
      if (loops) statements_.open_loop(shares_.loop_header(width));
      for (int number = 0; number < sweep.packets; ++number)
        for (const Task* task : alike)
          if (const std::vector<Share> shares = shares_.of(task->grain); number < std::ssize(shares))
            task->write(row, shares[number]);
      if (loops) statements_.close_loop();
    }
  }

  void combine_team_totals(const std::map<NodeId, std::string>& totals) {
    std::map<NodeId, std::string> results;
    for (const auto& [id, total] : totals) {
      const std::string type = type_of_reduction(id);
      if (layout_.team_is_block()) {
        statements_.add(fmt::format("__shared__ BlockTotal<{}> {}_parts;", type, total));
        statements_.add(fmt::format("{0}_parts.deposit({0});", total));
        results[id] = total + "_parts.collect()";
      } else {
        results[id] = fmt::format("reduce_lanes<{}, {}>({})", type, layout_.lanes, total);
      }
    }
    if (layout_.team_is_block() && !totals.empty()) statements_.add("__syncthreads();");
    for (const auto& [id, result] : results) values_.give_team_total(id, statements_.define("Real", result));
  }

  void write_stage(int stage, const Row& row) {
    std::vector<Task> tasks;
    std::map<NodeId, std::string> totals;
    for (int output = 0; output < std::ssize(graph_.outputs); ++output)
      if (stages_[graph_.outputs[output].node] == stage && !follows_strip(output))
        tasks.push_back({grain_of(output), std::bind_front(&ProgramWriter::store, this, output)});
    for (const StripTotal& total : strip_totals_)
      if (stages_[total.node] == stage)
        tasks.push_back({grain_of(total.output), std::bind_front(&ProgramWriter::add_to_strip_total, this, total)});
    for (NodeId id = 0; id < std::ssize(graph_.nodes); ++id) {
      if (stages_[id] != stage + 1 || !is_team_total(id)) continue;
      const std::string total = totals[id] = statements_.new_name();
      statements_.add(fmt::format("Real {} = {}::identity();", total, type_of_reduction(id)));
      tasks.push_back({{graph_.shapes[reduce_at(id).operand].columns},
                       std::bind_front(&ProgramWriter::add_to_team_total, this, id, total)});
    }
    write_tasks(tasks, row);
    combine_team_totals(totals);
  }

  void leave_outside_triangle() {
    for (int output = 0; output < std::ssize(graph_.outputs); ++output)
      if (!tensors_.triangle_of(output)) return;
    statements_.leave_unless(fmt::format("{}::meets(team, {})", tensors_.triangle_of(0).value_or(""), layout_.segment));
  }

  void write_rows(const std::string& team, const std::string& first_row) {
    const int last_stage = std::ranges::max(stages_);
    for (int i = 0; i < layout_.rows_at_once; ++i) {
      const std::string first = fmt::format("{} + {}", first_row, i * layout_.teams());
      const Row row = layout_.step_rows() == 1
                          ? Row{first_row, ""}
                          : Row{statements_.define("i64", fmt::format("{}.row({})", team, first), Position::addresses),
                                statements_.define("bool", fmt::format("{}.has_row({})", team, first))};
      for (int stage = 0; stage <= last_stage; ++stage) write_stage(stage, row);
    }
    // The next row's totals go to the same shared memory.
    if (layout_.team_is_block() && last_stage > 0)
      statements_.add(layout_.strip ? "__syncthreads();" : "if (loops_over_tiles) __syncthreads();");
  }

  void write_strip() {
    for (StripTotal& total : strip_totals_) {
      const std::vector<Share> shares = shares_.of(grain_of(total.output));
      total.name = statements_.new_name();
      total.shares = static_cast<int>(shares.size());
      total.count = static_cast<int>(shares.front().conditions.size());
      const std::vector identities(static_cast<std::size_t>(total.shares) * total.count,
                                   type_of_reduction(total.node) + "::identity()");
      statements_.add(
          fmt::format("Real {}[{}][{}] = {{{}}};", total.name, total.shares, total.count, fmt::join(identities, ", ")));
    }
    if (layout_.grouping) {
      statements_.open_loop(fmt::format("GroupWalk<{}, Team<Column, lanes>> walk(arguments, team); walk.next();",
                                        kind_name(*layout_.grouping)));
      write_rows("walk.team", "walk.team.first_row");
    } else {
      statements_.open_loop(fmt::format("i64 first_row = team.first_row; first_row < team.end_row; first_row += {}",
                                        layout_.step_rows()));
      write_rows("team", "first_row");
    }
    statements_.close_loop();
    for (int output = 0; output < std::ssize(graph_.outputs); ++output)
      if (follows_strip(output))
        for (const Share& share : shares_.of(grain_of(output))) store_after_strip(output, share);
  }

  void store_after_strip(int output, const Share& share) {
    const Row row{"team.strip", "team.rank() == 0"};
    for (const StripTotal& total : strip_totals_) {
      if (total.output != output) continue;
      const std::string name = fmt::format("{}[{}]", total.name, share.number);
      if (!layout_.team_is_block())
        statements_.add(fmt::format("reduce_teams<{}, {}, {}>({});", type_of_reduction(total.node), layout_.lanes,
                                    layout_.threads, name));
      for (int i = 0; i < total.count; ++i)
        values_.give(total.node, {row.name, share.first + i}, fmt::format("{}[{}]", name, i));
    }
    store(output, row, share);
  }

  const Graph& graph_;
  const Layout& layout_;
  Statements statements_;
  Tensors tensors_;
  Shares shares_;
  Values values_;
  std::vector<int> stages_;  // For each node, the first in which it can be worked out.
  std::vector<StripTotal> strip_totals_;
};

}  // namespace

Program write_program(const Pass& pass, const Layout& layout) { return ProgramWriter(pass, layout).write(); }

}  // namespace stiletto::gpu::standalone
