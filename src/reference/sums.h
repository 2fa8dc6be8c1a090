// A * B in float64, a panel at a time, so that a result of any size needs bounded memory.
#pragma once

#include <array>
#include <complex>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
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

  // Those of whole rows, row-major, until the next call. Where the problem adds a transpose, they include that and
  // alpha.
  std::span<const Sum> sum_rows(const Entry& entry, Range rows);

  // Of A and of B.
  std::array<Survey, 2> survey(const Entry& entry);

 private:
  struct Operands {
    Operands(const GemmProblem& problem, const GemmArguments& arguments, Device device)
        : a(problem, arguments, Which::a, device), b(problem, arguments, Which::b, device) {}

    ResidentOperand a, b;
  };

  // Host memory for a panel.
  class Room {
   public:
    // For sums that are computed on `device`. What it held is lost.
    std::span<Sum> make(std::size_t count, Device device);

   private:
    std::shared_ptr<void> staging_;
    std::vector<Sum> own_;
  };

  PanelProduct product_of(const Factor& left, const Factor& right, const Entry& entry) const;
  std::span<Sum> multiply(PanelProduct product, Range rows, Room& room);
  void add_transpose(const Entry& entry, Range rows, std::span<Sum> sums);

  const GemmProblem& problem_;
  const GemmArguments& arguments_;
  int parts_;
  Device device_;
  Operands operands_;
  std::optional<Operands> on_host_;
  Room room_, room_for_transpose_;
  std::shared_ptr<void> scratch_;
  std::size_t scratch_count_ = 0;
};

KernelSource gpu_sums_source(int compute_capability);

}  // namespace stiletto::reference
