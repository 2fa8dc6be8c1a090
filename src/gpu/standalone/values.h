// The source that works out single elements of a graph's nodes, each at most once in a scope.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "gpu/standalone/layout.h"
#include "gpu/standalone/tensors.h"

namespace stiletto::gpu::standalone {

// An element that a reduction takes in if a condition holds. An empty one always does.
struct Term {
  std::string value, condition;
};

class Values {
 public:
  Values(const epilogue::Graph& graph, const Layout& layout, Tensors& tensors, Statements& statements);

  // The names of the values of `count` neighbouring elements.
  std::vector<std::string> of(epilogue::NodeId id, const Element& first, std::int64_t count);

  // The reduction of some elements, in pairs.
  std::string reduce(epilogue::Reduction reduction, std::span<const Term> terms);

  // Whether a column of a packet lies within a row of `width`.
  std::string is_inside(const Column& column, std::int64_t width);

  // Results that the sweeps work out.
  void give_team_total(epilogue::NodeId id, const std::string& name) { team_totals_[id] = name; }
  void give(epilogue::NodeId id, Element element, const std::string& name);

  // A node that this kernel cannot work out where it is needed. From then on, the names mean nothing.
  std::optional<epilogue::NodeId> obstacle() const { return obstacle_; }

 private:
  std::string of(epilogue::NodeId id, Element element);
  // Also sets the axes along which the node is broadcast to 0.
  std::string key_of(epilogue::NodeId id, Element& element) const;
  std::string evaluate(epilogue::NodeId id, const Element& element);
  std::string draw(const epilogue::Random& random, const Element& element);
  std::string join(const epilogue::Join& join, const Element& element);
  std::string spread(const epilogue::Spread& spread, Element element);
  std::optional<std::string> reduce(epilogue::NodeId id, const Element& element);
  std::string reduce_run(const epilogue::Reduce& node, const Element& first, std::int64_t count);

  const epilogue::Graph& graph_;
  const Layout& layout_;
  Tensors& tensors_;
  Statements& statements_;
  std::map<epilogue::NodeId, std::string> team_totals_;
  std::optional<epilogue::NodeId> obstacle_;
  std::optional<epilogue::NodeId> cut_if_long_;
};

}  // namespace stiletto::gpu::standalone
