// The epilogue on the CPU. A tile of sums is cut into bands of a few rows, and each node of the graph is one vector
// loop over a band, so that the cost of interpreting is spread over thousands of values which stay in the L1 cache.
#pragma once

#include <vector>

#include "cpu/matrix.h"

namespace stiletto::cpu {

// Sums of one entry of the batch. If they are transposed, their rows are the result's columns.
struct Tile {
  std::int64_t batch = 0;
  Region region;
  bool transposed = false;
};

// Serves one thread, for one call.
class Interpreter {
 public:
  // No tile has more than `max_values` sums, padding included.
  Interpreter(const Kernels& kernels, const Contraction& contraction, const Bindings& bindings,
              std::int64_t max_values);

  // Turns the sums into outputs. Their pitch is a multiple of max_lanes. An element's inputs are all read before any of
  // its outputs is written.
  void finish(const Tile& tile, FloatRows sums);

 private:
  void finish_band(const Tile& band, FloatRows sums);
  void evaluate(epilogue::NodeId node, const Tile& band, FloatRows sums);
  Lanes lanes_of(epilogue::NodeId node) const;

  struct Value {
    float* data = nullptr;
    bool uniform = false;  // The same for the whole call, and so held as one vector.
  };

  const Kernels& kernels_;
  const Contraction& contraction_;
  const Bindings& bindings_;
  std::int64_t band_values_;
  std::vector<Value> values_;  // One for each node.
  std::vector<float> memory_;
  std::vector<std::uint64_t> codes_;  // What a cast rounds to.
};

}  // namespace stiletto::cpu
