#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "profiler/arguments.h"
#include "profiler/operations.h"

namespace stiletto::profiler {

using GivenArguments = std::map<const Argument*, ValueList>;

// What a problem runs in if nothing names or implies the type of an operand: its operation's common types, or the
// first.
enum class OmittedTypes { one, common };

// The product of an operation's argument lists. A problem is made when it is asked for.
class Sweep {
 public:
  // Throws if there are more than max_problems. Any `shapes` take the place of m, n and k, which the operation must
  // have, and vary fastest.
  Sweep(const OperationKind& operation, const GivenArguments& given, std::vector<Shape> shapes);

  const OperationKind& operation() const { return *operation_; }
  std::int64_t size() const { return size_; }
  Settings operator[](std::int64_t index) const;
  std::int64_t number(std::int64_t index) const { return index + 1; }

 private:
  struct Axis {
    const Argument* argument;
    ValueList values;
    bool given;
  };

  const OperationKind* operation_;
  std::vector<Axis> axes_;
  std::vector<Shape> shapes_;
  std::int64_t size_;
};

}  // namespace stiletto::profiler
