#pragma once

#include <mutex>
#include <optional>
#include <vector>

#include "cpu/groups.h"
#include "cpu/matrix.h"
#include "problem/pass.h"

namespace stiletto::cpu {

// A part of one entry of the batch. If it is transposed, its rows are the graph's columns.
struct Tile {
  std::int64_t batch = 0;
  Region region;
  bool transposed = false;
};

// A pass and its memory, which all threads of one call share.
class BoundPass {
 public:
  // `has_rows` says that what it computes has the rows which groups divide, if there are any.
  BoundPass(const Pass& pass, const Contraction& contraction, const Bindings& bindings, void* workspace, bool has_rows);

  const epilogue::Graph& graph() const { return pass_.graph; }
  const Storage& first_output() const { return pass_.outputs.front().storage; }

  // The rows of each entry, or null if every entry has all.
  const std::vector<Span>* spans() const { return spans_ ? &*spans_ : nullptr; }
  bool stores_all_in_place() const { return !scatter_ && !contraction_.spread && !written_.triangle; }
  // The part of the outputs that is stored.
  Wedge written(bool transposed) const { return transposed ? written_.transposed() : written_; }

  bool is_number(int input) const { return graph().inputs[input].shape == InputShape::value; }
  double number(int input) const { return find(pass_.inputs[input].place, bindings_, workspace_).value; }
  Matrix output(int output, const Tile& tile) const { return matrix_of(pass_.outputs[output], tile); }
  Matrix input(int input, const Tile& tile) const { return matrix_of(pass_.inputs[input], tile); }

  // Whether some tensor is contiguous across the rows of such tiles, and so is slow to take one row at a time.
  bool crosses_rows(bool transposed) const;

  // Tiles of different threads must not meet, but they may share bytes.
  template <class Real>
  void store(const Kernels& kernels, int output, const Tile& tile, Rows<Real> values) const;

 private:
  Matrix matrix_of(const Stored& stored, const Tile& tile) const;

  const Pass& pass_;
  const Contraction& contraction_;
  const Bindings& bindings_;
  void* workspace_;
  std::optional<std::vector<Span>> spans_;
  std::optional<RowIndex> scatter_;
  Wedge written_;
  mutable std::mutex shared_bytes_;
};

// Vectors run along the rows of a tile. They follow the output's contiguous axis, unless that one is too short to fill
// them.
bool should_transpose(epilogue::Shape shape, const Storage& output);

}  // namespace stiletto::cpu
