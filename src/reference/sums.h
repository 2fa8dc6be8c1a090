// A * B in float64, a panel at a time, so that a result of any size needs bounded memory.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "reference/matrix.cuh"
#include "reference/plain_operand.h"
#include "runtime/compiler.h"
#include "stiletto/arguments.h"
#include "stiletto/problem.h"

namespace stiletto::reference {

// Computes on the device where A lives.
class Product {
 public:
  Product(const GemmProblem& problem, const GemmArguments& arguments);
  Product(const Product&) = delete;
  Product& operator=(const Product&) = delete;
  ~Product();

  // Replaces `sums` by those of whole rows, row-major. An entry's rows are cheapest one after another.
  void sum_rows(std::int64_t entry, std::int64_t first_row, std::int64_t rows, std::vector<Sum>& sums);

 private:
  struct Entry;

  std::int64_t m_, n_, k_;
  Device device_;
  PlainOperand a_, b_;
  std::unique_ptr<Entry> entry_;
  std::shared_ptr<void> scratch_;
  std::size_t scratch_count_ = 0;
};

// Calls visit(first, end) on all cores, for bands of rows that hold enough elements to be worth a task.
void for_each_band(std::int64_t rows, std::int64_t columns,
                   const std::function<void(std::int64_t, std::int64_t)>& visit);

KernelSource gpu_sums_source(int compute_capability);

}  // namespace stiletto::reference
