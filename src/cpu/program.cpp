#include "cpu/program.h"

#include <algorithm>
#include <span>
#include <tuple>
#include <utility>

#include "cpu/activations.h"
#include "runtime/integers.cuh"

namespace stiletto::cpu {
namespace {

using namespace epilogue;

constexpr std::int64_t band_values = 2048;

// Computing a gap this wide costs less than a step of its own for what follows it.
constexpr std::int64_t widest_gap = 4L * max_lanes;

std::int64_t times(std::int64_t block, std::int64_t other) {
  std::int64_t product = 0;
  return __builtin_mul_overflow(block, other, &product) ? Block::whole : product;
}

// Single columns at equal distances, such as those of `pairs`, become one piece.
bool extend(Piece& last, const Piece& next) {
  if (last.operand != next.operand || next.count != 1) return false;
  const std::int64_t from_stride = next.from - (last.from + (last.count - 1) * last.from_stride);
  const std::int64_t to_stride = next.to - (last.to + (last.count - 1) * last.to_stride);
  if (from_stride < 0 || from_stride > widest_gap) return false;
  if (last.count > 1 && (from_stride != last.from_stride || to_stride != last.to_stride)) return false;
  last.from_stride = from_stride;
  last.to_stride = to_stride;
  ++last.count;
  return true;
}

class Tracer {
 public:
  Tracer(const Graph& graph, bool transposed) : graph_(graph), transposed_(transposed), needs_(graph.nodes.size()) {}

  Program trace(Range columns) {
    Program program;
    for (const Output& output : graph_.outputs) {
      program.outputs.push_back(piece_of(output.node, output.node, columns.first, columns));
      require(program.outputs.back(), 1);
    }
    for (auto node = static_cast<NodeId>(graph_.nodes.size()) - 1; node >= 0; --node) {
      for (const auto& [row_block, range] : merged(std::move(needs_[node]))) {
        program.steps.push_back(step_of(node, row_block, range));
        for (const Piece& piece : program.steps.back().pieces) require(piece, row_block);
      }
    }
    std::ranges::reverse(program.steps);
    for (Piece& output : program.outputs) find_source(output, 1, program.steps);
    for (Step& step : program.steps)
      for (Piece& piece : step.pieces) find_source(piece, step.row_block, program.steps);
    return program;
  }

 private:
  struct Need {
    std::int64_t row_block;
    Range columns;
  };

  Shape shape_of(NodeId node) const {
    const Shape& shape = graph_.shapes[node];
    return transposed_ ? Shape{shape.columns, shape.rows} : shape;
  }

  // The operand's neighbouring columns from `from` on, unless it broadcasts.
  Piece piece_of(NodeId user, NodeId operand, std::int64_t from, Range to) const {
    const Shape shape = shape_of(operand);
    const std::int64_t row_block = shape.rows == shape_of(user).rows ? 1 : Block::whole;
    const std::int64_t stride = shape.columns == 1 ? 0 : 1;
    return {operand, row_block, from * stride, stride, to.first, 1, to.count};
  }

  // `run_at` gives the piece that starts at a column, however far it goes.
  template <class RunAt>
  static std::vector<Piece> cut(Range columns, const RunAt& run_at) {
    std::vector<Piece> pieces;
    for (std::int64_t column = columns.first; column < columns.end();) {
      Piece piece = run_at(column);
      piece.count = std::min(piece.count, columns.end() - column);
      column += piece.count;
      const std::size_t count = pieces.size();  // The two operands of a join take turns.
      if (!(count > 1 && extend(pieces[count - 2], piece)) && !(count > 0 && extend(pieces[count - 1], piece)))
        pieces.push_back(piece);
    }
    return pieces;
  }

  std::vector<Piece> pieces_of(NodeId id, Range columns) const {
    const Node& node = graph_.nodes[id];
    if (const auto* take = std::get_if<Take>(&node))
      return cut(columns, [&](std::int64_t column) {
        return piece_of(id, take->operand, take->source(column), {column, take->run - column % take->run});
      });
    if (const auto* join = std::get_if<Join>(&node))
      return cut(columns, [&](std::int64_t column) {
        const auto& runs = join->runs;
        const std::int64_t turn = column / (runs[0] + runs[1]), place = column % (runs[0] + runs[1]);
        const int side = place < runs[0] ? 0 : 1;
        const std::int64_t done = place - side * runs[0];
        return piece_of(id, join->operands[side], turn * runs[side] + done, {column, runs[side] - done});
      });
    if (const auto* spread = std::get_if<Spread>(&node))
      return cut(columns, [&](std::int64_t column) {
        const Shape shape = shape_of(spread->operand);
        const std::int64_t height = shape.rows == 1 ? Block::whole : spread->block.rows;
        const std::int64_t width = shape.columns == 1 ? Block::whole : spread->block.columns;
        if (width == 1) return Piece{spread->operand, height, column, 1, column, 1, columns.count};
        return Piece{spread->operand, height, column / width, 0, column, 1, width - column % width};
      });
    return pieces_for(id, operands_of(node), columns);
  }

  std::vector<Piece> pieces_for(NodeId user, std::span<const NodeId> operands, Range columns) const {
    std::vector<Piece> pieces;
    pieces.reserve(operands.size());
    for (const NodeId operand : operands) pieces.push_back(piece_of(user, operand, columns.first, columns));
    return pieces;
  }

  Step step_of(NodeId node, std::int64_t row_block, Range columns) const {
    const std::int64_t pitch = round_up(columns.count, max_lanes);
    if (const std::optional<FoundActivation> found = find_activation(graph_, transposed_, node))
      return {node, row_block, columns, pitch, pieces_for(node, found->terms, columns), found->activation};
    return {node, row_block, columns, pitch, pieces_of(node, columns)};
  }

  void require(const Piece& piece, std::int64_t row_block) {
    needs_[piece.operand].push_back(
        {times(row_block, piece.row_block), {piece.from, (piece.count - 1) * piece.from_stride + 1}});
  }

  static std::vector<Need> merged(std::vector<Need> needs) {
    std::ranges::sort(needs, {}, [](const Need& need) { return std::pair(need.row_block, need.columns.first); });
    std::size_t kept = 0;
    for (const Need& need : needs) {
      Need* const last = kept > 0 ? &needs[kept - 1] : nullptr;
      if (last != nullptr && last->row_block == need.row_block &&
          need.columns.first <= last->columns.end() + widest_gap) {
        last->columns.count = std::max(last->columns.count, need.columns.end() - last->columns.first);
      } else {
        needs[kept++] = need;
      }
    }
    needs.resize(kept);
    return needs;
  }

  // Steps rise by node, and those of one node fall by row block and then by column.
  static void find_source(Piece& piece, std::int64_t row_block, const std::vector<Step>& steps) {
    const auto key_of = [](const Step& step) { return std::tuple(step.node, -step.row_block, -step.columns.first); };
    const std::tuple wanted(piece.operand, -times(row_block, piece.row_block), -piece.from);
    piece.source = static_cast<int>(std::ranges::lower_bound(steps, wanted, {}, key_of) - steps.begin());
  }

  const Graph& graph_;
  bool transposed_;
  std::vector<std::vector<Need>> needs_;  // Of each node, by the steps that use it.
};

// A place is used again once its last reader has run, so that a long graph stays in the cache.
void place_steps(Program& program) {
  std::vector<Step>& steps = program.steps;
  std::vector<int> readers(steps.size());
  for (const Piece& output : program.outputs) ++readers[output.source];
  for (const Step& step : steps)
    for (const Piece& piece : step.pieces) ++readers[piece.source];

  std::vector<const Step*> finished;
  for (Step& step : steps) {
    const auto fitting = std::ranges::find(finished, step.pitch, &Step::pitch);
    if (step.row_block == 1 && fitting != finished.end()) {
      step.offset = (*fitting)->offset;
      finished.erase(fitting);
    } else {
      step.offset = program.values;
      program.values += step.pitch * (step.row_block == Block::whole ? 1 : program.band_rows);
    }
    for (const Piece& piece : step.pieces)
      if (--readers[piece.source] == 0 && steps[piece.source].row_block == 1) finished.push_back(&steps[piece.source]);
  }
  program.values += max_lanes;  // A piece may start anywhere in a row, and is read in whole vectors.
}

}  // namespace

Program program_for(const Graph& graph, bool transposed, Range columns, std::int64_t least_rows,
                    std::int64_t most_rows) {
  Program program = Tracer(graph, transposed).trace(columns);
  const std::int64_t widest = std::ranges::max_element(program.steps, {}, &Step::pitch)->pitch;
  program.band_rows = std::min(std::max(least_rows, band_values / widest), most_rows);
  place_steps(program);
  return program;
}

bool works_element_by_element(const Graph& graph) {
  return std::ranges::none_of(graph.nodes, [](const Node& node) {
    return std::holds_alternative<Take>(node) || std::holds_alternative<Join>(node) ||
           std::holds_alternative<Reduce>(node) || std::holds_alternative<Spread>(node);
  });
}

}  // namespace stiletto::cpu
