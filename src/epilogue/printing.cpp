#include "stiletto/printing.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <string>
#include <vector>

#include "epilogue/builder.h"
#include "epilogue/functions.h"
#include "epilogue/operators.h"
#include "epilogue/parser.h"
#include "epilogue/value.h"
#include "epilogue/writing.h"
#include "numeric/types.h"

namespace stiletto::epilogue {
namespace {

// Text, and how tightly it holds together as an operand.
struct Phrase {
  std::string text;
  Binding binding = Binding::atom;
  bool is_complex = false;  // The node holds pairs, where the text has complex numbers.

  std::string within(Binding least) const { return binding < least ? "(" + text + ")" : text; }
};

std::string tuple_of(Shape shape) { return fmt::format("({}, {})", shape.rows, shape.columns); }

// The arguments of a reduction after its operand.
std::string reduction_options(Block block) {
  if (block == Block::per_tensor()) return "";
  if (block.rows != 1 && block.columns != 1) return ", block=" + text_of(block);
  const std::int64_t side = block.rows == 1 ? block.columns : block.rows;
  return fmt::format(", axis={}{}", block.rows == 1 ? -1 : -2,
                     side == Block::whole ? "" : fmt::format(", block={}", side));
}

std::string_view function_for(Primitive primitive) {
  const auto found = std::ranges::find_if(functions(), [&](const Function& function) {
    const auto* own = std::get_if<Primitive>(&function.meaning);
    return own != nullptr && *own == primitive;
  });
  return found != functions().end() ? found->name : info_of(primitive).name;
}

// Spells one node in the language, given the phrases of its operands.
struct Speller {
  const GemmProblem& problem;
  const Graph& graph;
  std::vector<Phrase> operands;

  const std::string& name(int input) const { return graph.inputs[input].name; }
  const std::string& first() const { return operands.front().text; }

  std::string seed(const Random& random, std::uint64_t offset) const {
    const std::uint64_t number = random.seed - offset;
    if (!random.seed_input) return std::to_string(number);
    return name(*random.seed_input) + (number == 0 ? "" : fmt::format(" + {}", number));
  }

  Phrase operator()(const Accumulator& /*node*/) const {
    return {"acc", Binding::atom, is_complex(problem.a.type) || is_complex(problem.b.type)};
  }

  Phrase operator()(const Load& load) const {
    return {name(load.input), Binding::atom, is_complex(problem.inputs[load.input].type)};
  }

  Phrase operator()(const Lookup& lookup) const {
    Phrase table = (*this)(Load{lookup.table});
    table.text += "[" + name(lookup.index) + "]";
    return table;
  }

  Phrase operator()(const Constant& constant) const {
    return {fmt::format("{}", constant.value), constant.value < 0 ? Binding::sign : Binding::atom};
  }

  Phrase operator()(const Index& index) const {
    return {fmt::format("{}({})", index.axis == Axis::row ? "row" : "column", index.count)};
  }

  Phrase operator()(const Random& random) const {
    return {fmt::format("uniform({}, {})", tuple_of(random.shape), seed(random, 0))};
  }

  Phrase operator()(const Apply& apply) const {
    if (apply.primitive == Primitive::negate) return {"-" + operands.front().within(Binding::atom), Binding::sign};
    if (const auto* found = std::ranges::find(operators, apply.primitive, &Operator::primitive);
        found != std::end(operators)) {
      const auto tighter = static_cast<Binding>(static_cast<int>(found->binding) + 1);
      const Binding left = found->binding == Binding::comparison ? tighter : found->binding;  // Or else it chains.
      return {fmt::format("{} {} {}", operands[0].within(left), found->symbol, operands[1].within(tighter)),
              found->binding};
    }
    std::vector<std::string_view> arguments;
    for (const Phrase& operand : operands) arguments.emplace_back(operand.text);
    return {fmt::format("{}({})", function_for(apply.primitive), fmt::join(arguments, ", "))};
  }

  Phrase operator()(const Cast& cast) const {
    std::string options;
    if (cast.rounding != default_rounding(cast.type)) options = fmt::format(", rounding={}", name_of(cast.rounding));
    if (cast.rounding == Rounding::stochastic)
      options += ", seed=" + seed(std::get<Random>(graph.nodes[cast.operands.back()]), rounding_seed_offset);
    const DataType type = operands.front().is_complex ? complex_type_of(cast.type) : cast.type;
    return {fmt::format("{}({}{})", identifier_of(type), first(), options), Binding::atom, is_complex(type)};
  }

  Phrase operator()(const Take& take) const {
    if (operands.front().is_complex) return {fmt::format("{}({})", take.first == 0 ? "real" : "imag", first())};
    if (take.run == take.count)
      return {fmt::format("{}[:, {}:{}]", operands.front().within(Binding::atom), take.first, take.first + take.count)};
    if (take.stride == 0) return {fmt::format("tile({}, {})", first(), take.count)};
    if (take.run == 1) return {fmt::format("pairs({})[{}]", first(), take.first)};
    return {fmt::format("halves({}, block={})[{}]", first(), take.stride, take.first / take.run)};
  }

  Phrase operator()(const Join& join) const {
    const std::string both = first() + ", " + operands.back().text;
    if (join.runs[0] + join.runs[1] == join.count) return {fmt::format("concatenate({})", both)};
    if (join.runs[0] == 1) return {fmt::format("join_pairs({})", both)};
    return {fmt::format("join_halves({}, block={})", both, 2 * join.runs[0])};
  }

  Phrase operator()(const Reduce& reduce) const {
    return {fmt::format("{}({}{})", info_of(reduce.reduction).name, first(), reduction_options(reduce.block))};
  }

  Phrase operator()(const Spread& spread) const {
    return {fmt::format("spread({}, {}, block={})", first(), tuple_of(spread.shape), text_of(spread.block))};
  }

  // Only a picture shows this node. In text it is a part of `quantize`.
  Phrase operator()(const Scale& scale) const {
    return {
        fmt::format("scale({}, {})", first(), scale_arguments(scale.code_type, scale.scale_type, scale.power_of_two))};
  }
};

// Writes a node where it is used, unless it is used again or its text is long: then it gets a name.
class TextPrinter {
 public:
  TextPrinter(const GemmProblem& problem, const Graph& graph)
      : problem_(problem), graph_(graph), uses_(graph.nodes.size()), phrases_(graph.nodes.size()) {
    std::vector<std::string_view> names;
    for (const EpilogueInput& input : graph.inputs) names.emplace_back(input.name);
    prefix_ = variable_prefix(names);
    for (std::size_t i = 0; i < graph.outputs.size(); ++i) {
      count_use(printed_node(graph.outputs[i]));
      if (graph.outputs[i].scale_block) ++i;
    }
  }

  std::string print() {
    std::vector<std::string> results;
    for (std::size_t i = 0; i < graph_.outputs.size(); ++i) {
      const Output& output = graph_.outputs[i];
      results.push_back(output.scale_block ? quantized(output, graph_.outputs[++i]) : stored(output));
    }
    return fmt::format("{}return {}", statements_, fmt::join(results, ", "));
  }

 private:
  static constexpr std::size_t longest_phrase = 60;

  // Of codes, the value that was quantized.
  NodeId printed_node(const Output& output) const {
    return output.scale_block ? operands_of(graph_.nodes[output.node]).front() : output.node;
  }

  // A stochastic cast names its draws by their seed.
  std::span<const NodeId> printed_operands(NodeId id) const {
    const std::span<const NodeId> operands = operands_of(graph_.nodes[id]);
    return std::holds_alternative<Cast>(graph_.nodes[id]) ? operands.first(1) : operands;
  }

  void count_use(NodeId id) {
    if (uses_[id]++ > 0) return;
    for (const NodeId operand : printed_operands(id)) count_use(operand);
  }

  const Phrase& phrase_of(NodeId id) {
    Phrase& phrase = phrases_[id];
    if (!phrase.text.empty()) return phrase;
    Speller speller{problem_, graph_};
    for (const NodeId operand : printed_operands(id)) speller.operands.push_back(phrase_of(operand));
    const Node& node = graph_.nodes[id];
    phrase = std::visit(speller, node);
    // Pairs without columns are their own parts.
    if (phrase.is_complex && graph_.shapes[id].columns == 0) phrase = {fmt::format("real({})", phrase.text)};
    const bool is_a_word = std::holds_alternative<Accumulator>(node) || std::holds_alternative<Load>(node) ||
                           std::holds_alternative<Constant>(node);
    if (is_a_word || (uses_[id] == 1 && phrase.text.size() <= longest_phrase)) return phrase;
    const std::string variable = prefix_ + std::to_string(variable_count_++);
    statements_ += fmt::format("{} = {}\n", variable, phrase.text);
    return phrase = {variable, Binding::atom, phrase.is_complex};
  }

  Phrase as_complex(NodeId id) {
    if (const auto* join = std::get_if<Join>(&graph_.nodes[id]); join != nullptr && joins_pairs(*join)) {
      const std::string real = phrase_of(join->operands[0]).text;
      return {fmt::format("complex({}, {})", real, phrase_of(join->operands[1]).text)};
    }
    const Phrase& pairs = phrase_of(id);
    return pairs.is_complex ? pairs : Phrase{fmt::format("complex(pairs({0})[0], pairs({0})[1])", pairs.text)};
  }

  // Whether the node's text is sure to lack the axis.
  bool lacks_axis(NodeId id, Axis axis) const {
    const Node& node = graph_.nodes[id];
    if (const auto* reduce = std::get_if<Reduce>(&node)) return along(reduce->block, axis) == Block::whole;
    if (!std::holds_alternative<Apply>(node)) return false;
    // Following only one operand keeps a graph of shared values from taking exponential time.
    std::vector<NodeId> variables;
    for (const NodeId operand : operands_of(node))
      if (!std::holds_alternative<Constant>(graph_.nodes[operand])) variables.push_back(operand);
    return variables.size() == 1 && lacks_axis(variables.front(), axis);
  }

  // Reductions are printed without keepdims, so an output that has the axis gets it back here. One that has not loses
  // it again, since nodes such as a concatenation bring it back.
  std::string_view subscript_for(const Output& output, Axis axis) const {
    if (!(axis == Axis::row ? output.has_row_axis : output.has_column_axis))
      return lacks_axis(output.node, axis) ? ":" : "0";
    const bool reduces = std::ranges::any_of(std::span(graph_.nodes).first(output.node + 1),
                                             [](const Node& node) { return std::holds_alternative<Reduce>(node); });
    const std::int64_t single = axis == Axis::column && output.is_complex ? 2 : 1;
    return reduces && along(graph_.shapes[output.node], axis) == single ? "None" : ":";
  }

  std::string stored(const Output& output) {
    const std::string_view rows = subscript_for(output, Axis::row), columns = subscript_for(output, Axis::column);
    const Phrase value = output.is_complex ? as_complex(output.node) : phrase_of(output.node);
    const std::string text = rows == ":" && columns == ":"
                                 ? value.text
                                 : fmt::format("{}[{}, {}]", value.within(Binding::atom), rows, columns);
    return fmt::format("{}({})", identifier_of(output.is_complex ? complex_type_of(output.type) : output.type), text);
  }

  std::string quantized(const Output& codes, const Output& scales) {
    const Block block = codes.scale_block.value_or(Block::per_tensor());
    const auto& scale = std::get<Scale>(graph_.nodes[scales.node]);
    return fmt::format("quantize({}, {}, block={})", phrase_of(printed_node(codes)).text,
                       scale_arguments(scale.code_type, scale.scale_type, scale.power_of_two), text_of(block));
  }

  const GemmProblem& problem_;
  const Graph& graph_;
  std::vector<int> uses_;
  std::vector<Phrase> phrases_;
  std::string prefix_;
  int variable_count_ = 0;
  std::string statements_;
};

}  // namespace
}  // namespace stiletto::epilogue

namespace stiletto {

std::string epilogue_text(const GemmProblem& problem) {
  const epilogue::Graph graph = epilogue::parse(problem);
  return epilogue::TextPrinter(problem, graph).print();
}

// Of the user's text only the inputs' names appear. They are words, in quoted labels, so nothing needs an escape.
std::string epilogue_graphviz(const GemmProblem& problem) {
  using namespace epilogue;
  const Graph graph = parse(problem);
  std::string text = "digraph epilogue {\n  node [shape=box, style=rounded];\n";
  const auto add_box = [&](std::string_view name, std::string_view label, NodeId id, std::string_view attributes) {
    text += fmt::format("  {} [label=\"{}\\n{} x {}\"{}];\n", name, label, graph.shapes[id].rows,
                        graph.shapes[id].columns, attributes);
  };
  for (NodeId id = 0; id < std::ssize(graph.nodes); ++id) {
    const std::span<const NodeId> operands = operands_of(graph.nodes[id]);
    Speller speller{problem, graph};
    for (std::size_t i = 0; i < operands.size(); ++i) speller.operands.push_back({std::string(1, "abc"[i])});
    add_box(fmt::format("n{}", id), std::visit(speller, graph.nodes[id]).text, id, "");
    for (std::size_t i = 0; i < operands.size(); ++i)
      text += fmt::format("  n{} -> n{} [label=\"{}\"];\n", operands[i], id, speller.operands[i].text);
  }
  for (std::size_t i = 0; i < graph.outputs.size(); ++i) {
    const Output& output = graph.outputs[i];
    add_box(fmt::format("output{}", i), fmt::format("output {}: {}", i, identifier_of(output.type)), output.node,
            ", style=bold");
    text += fmt::format("  n{} -> output{};\n", output.node, i);
  }
  return text + "}\n";
}

}  // namespace stiletto
