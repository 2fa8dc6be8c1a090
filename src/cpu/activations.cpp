#include "cpu/activations.h"

#include <algorithm>
#include <array>
#include <variant>

namespace stiletto::cpu {
namespace {

using namespace epilogue;

class Matcher {
 public:
  Matcher(const Graph& graph, bool transposed) : graph_(graph), transposed_(transposed) {}

  std::optional<FoundActivation> activation(NodeId result) const {
    for (const auto& [gated, gate] : factors(result)) {
      const auto* function = std::get_if<Apply>(&graph_.nodes[gate]);
      if (function == nullptr || (function->primitive != Primitive::erfc && function->primitive != Primitive::sigmoid))
        continue;
      std::optional<FoundActivation> found = with_argument(*function, gated, 1);
      for (const auto& [x, other] : factors(gated))
        if (const std::optional<float> scale = constant(other); scale && !found)
          found = with_argument(*function, x, *scale);
      if (found && uses(gate) == 1) return found;
    }
    return std::nullopt;
  }

 private:
  std::optional<FoundActivation> with_argument(const Apply& gate, NodeId x, float scale) const {
    const auto found = [&](float linear, std::optional<float> cubic) {
      return FoundActivation{{gate.primitive, scale, linear, cubic}, terms_of(x)};
    };
    if (gate.operands[0] == x) return found(1, {});
    for (const auto& [first, slope] : factors(gate.operands[0])) {
      if (first != x) continue;
      if (const std::optional<float> linear = constant(slope)) return found(*linear, {});
      const Apply* curve = applying(Primitive::multiply_add, slope);
      if (curve == nullptr || gate.primitive != Primitive::sigmoid || !is_square(curve->operands[0], x)) continue;
      const std::optional<float> cubic = constant(curve->operands[1]), linear = constant(curve->operands[2]);
      if (cubic && linear) return found(*linear, cubic);
    }
    return std::nullopt;
  }

  std::vector<NodeId> terms_of(NodeId x) const {
    const Apply* sum = applying(Primitive::add, x);
    const auto is_as_wide = [&](NodeId term) { return width_of(term) == width_of(x); };
    return sum != nullptr && std::ranges::all_of(sum->operands, is_as_wide) ? sum->operands : std::vector{x};
  }

  std::int64_t width_of(NodeId node) const {
    return transposed_ ? graph_.shapes[node].rows : graph_.shapes[node].columns;
  }

  const Apply* applying(Primitive primitive, NodeId node) const {
    const auto* apply = std::get_if<Apply>(&graph_.nodes[node]);
    return apply != nullptr && apply->primitive == primitive ? apply : nullptr;
  }

  // Those of a product, in both orders.
  std::vector<std::array<NodeId, 2>> factors(NodeId node) const {
    const Apply* product = applying(Primitive::multiply, node);
    if (product == nullptr) return {};
    return {{product->operands[0], product->operands[1]}, {product->operands[1], product->operands[0]}};
  }

  bool is_square(NodeId node, NodeId x) const {
    const Apply* product = applying(Primitive::multiply, node);
    return product != nullptr && std::ranges::count(product->operands, x) == 2;
  }

  std::optional<float> constant(NodeId node) const {
    const auto* number = std::get_if<Constant>(&graph_.nodes[node]);
    return number != nullptr ? std::optional(static_cast<float>(number->value)) : std::nullopt;
  }

  std::int64_t uses(NodeId node) const {
    std::int64_t count = std::ranges::count(graph_.outputs, node, &Output::node);
    for (const Node& user : graph_.nodes) count += std::ranges::count(operands_of(user), node);
    return count;
  }

  const Graph& graph_;
  bool transposed_;
};

}  // namespace

std::optional<FoundActivation> find_activation(const Graph& graph, bool transposed, NodeId result) {
  return graph.precision == DataType::f32 ? Matcher(graph, transposed).activation(result) : std::nullopt;
}

}  // namespace stiletto::cpu
