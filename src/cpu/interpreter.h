// The epilogue on the CPU. A tile is cut into bands of a few rows, and each step of its program is one vector loop over
// a band, so that the cost of interpreting is spread over thousands of values which stay in the L1 cache.
#pragma once

#include <optional>
#include <vector>

#include "cpu/bound_pass.h"
#include "cpu/program.h"

namespace stiletto::cpu {

// Serves one thread, for one pass of one call. The pass has no Reduce, and its outputs have one shape.
template <class Real>
class Interpreter {
 public:
  // No tile has more than `most_rows`, and a band may always have `least_rows` of those.
  Interpreter(const Kernels& kernels, const BoundPass& pass, bool transposed, std::int64_t most_rows,
              std::int64_t least_rows = 1);

  // Stores the tile of each output. If the graph has an accumulator, these are its sums, in a pitch that is a multiple
  // of max_lanes. An element's inputs are all read before any of its outputs is written.
  void finish(const Tile& tile, Rows<Real> sums = {});

  // The same in parts. `aim` prepares for the tile's columns, and returns how many rows a band of it may have.
  std::int64_t aim(const Tile& tile);
  void evaluate(const Tile& band, Rows<Real> sums = {});
  Rows<Real> output(int index) const { return rows_of(program_.outputs[index]); }

 private:
  // What a step holds.
  struct Value {
    Rows<Real> data;
    std::int64_t batch = -1;
    Range rows = {};
  };

  std::optional<Rows<Real>> direct_output(const Tile& tile) const;
  void run(const Step& step, Value& value);
  bool is_sums_times_one(const epilogue::Apply& apply) const;
  void move(const Step& step, const Value& value) const;
  Rows<Real> rows_of(const Piece& piece) const;
  std::array<Lanes<Real>, 3> operands_of(const Step& step) const;

  const Kernels& kernels_;
  const BoundPass& pass_;
  bool transposed_;
  std::int64_t most_rows_, least_rows_;
  Range columns_;
  Program program_;
  std::vector<Value> values_;  // One for each step.
  std::vector<Real> memory_;
  Rows<Real> sums_;
};

}  // namespace stiletto::cpu
