// An epilogue as a GEMM kernel runs it: on chunks of the accumulator, without a look at any other chunk.
//
// Cuts and concatenations disappear on the way. They only move the columns that loads and stores address, and divide
// the accumulator's columns into sections with code of their own. `halves` pairs column j with column N/2 + j, so a
// gated kernel multiplies both, and its result is half as wide. What moves columns within a chunk remains as a step.
// A reduction of a whole axis leaves one result for each chunk, and a later pass finishes it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "problem/pass.h"

namespace stiletto::gpu {

// The columns of a node that a section needs. With column j of the section goes column first + j * 2^shift, or under a
// period, first + (phase + j * 2^shift) % period.
struct View {
  std::int64_t first = 0, count = 0;
  int shift = 0;
  std::int64_t period = 0, phase = 0;
  bool is_of_blocks = false;  // Each column stands for a block, and all the lanes that share a row have it.
  bool is_broadcast = false;  // The node has one column, which serves them all.
  auto operator<=>(const View&) const = default;

  int scaled(int columns) const { return shift >= 0 ? columns << shift : columns >> -shift; }
};

struct Step {
  epilogue::Node node;  // Its operands are positions among the section's steps.
  View view;
  int argument = 0;  // The first of the kernel's arguments that it reads.
};

// Where a step's values go: to columns `first` on of an output, or of a reduction.
struct Sink {
  enum class Kind { staged, elements, bits, blocks, partial };

  Kind kind;
  int step;
  std::int64_t first;
  epilogue::NodeId node;  // In the pass.
  int argument = 0;
};

struct Section {
  std::int64_t first, end;
  std::vector<Step> steps = {};
  std::vector<Sink> sinks = {};
};

// What the host puts into one of the kernel's InputArguments.
struct Argument {
  enum class Kind {
    tensor,          // Addressed like the accumulator, so a kernel with swapped operands gets it transposed.
    logical_tensor,  // Addressed by the rows and columns of the problem.
    value,
    seed,
    constant,
  };

  Kind kind;
  Stored stored = {};
  std::int64_t number = 0;  // The constant, or a tensor's offset in bytes.

  // As the kernel addresses it.
  Storage storage(bool swapped) const;
};

struct Fusion {
  Pass pass;
  std::int64_t rows = 0, columns = 0;  // Of the kernel's result.
  bool is_gated = false;
  std::vector<Section> sections = {};
  std::vector<Argument> arguments = {};  // Those of partial results are left for `finish_reductions`.
  std::vector<Destination> left_over = {};

  // A chunk's columns are a multiple of the one, and divide the other.
  int column_multiple = 16;
  std::int64_t column_divisor = 0;
  bool can_swap = true;  // No step or sink needs a lane to hold neighbouring columns.
  bool reduces = false;  // Some sink is partial.

  bool is_uncut() const { return sections.front().first == 0 && sections.front().end == columns; }
  // Whether the kernel stores the sums' own bits, which F32 could not hold.
  bool is_bare() const { return pass.graph.precision != DataType::f32; }
  // Only the call's own outputs are scattered.
  bool scatters() const {
    return pass.groups && pass.groups->scatter && pass.outputs.front().place.kind == Place::Kind::output;
  }
  bool moves_rows() const { return scatters() || pass.spreads_rows; }
  const Argument& argument(const Sink& sink) const { return arguments[sink.argument]; }
};

// The fusion, or why the pass has none. The pass has a product, which is not empty.
std::variant<Fusion, std::string> fuse(const Pass& pass);

// Whether a Load step fetches each element by itself, as a Lookup does.
bool picks(const Fusion& fusion, const Step& step);

struct Finishing {
  std::vector<Argument> arguments;  // All of the kernel's.
  std::optional<Pass> rest;
};

// Makes room for the partial results of chunks of this many rows and columns of the problem.
Finishing finish_reductions(const Fusion& fusion, epilogue::Shape chunk, Arena& arena);

}  // namespace stiletto::gpu
