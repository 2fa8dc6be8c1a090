// What an engine cannot fuse into one kernel, it cuts into passes that hand values on through the workspace.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "problem/contraction.h"

namespace stiletto {

// Where a pass finds one of its tensors during a call.
struct Place {
  enum class Kind { input, output, workspace };

  Kind kind;
  std::size_t index;  // In the call's bindings; or, in the workspace, an offset in bytes.
  bool operator==(const Place&) const = default;
};

// The address, or for an input that is passed by value the number.
Bindings::Input find(Place place, const Bindings& bindings, void* workspace);

struct Stored {
  Place place;
  Storage storage;
  bool operator==(const Stored&) const = default;
};

struct Pass;

// Deals out the workspace.
class Arena {
 public:
  explicit Arena(std::size_t taken = 0) : bytes_(taken) {}

  // An offset that is a multiple of 256.
  std::size_t take(std::size_t bytes);
  // Room for a matrix in each entry, in rows that start on 16 bytes. The type has 32 or 64 bits.
  Stored take(std::int64_t batch_count, epilogue::Shape shape, DataType type = DataType::f32);
  // For a value of that pass, by default in its graph's precision. Groups that share rows share them here too.
  Stored take(const Pass& pass, epilogue::Shape shape, std::optional<DataType> type = {});

  std::size_t bytes() const { return bytes_; }

 private:
  std::size_t bytes_;
};

struct Pass {
  std::int64_t batch_count = 1;
  epilogue::Graph graph;
  std::vector<Stored> inputs, outputs;    // One for each of the graph's.
  std::optional<GroupTable> groups = {};  // Only groups of rows, which alone concern an epilogue.
  std::optional<WrittenTriangle> written = {};
  bool spreads_rows = false;  // See RowSpread. Such a pass is never cut.
  std::int64_t m = 0;         // The rows that groups divide.
  DataType sums = DataType::f32;

  bool has_product() const;
  // Whether all that it does is to store the sums, in their own type.
  bool is_bare() const;
  // Whether it reads C and writes a D of the same shape, which may be the same memory.
  bool may_overwrite_c(const Stored& output, epilogue::Shape shape) const;
};

// The whole epilogue.
Pass pass_of(const Contraction& contraction);

// A node of a pass, and where its value goes.
struct Destination {
  epilogue::NodeId node;
  Stored to;
};

// Those of the pass's own outputs.
std::vector<Destination> destinations_of(const Pass& pass);

// What an earlier pass left of a node: its value or, for a reduction, results of parts that are still to be reduced in
// blocks of `remaining`.
struct Known {
  Stored stored;
  epilogue::Shape shape;
  std::optional<Block> remaining = {};
};

// The part of `pass` that computes `wanted`, and reads what is `known` in place of computing it.
Pass extract(const Pass& pass, const std::vector<Destination>& wanted,
             const std::map<epilogue::NodeId, Known>& known = {});

// The way that serves every graph. Of an F32 graph `product` stores the sums in F32, with alpha, the scales and C
// applied unless they are complex, and perhaps more that is done element by element. Of an F64 graph it is bare. `rest`
// has no accumulator.
struct Unfused {
  Pass product, rest;
};

// The pass has a product.
Unfused cut_after_product(const Pass& pass, Arena& arena);

// Passes to run in turn for one without a product, such that D may be C. That is the pass itself if it does not read C,
// or has one output whose pairs of columns need only the same ones of C. Otherwise a copy of C comes first.
std::vector<Pass> apart_from_c(const Pass& pass, Arena& arena);

}  // namespace stiletto
