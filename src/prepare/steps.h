// The steps of a preparation, with all that is known before the pointers are.
#pragma once

#include <compare>
#include <cstddef>
#include <optional>
#include <span>
#include <variant>

#include "prepare/preparation.h"
#include "prepare/recipe.cuh"
#include "prepare/tables.cuh"
#include "runtime/kernel.h"

namespace stiletto::prepare {

// A pointer among a call's bindings, or a buffer of the workspace.
struct Address {
  enum class Kind { elements, scales, zero_points, positions, order, input, output, groups, gather, buffer };

  Kind kind = Kind::buffer;
  std::size_t index = 0;  // Which operand, input, output or buffer.
  i64 offset = 0;         // In bytes.
  auto operator<=>(const Address&) const = default;
};

// For any address but that of an output or a buffer.
const void*& pointer_in(Bindings& bindings, Address address);

struct Located {
  Address address;
  Storage storage;
};

// The memory of one call.
struct Memory {
  const Bindings& bindings;
  std::byte* workspace;
  std::span<const std::size_t> buffer_offsets;

  void* find(Address address) const;
  Matrix find(const Located& located) const;
};

// A row of indices, or one for each entry, into an axis of length `extent`.
struct IndexList {
  Located indices;
  i64 extent = 0;
};

// How the cells of a copy are found.
struct Reading {
  Located from;
  Form form = {};
  std::optional<Located> positions = {};
  std::optional<IndexList> rows = {}, columns = {};
  i64 rows_per_origin = 1;
  std::optional<IndexList> groups_of_rows = {};  // With these, `columns` has a list for each group.
  Folding folding = {};                          // With it, `from` has a column stride of 1 and no other.
  FoldedImages images = {};

  // Whether each cell is the element of `from` in its own place, or in its own column.
  bool is_direct() const { return keeps_columns() && !rows; }
  bool keeps_columns() const {
    return form.structure == Structure::general && !form.conjugated && !positions && !columns && folding.rows == 0;
  }
};

struct LocatedScales {
  Address address;
  Scales scales;
};

struct Copy {
  Reading reading;
  Coordinates shape = {};
  i64 padding = 0;  // Columns of zeros after those of the shape.

  Formula formula = Formula::same;
  bool is_variant = false;  // As in Recipe.
  bool conjugates_alpha = false;
  std::optional<LocatedScales> scales = {}, zero_points = {};
  std::optional<IndexList> blocks_of_columns = {};

  Located to = {};  // Its strides lead from one cell's first code to the next one's.
  i64 plane_stride = 0;
  bool runs_along_rows = true;
  std::optional<Triangle> written = {};
};

struct Table {
  TableArguments arguments;  // Without the addresses.
  IndexList from;
  Address to;
};

using Step = std::variant<Copy, Table>;

// Whether neighbours in a row lie closer than those in a column.
bool runs_along_rows(const Storage& storage);
// Whether its strides and one pointer say where each element is.
bool is_strided(const Storage& storage);

Recipe recipe_of(const Copy& copy);
Arguments arguments_of(const Copy& copy, const Recipe& recipe, const Memory& memory);
TableArguments arguments_of(const Table& table, const Memory& memory);
Indices indices_of(const std::optional<IndexList>& list, const Memory& memory);

bool is_empty(const Step& step);
double microseconds_of(const Step& step);

// For steps that are not empty.
void run_on_host(const Step& step, const Memory& memory);
KernelSource kernel_source(const Step& step, const Site& site);
void enqueue(const Step& step, const Kernel& kernel, const Site& site, const Memory& memory, Stream stream);

}  // namespace stiletto::prepare
