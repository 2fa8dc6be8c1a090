// The source of a standalone kernel's loads and stores, and the list of the arguments that they need.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "gpu/standalone/columns.h"
#include "problem/pass.h"

namespace stiletto::gpu::standalone {

// What a call puts into one of the kernel's arguments.
struct Parameter {
  enum class Kind { input, value, whole_value, table_rows, output };

  Kind kind;
  int index;  // Among the pass's inputs, or its outputs.
  bool operator==(const Parameter&) const = default;
};

// One element of a node. The row is a name in the source.
struct Element {
  std::string row;
  Column column;
};

class Tensors {
 public:
  // `columns` is the width that the kernel takes as an argument.
  Tensors(const Pass& pass, std::int64_t columns, Statements& statements)
      : pass_(pass), columns_(columns), statements_(statements) {}

  // Each gives the name of a value.
  std::string load(int input, const Element& element);
  std::string look_up(const epilogue::Lookup& lookup, const Element& element);
  std::string load_integer(int input, const std::string& row);

  // A statement that stores those of `values` that lie within the row. Their number is a power of two that divides the
  // first one's column. It obeys the pass's scatter and triangle.
  std::string store(int output, const Element& first, std::span<const std::string> values);

  // The device type of the written triangle, if there is one and it applies to this output.
  std::optional<std::string> triangle_of(int output) const;

  std::string width(std::int64_t columns) const;
  const std::vector<Parameter>& parameters() const { return parameters_; }

 private:
  std::string argument(Parameter::Kind kind, int index);
  std::string line_at(Parameter::Kind kind, int index, const std::string& row, const std::string& width);
  std::string define_line(const std::string& line);
  std::string decode(int input, const std::string& line, const Column& column, bool may_prefetch);

  const Pass& pass_;
  std::int64_t columns_;
  Statements& statements_;
  std::vector<Parameter> parameters_;
};

}  // namespace stiletto::gpu::standalone
