// What every operation is lowered to, and all that an engine sees:
//
//   outputs(batch, i, j) = epilogue( sum over l of a(batch, i, l) * b(batch, j, l) )
//
// B is held transposed, so that the two operands are alike. Alpha, beta, C and the scales of a whole row,
// column or tensor are nodes of the epilogue by now. If it has no accumulator, the operands mean nothing.
//
// Lowering only describes what the caller passed. prepare/preparation.h turns that into a *plain* contraction, which
// has none of what is marked "before preparation" below.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <vector>

#include "epilogue/graph.h"
#include "stiletto/data_type.h"
#include "stiletto/groups.h"
#include "stiletto/structure.h"

namespace stiletto {

// Where the element (batch, row, column) lies. Strides count elements; they are 0 along an axis that is broadcast, and
// may be negative. Along a matrix axis of length 1 they are those of a packed matrix in the problem's layout, and the
// batch stride of a single entry is 0.
struct Storage {
  DataType type = DataType::f32;
  std::int64_t batch_stride = 0, row_stride = 0, column_stride = 0;
  int alignment = 16;  // Of the first element, in bytes, up to 16. At least that of the type.
  // Before preparation: a complex type, Pieces, and an interleaved layout, whose axis is 0 for rows and 1 for columns.
  bool is_planar = false, has_pointers = false;
  Interleave interleave = {};
  bool operator==(const Storage&) const = default;
};

// Element (i, l) of an operand is multiplied by scale (i / block_rows, l / block_depth). Either may be Block::whole.
struct Scales {
  Storage storage;
  std::int64_t block_rows = 1, block_depth = 1;
  bool operator==(const Scales&) const = default;
};

// The windows of a batch of images, as a matrix that is never stored. One of its axes counts pixels: the images, and in
// each the positions along the spatial axes, of which the last varies fastest. The other counts the taps likewise, and
// in each tap the channels. Position p and tap t meet place origin + p * step + t * dilation; outside the image is 0.
struct Windows {
  struct Axis {
    std::int64_t extent = 1, stride = 0;  // Of the image in memory.
    std::int64_t positions = 1, step = 1, origin = 0;
    std::int64_t taps = 1, dilation = 1;  // A flipped filter has a negative one.
    bool operator==(const Axis&) const = default;
  };

  std::array<Axis, 3> axes = {};  // Those that the convolution lacks come first.
  std::int64_t images = 1, image_stride = 0;
  std::int64_t channels = 1, channel_stride = 1;  // Of one entry of the batch, which is a group of channels.
  bool pixels_run_along_k = false;                // As for a weight gradient. Otherwise they are the rows.
  bool operator==(const Windows&) const = default;
};

// An operand, whose columns run along K. Rows and columns are these in all of its parts, the form included.
struct Source {
  Storage storage;
  std::optional<Scales> scales = {};
  std::optional<Scales> zero_points = {};  // Subtracted before any scale is applied.
  std::optional<Storage> positions = {};   // With these, `storage` has only the kept values.
  // When plain, `triangular` only says that the other triangle is all zeros, which an engine may skip; a complex
  // element has become 2^row_shift rows by 2^depth_shift columns, all on its side of the diagonal. The rest is before
  // preparation.
  Form form = {};
  int row_shift = 0, depth_shift = 0;
  // Either A has windows whose pixels are the rows, and B is their filter, or only B has any. With windows, `storage`
  // gives only the type, the batch stride and the alignment. In a filter, its column stride is that of the channels.
  std::optional<Windows> windows = {};
  std::array<std::int64_t, 3> tap_strides = {};
  std::optional<Storage> order = {};  // Before preparation.
  bool operator==(const Source&) const = default;
};

// A vector of S32 or S64, whose elements are `row_stride` apart, and that indexes a matrix of so many rows.
struct RowMap {
  Storage storage;
  std::int64_t rows = 0;
  bool operator==(const RowMap&) const = default;
};

// Under groups of rows, an entry computes and stores only its own, and a reduction down columns covers only those. What
// the groups share has a batch stride of 0.
struct GroupTable {
  Grouping kind = Grouping::row_ends;
  Storage storage;  // As in RowMap.
  std::int64_t multiple = 1, expected_rows = 0;
  std::optional<RowMap> scatter = {};  // Applies to the call's outputs of M rows, and never to the workspace.

  bool divides_rows() const { return kind != Grouping::depth_ends; }
  bool shares_rows() const { return kind == Grouping::row_ends || kind == Grouping::row_labels; }
  bool operator==(const GroupTable&) const = default;
};

// Only this triangle of each output is stored, where element (i, j) counts as (i, j >> column_shift). The epilogue then
// works element by element, or on the pairs that complex numbers have become.
struct WrittenTriangle {
  Triangle triangle = Triangle::lower;
  int column_shift = 0;
  bool operator==(const WrittenTriangle&) const = default;
};

// Spreads the rows over a larger image, as for one phase of a strided data gradient. A row's number is read as a
// pixel of A's windows, and it goes to the row that is the sum of its image and its positions, times these. Every
// output has all rows, and nothing in the epilogue depends on the row.
struct RowSpread {
  std::int64_t per_image = 0;
  std::array<std::int64_t, 3> per_position = {};
  bool operator==(const RowSpread&) const = default;
};

// The graph is always real. Before preparation, M, N and K count complex elements, of which the accumulator, and each
// input or output whose storage is complex, has the two parts in neighbouring columns.
struct Contraction {
  std::int64_t batch_count = 1, m = 0, n = 0, k = 0;
  Source a, b;
  bool fast_accumulation = false;
  bool batch_invariant = false;
  epilogue::Graph epilogue;
  std::vector<Storage> inputs;    // One for each of the epilogue's; unused for one that is passed by value.
  std::vector<Storage> outputs;   // Likewise. Only the first may be the very memory of C.
  DataType sums = DataType::f32;  // Or f64 or s32; or f16 if that is asked for, which an engine may do in F32.
  // When plain: `tf32` lets an engine round F32 operands; `three_tf32` says that the TF32 operands are the parts, whose
  // sums must move from the tensor cores to F32 often; and `three_products` is gone.
  Math math = Math::standard;
  std::optional<GroupTable> groups = {};
  std::optional<RowMap> gather = {};  // Of A, with its scales and zero points.
  std::optional<WrittenTriangle> written = {};
  std::optional<RowSpread> spread = {};
  // With windows: `analytic` asks for a kernel that addresses each element by itself, and `optimized` for any other.
  ConvPath path = ConvPath::automatic;
  // Before preparation: the sum is alpha * A * B plus its transpose, or conjugate transpose. Alpha is then in Bindings,
  // and not in the graph.
  std::optional<Structure> adds_transpose = {};
  bool operator==(const Contraction&) const = default;
};

// The pointers and numbers of one call, in the shape of its contraction.
struct Bindings {
  struct Operand {
    const void* data = nullptr;
    const void* scales = nullptr;
    const void* zero_points = nullptr;
    const void* positions = nullptr;
    const void* order = nullptr;
  };
  struct Input {
    const void* data = nullptr;
    double value = 0;
  };

  Operand a, b;
  std::vector<Input> inputs;
  std::vector<void*> outputs;
  const void *groups = nullptr, *gather = nullptr, *scatter = nullptr;
  // Before preparation. C is the graph's input "gemm.c".
  Pieces a_pieces = {}, b_pieces = {}, c_pieces = {}, d_pieces = {};
  double alpha = 1, imaginary_alpha = 0;
};

}  // namespace stiletto
