#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "library/operation_state.h"
#include "library/request.h"

namespace stiletto {

// Unrelated products, planned to run in as few launches as they can. It is to a list what an Operation is to one.
class ProductList {
 public:
  // Checked arguments, and the way to run them.
  struct Call {
    std::vector<Operation::State::Call> products;
    std::vector<std::vector<std::size_t>> launches;  // The products of each.
    std::size_t workspace_bytes = 0;                 // With room to align it.
  };

  ProductList(std::span<const GemmProblem> problems, const PlanOptions& options);
  ProductList(const Request& request, std::span<const GemmArguments> products);

  // The name, the kernel and the problem of one product.
  const Operation::State& operator[](std::size_t product) const { return *states_[product]; }
  std::size_t size() const { return states_.size(); }

  Call checked(std::span<const GemmArguments> products, Workspace workspace = {}) const;

  // Checks all before any runs. Without a workspace, what is needed is allocated in stream order.
  void run(std::span<const GemmArguments> products, Stream stream, Workspace workspace = {}) const;
  // The back end must not be the reference.
  void run(const Call& call, Stream stream, Workspace workspace = {}) const;

 private:
  void check_apart(std::span<const GemmArguments> products) const;

  std::vector<std::shared_ptr<const Operation::State>> states_;
};

}  // namespace stiletto
