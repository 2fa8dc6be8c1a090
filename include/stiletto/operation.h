#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "stiletto/arguments.h"
#include "stiletto/planning.h"
#include "stiletto/problem.h"

namespace stiletto {

// A planned problem, for repeated use. It is cheap to copy, and any number of threads may run it at once.
class Operation {
 public:
  // The tuned plan, or else the planner's choice. Compiles nothing yet. Throws if the problem is invalid, or no kernel
  // can serve it.
  explicit Operation(const GemmProblem& problem, const PlanOptions& options = {});

  const GemmProblem& problem() const;
  const std::string& name() const;
  const KernelDescription& kernel() const;
  Backend backend() const;  // Never `automatic`.
  Device device() const;    // Where the tensors must live.

  // What `run` needs for tightly packed tensors that start on 16 bytes, or for these very arguments. It includes room
  // to align the workspace, which may therefore start anywhere.
  std::size_t workspace_bytes() const;
  std::size_t workspace_bytes(const GemmArguments& arguments) const;

  // Compiles and loads the kernels now, which otherwise the first `run` does. They are those for tightly packed
  // tensors and, if the problem has a C, a beta other than 0.
  void prepare() const;

  // Queues the work on `stream` and returns; on the CPU, does it. The arguments must have the problem's sizes and
  // types, and may have any strides and alignment. Without a workspace, what is needed is allocated in stream order.
  void run(const GemmArguments& arguments, Stream stream = nullptr, Workspace workspace = {}) const;

  class State;  // Opaque.

 private:
  friend class Manifest;
  explicit Operation(std::shared_ptr<const State> state);

  std::shared_ptr<const State> state_;
};

// The operations that can serve a problem and, for the others, why not. A problem that is invalid or impossible has no
// operations, and a rejection that says why.
class Manifest {
 public:
  explicit Manifest(const GemmProblem& problem, const PlanOptions& options = {});

  // The tuned one comes first, if there is one, and the others by their predicted times.
  const std::vector<Operation>& operations() const { return operations_; }
  const std::vector<Rejection>& rejections() const { return rejections_; }

 private:
  std::vector<Operation> operations_;
  std::vector<Rejection> rejections_;
};

}  // namespace stiletto
