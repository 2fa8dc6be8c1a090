#include "epilogue/graph.h"

namespace stiletto::epilogue {
namespace {

template <class Id, class AnyNode>
std::span<Id> operand_span(AnyNode& node) {
  return std::visit(
      [](auto& kind) {
        if constexpr (requires { kind.operands; })
          return std::span<Id>(kind.operands);
        else if constexpr (requires { kind.operand; })
          return std::span<Id>(&kind.operand, 1);
        else
          return std::span<Id>();
      },
      node);
}

}  // namespace

std::span<NodeId> operands_of(Node& node) { return operand_span<NodeId>(node); }

std::span<const NodeId> operands_of(const Node& node) { return operand_span<const NodeId>(node); }

std::vector<int*> inputs_of(Node& node) {
  if (auto* load = std::get_if<Load>(&node)) return {&load->input};
  if (auto* lookup = std::get_if<Lookup>(&node)) return {&lookup->table, &lookup->index};
  if (auto* random = std::get_if<Random>(&node); random != nullptr && random->seed_input) return {&*random->seed_input};
  return {};
}

}  // namespace stiletto::epilogue
