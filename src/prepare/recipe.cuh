// How a copy is described, for host and device code alike. A copy visits the *cells* of a batch of matrices, each of
// which is one real or complex element:
//
//   place --indices, structure, sparsity--> origin --load--> cell --formula--> `width` codes in each of `planes` planes
//
// A kernel is compiled for the Recipe, and takes the Arguments.
#pragma once

#include "quantize/matrices.cuh"
#include "tensor/walk.cuh"

namespace stiletto::prepare {

using Coordinates = quantization::Place;

// A matrix that is absent has a format of 0 bits.
struct Access {
  Format format = {};
  bool is_complex = false, is_planar = false, has_pointers = false, is_interleaved = false;

  bool operator==(const Access&) const = default;
  constexpr int parts() const { return is_complex ? 2 : 1; }
};

struct Matrix {
  void *data = nullptr, *imaginary = nullptr;  // Or arrays of them, with one for each entry.
  Coordinates strides = {};
  int row_group_bits = 0, column_group_bits = 0;  // Of an interleaved layout.

  // The array that holds the real parts, or for 1 the imaginary ones.
  void* array_of(Access access, i64 entry, int part) const {
    void* const array = access.is_planar && part == 1 ? imaginary : data;
    return access.has_pointers ? static_cast<void* const*>(array)[entry] : array;
  }

  constexpr i64 index_of(Access access, Coordinates place, int part = 0) const {
    const auto along = [&](i64 coordinate, i64 stride, int group_bits) {
      if (!access.is_interleaved) return coordinate * stride;
      return (coordinate >> group_bits) * stride + (coordinate & static_cast<i64>(low_bits(group_bits)));
    };
    const i64 index = (access.has_pointers ? 0 : place.entry * strides.entry) +
                      along(place.row, strides.row, row_group_bits) +
                      along(place.column, strides.column, column_group_bits);
    return access.is_complex && !access.is_planar ? 2 * index + part : index;
  }

  u64 load(Access access, Coordinates place, int part = 0) const {
    const void* const array = array_of(access, place.entry, part);
    const i64 index = index_of(access, place, part);
#ifdef __CUDA_ARCH__
    // Elements are aligned. A branch on that would make each load wait for the one before.
    if (access.format.bits == 16) return static_cast<const u16*>(array)[index];
    if (access.format.bits == 32) return static_cast<const u32*>(array)[index];
    if (access.format.bits == 64) return static_cast<const u64*>(array)[index];
#endif
    return load_code(access.format.bits, array, index);
  }
};

// Signed integers, with a row of them for each entry, that name places on an axis of length `extent`.
struct Indices {
  Matrix matrix = {};
  i64 extent = 0;

  i64 number(int bits, i64 entry, i64 position) const {
    const u64 code = matrix.load({{bits}}, {entry, 0, position});
    return bits == 32 ? static_cast<int>(code) : static_cast<i64>(code);
  }
  // -1 if it names none.
  i64 place(int bits, i64 entry, i64 position) const {
    const i64 index = number(bits, entry, position);
    return static_cast<u64>(index) < static_cast<u64>(extent) ? index : -1;
  }
};

// Scales or zero points. Either side of a block may be Block::whole.
struct Blocks {
  Format format = {};
  i64 rows = 1, columns = 1;
  bool operator==(const Blocks&) const = default;
};

// Reads the cells from images that are padded with zeros. An entry is a plane of an image, a row is `rows` of its rows,
// and the columns count the pixels along those, in each the rows, and in each so many channels.
struct Folding {
  int rows = 0, channels = 0;  // 0 for any other copy.
  int stored_channels = 0;
  bool has_small_planes = false;  // Offsets within one fit an int.
  bool operator==(const Folding&) const = default;
};

struct FoldedImages {
  struct Axis {
    i64 extent = 1, stride = 0, first = 0;  // The first cell's coordinate may lie outside.
  };
  i64 image_stride = 0, channel_stride = 0;
  Axis depth = {}, height = {}, width = {};
};

// The public Structure, whose header is not for device code.
enum class Symmetry { general, symmetric, hermitian, triangular, unit_triangular };

enum class Formula {
  same,             // The cell's bits.
  decoded,          // Its value less the zero point, times the scale.
  times_alpha,      // Its value times a complex number.
  complex_rows,     // The real part in one plane and the imaginary part in the next: what a real A multiplies.
  complex_blocks,   // The 2 x 2 real block that turns the parts of an element of A into those of the product.
  tf32_planes,      // The three TF32 factors of an F32.
  tf32_triples,     // The same, side by side.
  complex_factors,  // The real part, the imaginary part and their sum, in three planes.
};

struct Recipe {
  Access from = {}, to = {};
  Formula formula = Formula::same;
  // For complex_blocks, A is conjugated. For the TF32 factors, these are B's.
  bool is_variant = false;

  // How a cell finds its origin. A row's index counts rows of the operand, of which `rows_per_origin` share one here.
  int row_index_bits = 0;
  i64 rows_per_origin = 1;
  bool maps_columns = false, maps_columns_by_group = false, is_sparse = false;
  Symmetry symmetry = Symmetry::general;
  bool conjugates = false;
  Folding folding = {};

  Blocks scales = {}, zero_points = {};
  bool looks_up_blocks = false;  // Along K, where they start anew with each group.

  bool runs_along_rows = true;  // Whether the lines of `to` are its rows.
  // `to` is the caller's, and nothing may be written beside its elements. In the workspace lines have room for whole
  // runs.
  bool is_callers = false;

  // What the GPU may count on.
  bool turns = false;           // Lines of `from` cross those of `to`.
  bool has_whole_runs = false;  // No run passes the last column, so its cells can share work on their addresses.
  bool loads_packets = false;   // A run lies in `from` as whole, aligned packets.
  bool stores_pairs = false;    // The caller's complex elements are aligned as a whole.

  bool operator==(const Recipe&) const = default;

  constexpr int planes() const {
    if (formula == Formula::complex_rows || formula == Formula::complex_blocks) return 2;
    return formula == Formula::tf32_planes || formula == Formula::complex_factors ? 3 : 1;
  }
  constexpr int width() const {
    return formula == Formula::tf32_triples ? 3 : formula == Formula::complex_blocks ? 2 : to.parts();
  }

  // The cells along a line that one thread stores: 16 bytes of each plane, or whole bytes of narrow codes.
  constexpr int run() const {
    if (is_callers) return 1;
    if (to.format.bits < 8) return 8;
    return 128 / (to.format.bits * (width() == 2 ? 2 : 1));
  }

  constexpr bool run_shares(Blocks blocks) const {
    const i64 side = runs_along_rows ? blocks.columns : blocks.rows;
    return (side % run() == 0 || side == static_cast<i64>(low_bits(63))) && !(looks_up_blocks && runs_along_rows);
  }

  // A GPU's warp is a patch of lanes, and each lane takes a run of `steps` lines. Where the copy turns, the patch is
  // tall enough to use all 32 bytes of each sector that it reads, and wide enough to fill those that it writes. That
  // leaves nothing for shared memory to do.
  constexpr int steps() const { return run() >= 16 ? 2 : 4; }
  constexpr int lanes_across() const {
    const int cell_bits = from.format.bits * (from.is_planar ? 1 : from.parts());
    return !turns ? 1 : cell_bits <= 16 ? 16 : cell_bits <= 32 ? 8 : 4;
  }
  constexpr int warps_along() const { return turns ? 4 : 1; }
  constexpr int tile_length() const { return warps_along() * (32 / lanes_across()) * run(); }
  constexpr int tile_lines() const { return walk_block_threads / 32 / warps_along() * lanes_across() * steps(); }
};

struct Arguments {
  Coordinates shape = {};  // In cells.
  // Entries, lines and their length. Cells beyond the shape are zeros.
  Coordinates lines = {};
  Coordinates tiles = {};  // Of a GPU.
  Matrix from = {}, to = {};
  i64 plane_stride = 0;

  Indices rows = {}, columns = {}, groups_of_rows = {};
  Matrix positions = {};
  FoldedImages images = {};
  bool is_upper = false;  // The triangle that a structured matrix stores, or that is written.
  bool writes_triangle = false;

  Matrix scales = {}, zero_points = {};
  Indices blocks_of_columns = {};
  double alpha = 1, imaginary_alpha = 0;
};

}  // namespace stiletto::prepare
