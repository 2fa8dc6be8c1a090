// A * B in float64, a panel at a time, so that a result of any size needs bounded memory.
#pragma once

#include <array>
#include <complex>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "reference/resident_operand.h"
#include "reference/survey.h"
#include "runtime/compiler.h"

namespace stiletto::reference {

// Computes on the device where A lives.
class Product {
 public:
  // With 2 parts the sums are complex, and each has two columns.
  Product(const GemmProblem& problem, const GemmArguments& arguments, int parts = 1);

  // Replaces `sums` by those of whole rows, row-major. Where the problem adds a transpose, they include that and alpha.
  void sum_rows(const Entry& entry, Range rows, std::vector<Sum>& sums);

  // Of A and of B.
  std::array<Survey, 2> survey(const Entry& entry);

 private:
  struct Operands {
    Operands(const GemmProblem& problem, const GemmArguments& arguments, Device device)
        : a(problem, arguments, Which::a, device), b(problem, arguments, Which::b, device) {}

    ResidentOperand a, b;
  };

  PanelProduct product_of(const Factor& left, const Factor& right, const Entry& entry) const;
  void multiply(PanelProduct product, Range rows, std::vector<Sum>& sums);
  void add_transpose(const Entry& entry, Range rows, std::vector<Sum>& sums);

  const GemmProblem& problem_;
  const GemmArguments& arguments_;
  int parts_;
  Device device_;
  Operands operands_;
  std::optional<Operands> on_host_;
  std::shared_ptr<void> scratch_;
  std::size_t scratch_count_ = 0;
};

KernelSource gpu_sums_source(int compute_capability);

}  // namespace stiletto::reference
