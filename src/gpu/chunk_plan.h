// What a fusion asks of a kernel, once it is known which way round the operands go.
#pragma once

#include <memory>
#include <numeric>
#include <vector>

#include "gpu/fusion.h"
#include "gpu/tma.h"

namespace stiletto::gpu {

// Along which of the accumulator's axes a Load step varies, and how; kernels/chunk_loads.cuh has the same.
struct Access {
  bool rows = false, columns = false, contiguous = false, paired = false;
};

// For a step that `picks`, or a Lookup, the axes are the problem's.
Access access_of(const Fusion& fusion, const Section& section, const Step& step, bool swapped);

// An epilogue's work for each of a tile's sums, on average.
struct Effort {
  double instructions = 0;
  double loaded_bytes = 0, stored_bytes = 0;  // Of full inputs and tables, and of staged outputs.
  bool stores_by_lanes = false, has_column_major = false;
  bool operator==(const Effort&) const = default;
};

// kernels/hopper/staged_store.cuh explains the terms.
struct StagedStore {
  Lines lines;
  int argument, shift;
  int map;  // Its place among the kernel's tensor maps, or -1 if TMA cannot write it.
  bool has_window, in_vectors;
  int columns = 0, box_columns = 0, first_word = 0, first_byte = 0;
};

// A full input that TMA can bring; see kernels/hopper/ring_inputs.cuh.
struct RingInput {
  Lines lines;
  int step, argument, map;
  int bytes_before;  // For each element, of the inputs before it.

  int box_columns(int chunk_columns) const { return std::gcd(chunk_columns, 128 / lines.element_bytes); }
};

struct ChunkLayout {
  std::vector<std::vector<StagedStore>> stores;  // For each section.
  int words = 0, buffer_bytes = 0;
};

class ChunkPlan {
 public:
  ChunkPlan(std::shared_ptr<const Fusion> fused, bool swaps);

  // Whether the step is a Lookup that loads a chunk's part of its rows at one go.
  bool fetches_rows(const Step& step) const;

  ChunkLayout lay_out(int chunk_columns) const;
  int words(int chunk_columns) const { return static_cast<int>(column_bytes * chunk_columns / 8); }
  int buffer_bytes(int chunk_columns) const;

  // Registers that hold a chunk's inputs; and values that wait for their block to be reduced, and addresses.
  int loaded_registers(int chunk_columns) const { return fixed_loads_ + loads_per_16_ * chunk_columns / 16; }
  int waiting_registers(int chunk_columns) const { return addresses_ + static_cast<int>(waiting_ * chunk_columns / 2); }

  const std::shared_ptr<const Fusion> fusion;
  const bool swapped;
  Effort effort;
  double code_size = 0;     // Like effort.instructions, but of all sections together.
  double column_bytes = 0;  // That a section stages for each sum of a row, at most.
  std::vector<RingInput> ring_inputs;
  int ring_bytes = 0;    // Of all those, for each element.
  int picked_loads = 0;  // Whose elements have addresses of their own.
  int maps = 0, tensors = 0, most_steps = 0;
  int column_loads = 0, full_loads = 0;  // Of inputs that vary along the accumulator's columns, and along both axes.

 private:
  void add_steps(const Section& section, double share);
  void add_sinks(const Section& section, double share);
  void find_ring_inputs();
  bool may_start_anywhere(const Lines& lines) const;
  Lines lines_of(const Argument& tensor, const Section& section, const View& view) const;

  std::vector<std::vector<StagedStore>> stores_;
  int fixed_loads_ = 0, loads_per_16_ = 0, addresses_ = 0;
  double waiting_ = 0;
};

}  // namespace stiletto::gpu
