// A pass without a product. It is cut into tiles by its shape alone, so the number of threads changes no bit.
#pragma once

#include <cstdint>
#include <optional>

#include "cpu/kernels.h"
#include "cpu/program.h"
#include "problem/pass.h"

namespace stiletto::cpu {

// An axis, cut into blocks, and each block into runs that a tile can hold. A run is reduced to one value.
class Runs {
 public:
  Runs(std::int64_t length, std::int64_t block, std::int64_t longest_run);

  std::int64_t count() const { return count_; }
  std::int64_t length() const { return run_; }  // The last of a block may be shorter.
  std::int64_t per_block() const { return per_block_; }
  Range elements_of(Range runs) const { return {start(runs.first), start(runs.end()) - start(runs.first)}; }

 private:
  std::int64_t start(std::int64_t run) const;

  std::int64_t length_, block_, run_, per_block_, count_;
};

// How one sweep reduces a matrix, which is not empty. If a block has several runs, another sweep must reduce those.
struct Grid {
  Grid(epilogue::Shape shape, Block block);

  epilogue::Shape results() const { return {rows.count(), columns.count()}; }
  Block remaining() const { return {rows.per_block(), columns.per_block()}; }

  Runs rows, columns;
};

// Stores the pass's outputs, which have one shape; or, of its one output, the reduction of each cell of the grid.
struct Sweep {
  Pass pass;
  Grid grid;
  std::optional<epilogue::Reduction> reduction = {};
  bool has_rows = false;    // Whether its rows are divided among groups. It then reduces only along them.
  bool transposed = false;  // The grid is so too.

  static Sweep storing(Pass pass, bool has_rows);

  void run(const Kernels& kernels, const Contraction& contraction, const Bindings& bindings, void* workspace,
           int threads) const;
};

// Reduces each column of the pass's one output over the rows of each group.
struct GroupSweep {
  Pass pass;
  epilogue::Reduction reduction;

  void run(const Kernels& kernels, const Contraction& contraction, const Bindings& bindings, void* workspace,
           int threads) const;
};

}  // namespace stiletto::cpu
