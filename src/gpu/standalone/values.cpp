#include "gpu/standalone/values.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "gpu/node_source.h"

namespace stiletto::gpu::standalone {
namespace {

using namespace epilogue;
using Position = Statements::Position;

// Each layer of nodes that move columns can double the elements that one result needs of those below. The source may
// grow to so many statements, and so many more for each node, before a value has to go through memory.
constexpr int free_statements = 2000, statements_per_node = 64;

// The middle one of the computed values whose columns are moved.
std::optional<NodeId> middle_of_moved(const Graph& graph) {
  std::vector<NodeId> taken, joined;
  for (const Node& node : graph.nodes) {
    const bool takes = std::holds_alternative<Take>(node) || direction_of(node) == Direction::thread;
    if (!takes && !std::holds_alternative<Join>(node)) continue;
    for (const NodeId operand : operands_of(node))
      if (!operands_of(graph.nodes[operand]).empty()) (takes ? taken : joined).push_back(operand);
  }
  const std::vector<NodeId>& moved = taken.empty() ? joined : taken;
  return moved.empty() ? std::nullopt : std::optional(moved[moved.size() / 2]);
}

}  // namespace

Values::Values(const Graph& graph, const Layout& layout, Tensors& tensors, Statements& statements)
    : graph_(graph),
      layout_(layout),
      tensors_(tensors),
      statements_(statements),
      cut_if_long_(middle_of_moved(graph)) {}

// Node by node rather than element by element, so that each packet that is loaded is soon used up.
std::vector<std::string> Values::of(NodeId id, const Element& first, std::int64_t count) {
  Element last{first.row, first.column + (count - 1)};
  if (is_elementwise(graph_.nodes[id]) && graph_.shapes[id].columns > 1 &&
      statements_.find(key_of(id, last)) == nullptr)
    for (const NodeId operand : operands_of(graph_.nodes[id]))
      if (!obstacle_) of(operand, first, count);
  std::vector<std::string> names;
  names.reserve(count);
  for (std::int64_t i = 0; i < count; ++i) names.push_back(of(id, {first.row, first.column + i}));
  return names;
}

std::string Values::of(NodeId id, Element element) {
  if (!obstacle_ && statements_.count() > free_statements + (statements_per_node * std::ssize(graph_.nodes)))
    obstacle_ = cut_if_long_;
  if (obstacle_ || graph_.shapes[id].columns == 0) return "0.0F";
  const std::string key = key_of(id, element);
  if (const std::string* known = statements_.find(key)) return *known;
  std::string name = evaluate(id, element);
  statements_.remember(key, name);
  return name;
}

void Values::give(NodeId id, Element element, const std::string& name) {
  statements_.remember(key_of(id, element), name);
}

std::string Values::key_of(NodeId id, Element& element) const {
  if (graph_.shapes[id].rows == 1) element.row = std::string("0");
  if (graph_.shapes[id].columns == 1) element.column = {};
  return fmt::format("#{} {} {}", id, element.row, element.column.text());
}

std::string Values::evaluate(NodeId id, const Element& element) {
  const Node& node = graph_.nodes[id];
  const auto elementwise = [&] {
    std::vector<std::string> operands;
    for (const NodeId operand : operands_of(node)) operands.push_back(of(operand, element));
    return statements_.define("Real", node_expression(node, operands, graph_.precision));
  };
  const auto refuse = [&] {
    if (!obstacle_) obstacle_ = id;
    return std::string();
  };
  return std::visit(Match{[&](const Accumulator&) { return refuse(); },
                          [&](const Load& load) { return tensors_.load(load.input, element); },
                          [&](const Lookup& lookup) { return tensors_.look_up(lookup, element); },
                          [&](const Index& index) {
                            return statements_.define(
                                "Real",
                                fmt::format("Real({})", index.axis == Axis::row ? element.row : element.column.text()));
                          },
                          [&](const Random& random) { return draw(random, element); },
                          [&](const Take& take) {
                            return of(take.operand, {element.row, source_of(take, element.column, statements_)});
                          },
                          [&](const Join& both) { return join(both, element); },
                          [&](const Reduce&) {
                            const std::optional<std::string> total = reduce(id, element);
                            return total ? *total : refuse();
                          },
                          [&](const Spread& blocks) { return spread(blocks, element); },
                          [&](const Constant&) { return elementwise(); }, [&](const Apply&) { return elementwise(); },
                          [&](const Cast&) { return elementwise(); }, [&](const Scale&) { return elementwise(); }},
                    node);
}

std::string Values::draw(const Random& random, const Element& element) {
  const std::string given = random.seed_input ? tensors_.load_integer(*random.seed_input, "0") : "0";
  const std::string key = statements_.define(
      "u64", fmt::format("epilogue::row_key({}ULL + u64({}), team.batch, {})", random.seed, given, element.row));
  return statements_.define("Real", fmt::format("epilogue::draw({}, {})", key, element.column.text()));
}

std::string Values::join(const Join& join, const Element& element) {
  const JoinSource source = source_of(join, element.column, statements_);
  std::vector<std::string> values;
  for (const int side : {0, 1})
    if (const std::optional<Column>& column = source.sides[side])
      values.push_back(of(join.operands[side], {element.row, *column}));
  if (values.size() == 1) return values.front();
  return statements_.define("Real", fmt::format("{} ? {} : {}", source.is_first, values[0], values[1]));
}

std::string Values::spread(const Spread& spread, Element element) {
  const auto [rows, columns] = graph_.shapes[spread.operand];
  if (rows > 1 && spread.block.rows > 1)
    element.row =
        statements_.define("i64", fmt::format("{} / {}", element.row, spread.block.rows), Position::addresses);
  if (element.column.is_own && layout_.reduces_segments && spread.block.columns == layout_.segment)
    element.column = segment_column();
  else if (columns > 1 && spread.block.columns > 1)
    element.column = block_holding(element.column, spread.block.columns, statements_);
  return of(spread.operand, std::move(element));
}

std::optional<std::string> Values::reduce(NodeId id, const Element& element) {
  const auto& node = std::get<Reduce>(graph_.nodes[id]);
  const std::int64_t block = node.block.columns;
  const std::optional<Direction> direction = direction_of(node);
  if (direction == Direction::thread)
    return reduce_run(node, {element.row, start_of_block(element.column, block, statements_)}, block);
  if (direction == Direction::lanes && block / packet_columns <= layout_.lanes) {
    const std::optional<Column> share = share_of_block(element.column, block, statements_);
    if (!share) return std::nullopt;
    const std::string part = reduce_run(node, {element.row, *share}, packet_columns);
    return statements_.define("Real",
                              fmt::format("reduce_lanes<{}, {}>({})", reduction_type(node.reduction, graph_.precision),
                                          block / packet_columns, part));
  }
  const auto total = team_totals_.find(id);
  const bool is_here = block == Block::whole || element.column.text() == segment_column().text();
  return total != team_totals_.end() && is_here ? std::optional(total->second) : std::nullopt;
}

std::string Values::reduce_run(const Reduce& node, const Element& first, std::int64_t count) {
  const std::int64_t width = graph_.shapes[node.operand].columns;
  std::vector<Term> terms;
  for (const std::string& value : of(node.operand, first, count))
    terms.push_back({value, width % node.block.columns == 0 ? "" : is_inside(first.column + std::ssize(terms), width)});
  const std::string total = reduce(node.reduction, terms);
  return statements_.define("Real", fmt::format("{0}::combine({0}::identity(), {1})",
                                                reduction_type(node.reduction, graph_.precision), total));
}

std::string Values::reduce(Reduction reduction, std::span<const Term> terms) {
  const std::string type = reduction_type(reduction, graph_.precision);
  const auto only_if = [&](const std::string& condition, const std::string& value) {
    return statements_.define(
        "Real", condition.empty() ? value : fmt::format("{} ? {} : {}::identity()", condition, value, type));
  };
  const std::string& first_condition = terms.front().condition;
  const bool are_alike =
      std::ranges::all_of(terms, [&](const Term& term) { return term.condition == first_condition; });
  std::vector<std::string> parts;
  for (const auto& [value, condition] : terms)
    parts.push_back(only_if(are_alike ? "" : condition, fmt::format("{}::term({})", type, value)));
  for (std::size_t distance = 1; distance < parts.size(); distance *= 2)
    for (std::size_t i = 0; i + distance < parts.size(); i += 2 * distance)
      parts[i] = statements_.define("Real", fmt::format("{}::combine({}, {})", type, parts[i], parts[i + distance]));
  return are_alike ? only_if(first_condition, parts.front()) : parts.front();
}

std::string Values::is_inside(const Column& column, std::int64_t width) {
  const int count = column.aligned_count();
  const Column deciding = width % count == 0 ? column + -(column.offset % count) : column;
  return statements_.define("bool", fmt::format("{} < {}", deciding.text(), tensors_.width(width)));
}

}  // namespace stiletto::gpu::standalone
