#include "gpu/fusion.h"

#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

#include "gpu/kernels/arguments.cuh"
#include "gpu/tracer.h"

namespace stiletto::gpu {
namespace {

using namespace epilogue;

constexpr std::size_t max_pieces = 32, max_sections = 8;
constexpr std::string_view uneven_blocks = "the last blocks of two values differ in width";

const Reduce* as_reduction_of_axes(const Node& node) {
  const auto* reduce = std::get_if<Reduce>(&node);
  const auto is_axis = [](std::int64_t side) { return side == 1 || side == Block::whole; };
  return reduce != nullptr && is_axis(reduce->block.rows) && is_axis(reduce->block.columns) &&
                 reduce->block != Block{1, 1}
             ? reduce
             : nullptr;
}

// An output, or the operand of a reduction of whole axes.
struct Root {
  NodeId value, node;
  std::optional<Stored> to;
};

// The part of a root that follows from one range of the kernel's columns.
struct Piece {
  const Root* root;
  View view;
  std::int64_t first, end;
  bool is_gated;
};

// Each method returns why it failed, or nothing.
class Fuser {
 public:
  explicit Fuser(const Pass& pass) : fusion{pass}, graph_(pass.graph) {}

  std::string_view run() {
    find_roots();
    repeat_single_rows();
    for (const Root& root : roots_) {
      const View all{.count = graph_.shapes[root.value].columns, .is_of_blocks = is_of_blocks_[root.value]};
      if (const std::string_view reason = locate(root, all); !reason.empty()) return reason;
    }
    if (std::ranges::any_of(pieces_, &Piece::is_gated)) fold_halves();
    std::set<std::int64_t> bounds;
    for (const Piece& piece : pieces_) bounds.insert({piece.first, piece.end});
    for (auto first = bounds.begin(), end = std::next(first); end != bounds.end(); first = end++)
      if (const std::string_view reason = add_section(*first, *end); !reason.empty()) return reason;

    if (fusion.pass.written && (fusion.is_gated || !fusion.is_uncut() || fusion.sections.size() > 1))
      return "a cut would move the diagonal";
    if (fusion.sections.size() > max_sections) return "it has too many cuts";
    if (std::ssize(fusion.arguments) > max_epilogue_arguments) return "it has too many inputs and outputs";
    if (fusion.column_divisor % fusion.column_multiple != 0) return "a cut lies inside a chunk";
    return {};
  }

  Fusion fusion;

 private:
  void find_roots() {
    std::vector<bool> needs_sums;  // In other ways than through reductions of whole axes.
    for (NodeId id = 0; id < std::ssize(graph_.nodes); ++id) {
      const Node& node = graph_.nodes[id];
      const auto any_operand = [&](const std::vector<bool>& flags) {
        return std::ranges::any_of(operands_of(node), [&](NodeId operand) { return flags[operand]; });
      };
      const auto* sums = std::get_if<Accumulator>(&node);
      if (sums != nullptr) fusion.rows = sums->shape.rows, fusion.columns = sums->shape.columns;
      const Reduce* of_axes = as_reduction_of_axes(node);
      if (of_axes != nullptr && any_operand(needs_sums)) roots_.push_back({of_axes->operand, id});
      needs_sums.push_back(sums != nullptr || (of_axes == nullptr && any_operand(needs_sums)));
      is_of_blocks_.push_back(std::holds_alternative<Reduce>(node) ||
                              (!std::holds_alternative<Spread>(node) && any_operand(is_of_blocks_)));
    }
    for (const Destination& output : destinations_of(fusion.pass)) {
      if (needs_sums[output.node])
        roots_.push_back({output.node, output.node, output.to});
      else
        fusion.left_over.push_back(output);
    }
  }

  // A kernel steps through the rows of every input that is declared as a matrix, even one that has a single row.
  void repeat_single_rows() {
    for (std::size_t i = 0; i < graph_.inputs.size(); ++i)
      if (graph_.inputs[i].rows == 1 && fusion.rows != 1) fusion.pass.inputs[i].storage.row_stride = 0;
  }

  // Finds the sums that a view of a root needs.
  std::string_view locate(const Root& root, View view) {
    if (pieces_.size() > max_pieces) return "it has too many cuts";
    Tracer tracer(graph_);
    tracer.trace(root.value, view);
    if (!tracer.obstacle.empty()) return tracer.obstacle;
    if (tracer.seam) {
      if (*tracer.seam >= view.count) return uneven_blocks;
      View before = view, after = view;
      before.count = *tracer.seam, after.first += *tracer.seam, after.count -= *tracer.seam;
      const std::string_view reason = locate(root, before);
      return reason.empty() ? locate(root, after) : reason;
    }
    std::set<View> needed;
    for (const Step& step : tracer.steps)
      if (std::holds_alternative<Accumulator>(step.node)) needed.insert(step.view);
    if (needed.empty()) return "a part of an output needs no sums";
    const View low = *needed.begin(), high = *needed.rbegin();
    const bool is_gate = needed.size() == 2 && low.shift == high.shift && low.count == high.count &&
                         2 * (high.first - low.first) == fusion.columns;
    if (needed.size() > 1 && !is_gate) return "it combines sums of different tiles";
    view.shift = -low.shift;
    if (view.count != scaled_up(low.count, view.shift)) return uneven_blocks;
    pieces_.push_back({&root, view, low.first, low.first + low.count, is_gate});
    return {};
  }

  static Piece part_of(Piece piece, std::int64_t first, std::int64_t end) {
    piece.view.first += scaled_up(first - piece.first, piece.view.shift);
    piece.view.count = scaled_up(end - first, piece.view.shift);
    piece.first = first, piece.end = end;
    return piece;
  }

  // A piece that needs only one of the halves is served wherever that half is.
  void fold_halves() {
    const std::int64_t half = fusion.columns / 2;
    for (const Piece& piece : std::exchange(pieces_, {})) {
      if (piece.first < half) pieces_.push_back(part_of(piece, piece.first, std::min(piece.end, half)));
      if (piece.end <= half) continue;
      pieces_.push_back(part_of(piece, std::max(piece.first, half), piece.end));
      pieces_.back().first -= half, pieces_.back().end -= half;
    }
    fusion.is_gated = true, fusion.columns = half;
  }

  std::string_view add_section(std::int64_t first, std::int64_t end) {
    Section section{first, end};
    Tracer tracer(graph_);
    std::vector<const Root*> roots;
    for (const Piece& whole : pieces_) {
      if (whole.first > first || whole.end < end) continue;
      const View view = part_of(whole, first, end).view;
      section.sinks.push_back({.step = tracer.trace(whole.root->value, view), .first = view.first});
      roots.push_back(whole.root);
    }
    if (roots.empty()) return {};
    if (!tracer.obstacle.empty() || tracer.seam) return "a cut divides a pair or a block";
    if (!tracer.all_span(end - first)) return uneven_blocks;
    section.steps = std::move(tracer.steps);
    for (Step& step : section.steps)
      if (const std::string_view reason = admit(step, section); !reason.empty()) return reason;
    for (std::size_t i = 0; i < roots.size(); ++i)
      if (const std::string_view reason = admit(section.sinks[i], *roots[i], section); !reason.empty()) return reason;
    fusion.column_divisor = std::gcd(fusion.column_divisor, first);
    fusion.sections.push_back(std::move(section));
    return {};
  }

  // Whether the view has the very columns of the section's sums, or of their partners.
  bool is_in_place(const View& view, const Section& section) const {
    const bool starts_there =
        view.first == section.first || (fusion.is_gated && view.first == section.first + fusion.columns);
    return starts_there && view.shift == 0 && view.count == section.end - section.first;
  }

  std::string_view admit(Step& step, const Section& section) {
    const View& view = step.view;
    std::int64_t least = view.is_of_blocks ? 1 : 16;
    if (const auto* take = std::get_if<Take>(&step.node)) least = std::max(least, take->run);
    if (const auto* join = std::get_if<Join>(&step.node)) least = std::max(least, 2 * join->runs[0]);
    least = scaled_up(least, -view.shift);
    if (least > 256 || view.shift > (fusion.columns < 1 << 29 ? 1 : 0)) return "its values are too narrow or too wide";
    fusion.column_multiple = std::max(fusion.column_multiple, static_cast<int>(least));
    if (view.shift != 0 || std::holds_alternative<Take>(step.node) || std::holds_alternative<Join>(step.node))
      fusion.can_swap = false;

    if (std::holds_alternative<Accumulator>(step.node) && !is_in_place(view, section))
      return "a cut divides a pair or a block";
    step.argument = static_cast<int>(fusion.arguments.size());
    return add_arguments(step);
  }

  std::string_view add_arguments(const Step& step) {
    using Kind = Argument::Kind;
    std::vector<Argument>& arguments = fusion.arguments;
    const std::vector<Stored>& inputs = fusion.pass.inputs;
    const auto is_value = [&](int input) { return graph_.inputs[input].shape == InputShape::value; };
    if (const auto* load = std::get_if<Load>(&step.node)) {
      if (is_value(load->input))
        arguments.push_back({Kind::value, inputs[load->input]});
      else if (picks(fusion, step))
        arguments.push_back({Kind::logical_tensor, inputs[load->input]});
      else
        arguments.push_back(tensor_from(inputs[load->input], step.view.first));
    } else if (const auto* lookup = std::get_if<Lookup>(&step.node)) {
      const std::int64_t rows = graph_.inputs[lookup->table].rows;
      if (rows == 0 || is_value(lookup->table) || is_value(lookup->index)) return "a table is empty or absent";
      arguments.insert(arguments.end(), {{Kind::logical_tensor, inputs[lookup->table]},
                                         {Kind::logical_tensor, inputs[lookup->index]},
                                         {Kind::constant, {}, rows}});
    } else if (const auto* random = std::get_if<Random>(&step.node)) {
      arguments.push_back({Kind::constant, {}, static_cast<std::int64_t>(random->seed)});
      if (const std::optional<int> seed = random->seed_input)
        arguments.push_back({is_value(*seed) ? Kind::seed : Kind::logical_tensor, inputs[*seed]});
    }
    return {};
  }

  std::string_view admit(Sink& sink, const Root& root, const Section& section) {
    const View& view = section.steps[sink.step].view;
    sink.node = root.node;
    sink.argument = static_cast<int>(fusion.arguments.size());
    if (!root.to) {
      sink.kind = Sink::Kind::partial, fusion.reduces = true;
      fusion.arguments.push_back({Argument::Kind::tensor});
      if (fusion.pass.groups && std::get<Reduce>(graph_.nodes[root.node]).block.rows != 1)
        return "a chunk's part of a column would have no place of its own under groups";
      return view.is_of_blocks ? "it reduces the results of blocks" : "";
    }
    const View written{sink.first, view.count, view.shift};
    const Storage& storage = root.to->storage;
    const int bits = bits_of(storage.type);
    if (fusion.pass.may_overwrite_c(*root.to, graph_.shapes[root.node])) {
      if (!is_in_place(written, section)) return "D may be C, and a tile would write columns that another reads";
      // Such elements are loaded where they are used, and stored as soon as they are known.
      if (fusion.is_gated && (bits < 8 || bits > 32))
        return "D may be C, and one half could be written before it is read";
    }
    if (fusion.pass.written && (bits < 8 || view.shift != 0)) return "the diagonal would divide a byte or a pair";
    sink.kind = view.is_of_blocks ? Sink::Kind::blocks : bits > 32 ? Sink::Kind::elements : Sink::Kind::staged;
    if (bits < 8) {
      const std::int64_t count = scaled_up(section.end - section.first, view.shift);
      const bool owns_bytes = storage.column_stride == 1 &&
                              (storage.row_stride | storage.batch_stride | sink.first | count) * bits % 8 == 0;
      if (view.is_of_blocks || (bits != 1 && bits != 4) || !owns_bytes) return "lanes would share bytes of an output";
      sink.kind = Sink::Kind::bits, fusion.can_swap = false;
    }
    fusion.arguments.push_back(tensor_from(*root.to, sink.first));
    return {};
  }

  static Argument tensor_from(Stored stored, std::int64_t column) {
    const std::int64_t offset = column * stored.storage.column_stride * bits_of(stored.storage.type) / 8;
    stored.storage.alignment = static_cast<int>(std::gcd(offset, stored.storage.alignment));
    return {Argument::Kind::tensor, stored, offset};
  }

  const Graph& graph_;
  std::vector<bool> is_of_blocks_;
  std::vector<Root> roots_;
  std::vector<Piece> pieces_;
};

}  // namespace

Storage Argument::storage(bool swapped) const {
  Storage oriented = stored.storage;
  if (swapped && kind == Kind::tensor) std::swap(oriented.row_stride, oriented.column_stride);
  return oriented;
}

std::variant<Fusion, std::string> fuse(const Pass& pass) {
  Fuser fuser(pass);
  if (const std::string_view reason = fuser.run(); !reason.empty()) return std::string(reason);
  return std::move(fuser.fusion);
}

bool picks(const Fusion& fusion, const Step& step) {
  const int bits = bits_of(fusion.pass.graph.inputs[std::get<Load>(step.node).input].type);
  return step.view.period != 0 || bits < 8 || bits > 32;
}

Finishing finish_reductions(const Fusion& fusion, Shape chunk, Arena& arena) {
  Finishing finishing{fusion.arguments};
  const Graph& graph = fusion.pass.graph;

  // Along a reduced axis, the parts of all sections follow each other.
  std::map<NodeId, std::int64_t> part_counts;
  for (const Section& section : fusion.sections) {
    for (const Sink& sink : section.sinks) {
      if (sink.kind != Sink::Kind::partial) continue;
      std::int64_t& count = part_counts[sink.node];
      const bool over_columns = std::get<Reduce>(graph.nodes[sink.node]).block.columns != 1;
      finishing.arguments[sink.argument].number = (over_columns ? count : sink.first) * i64{sizeof(float)};
      count += divide_up(section.end - section.first, chunk.columns);
    }
  }

  std::map<NodeId, Known> known;
  std::map<NodeId, Stored> written;
  for (const auto& [node, count] : part_counts) {
    const Block block = std::get<Reduce>(graph.nodes[node]).block;
    const Shape parts{block.rows == 1 ? fusion.rows : divide_up(fusion.rows, chunk.rows),
                      block.columns == 1 ? graph.shapes[node].columns : count};
    const bool is_of_all = block == Block::per_tensor();
    const Shape shape = is_of_all ? Shape{1, parts.rows * parts.columns} : parts;
    known[node] = {arena.take(fusion.pass, shape), shape, is_of_all ? Block::per_row() : block};
    written[node] = known[node].stored;
    if (is_of_all) written[node].storage.row_stride = parts.columns;
  }
  for (const Section& section : fusion.sections)
    for (const Sink& sink : section.sinks)
      if (sink.kind == Sink::Kind::partial) finishing.arguments[sink.argument].stored = written[sink.node];
  // A reduction whose columns were all cut away still stores its parts, though nothing reads them.
  if (!fusion.left_over.empty()) finishing.rest = extract(fusion.pass, fusion.left_over, known);
  return finishing;
}

}  // namespace stiletto::gpu
