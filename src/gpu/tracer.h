#pragma once

#include <map>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "gpu/fusion.h"

namespace stiletto::gpu {

// Times 2^shift, rounded up.
std::int64_t scaled_up(std::int64_t columns, int shift);

// Follows a view of a node back to the graph's leaves, and lists the steps that compute it.
class Tracer {
 public:
  explicit Tracer(const epilogue::Graph& graph) : graph_(graph) {}

  // The step that holds the node's values. It means nothing once there is an obstacle or a seam.
  int trace(epilogue::NodeId node, const View& view);

  // Whether every view so far ends where a section of this width does, which is the only edge that a kernel knows.
  bool all_span(std::int64_t columns) const;

  std::vector<Step> steps;
  std::string_view obstacle;
  // A view ran from one part of a concatenation into the next, so many columns of the section in.
  std::optional<std::int64_t> seam;

 private:
  int trace_new(epilogue::NodeId id, const View& view);
  int trace_take(const epilogue::Take& take, const View& view);
  int trace_join(const epilogue::Join& join, const View& view);
  int trace_reduce(const epilogue::Reduce& reduce, const View& view);
  int trace_spread(const epilogue::Spread& spread, const View& view);
  int trace_operand(epilogue::NodeId operand, std::int64_t columns, const View& view);
  int add(epilogue::Node node, const View& view);
  int refuse(std::string_view reason);

  const epilogue::Graph& graph_;
  std::map<std::pair<epilogue::NodeId, View>, int> known_;
};

}  // namespace stiletto::gpu
