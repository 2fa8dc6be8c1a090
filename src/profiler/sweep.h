#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "profiler/operations.h"
#include "profiler/settings.h"

namespace stiletto::profiler {

// One way to fill in what a problem's arguments leave open. In cutlass_profiler each would be a kernel of that problem.
struct Variant {
  Assignments implied = {};
  std::string asked_as = {};               // The CUTLASS name or pattern that asks for it,
  std::vector<std::string> patterns = {};  // or patterns for our own names, which ask for every kernel that matches.
  std::string mismatch = {};               // Why nothing can run, if no pattern agrees with the arguments.
};

// The problems of one operation, each in all of its variants. An entry is made when it is asked for.
class Sweep {
 public:
  // Gives at least one. It may look at all arguments but sizes, tiles and the values of real numbers.
  using VariantsOf = std::function<std::vector<Variant>(const Settings& settings)>;

  explicit Sweep(const OperationKind& operation);

  // Appends the product of the lists that the operation takes. Any `shapes` take the place of m, n and k, which it must
  // have, and vary fastest. Throws if that makes more than max_problems.
  void add(const GivenArguments& given, const std::vector<Shape>& shapes, const VariantsOf& variants_of);

  const OperationKind& operation() const { return *operation_; }
  std::int64_t size() const { return size_; }
  Settings operator[](std::int64_t index) const;
  const Variant& variant(std::int64_t index) const;
  std::int64_t number(std::int64_t index) const;  // From 1. The variants of a problem share it.

 private:
  struct Part;
  struct Position;

  Position position_of(std::int64_t index) const;

  const OperationKind* operation_;
  Settings defaults_;
  std::vector<std::shared_ptr<const Part>> parts_;
  std::int64_t size_ = 0, problem_count_ = 0;
};

}  // namespace stiletto::profiler
