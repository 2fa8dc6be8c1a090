// A contraction as passes over memory, which hand values on through the workspace:
//
//   the product, with the whole epilogue if that works element by element
//   for each reduction, in the graph's order:  one sweep, or more if its blocks are long or it runs down groups
//   for each shape of output:                  one sweep
#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <variant>
#include <vector>

#include "cpu/sweep.h"

namespace stiletto::cpu {

class Engine {
 public:
  // The contraction is plain, and its operands are dense.
  explicit Engine(Contraction contraction);

  const Contraction& contraction() const { return contraction_; }
  std::size_t workspace_bytes() const { return arena_.bytes(); }

  // Computes the outputs on up to `threads` threads, whose number changes no bit of them.
  void run(const Kernels& kernels, const Bindings& bindings, void* workspace, int threads) const;

 private:
  using Finished = std::map<epilogue::NodeId, Known>;

  void set_product(Pass pass);
  void add_sweeps(const Pass& pass);
  void add_reduction(const Pass& pass, epilogue::NodeId id, bool has_rows, Finished& finished);

  Contraction contraction_;
  Arena arena_;
  std::optional<Pass> product_;
  bool is_depthwise_ = false;
  std::vector<std::variant<Sweep, GroupSweep>> sweeps_;
};

}  // namespace stiletto::cpu
