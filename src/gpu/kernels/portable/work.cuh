// Which tile a block computes, and over which part of K.
#pragma once

#include "gpu/kernels/group_scan.cuh"
#include "gpu/kernels/portable/arguments.cuh"

namespace stiletto::gpu::portable {

// The rows of an operand that a tile needs. A gated one takes half of them from `first` on, and the other half `end`
// rows further down.
template <class Operand>
struct TileRows {
  static constexpr int side = Operand::is_gated ? Operand::rows / 2 : Operand::rows;

  i64 first, end;
  i64 blocks_before;  // Of scales along K, which belong to earlier groups.

  // How many rows exist from the tile's row r on, up to a tile's worth.
  int left(u32 r) const { return static_cast<int>(min(end - first, i64{2 * side})) - static_cast<int>(r % side); }

  // The operand's row for the tile's row r, or -1 if that is all zeros.
  i64 source(u32 r, const IndexArgument& gather) const {
    if (left(r) <= 0) return -1;
    if constexpr (Operand::gathers) return row_at(gather, first + r);
    return first + r % side + (Operand::is_gated && r >= side ? end : 0);
  }
};

// A part of K. Scale blocks count from `origin`.
struct Depths {
  i64 origin, first, end;

  // The planner keeps K below 2^33.
  int whole_steps(int depth) const { return static_cast<int>(static_cast<u64>(max(end - first, i64{0})) / depth); }
  int steps(int depth) const { return Depths{origin, first, end + depth - 1}.whole_steps(depth); }
};

template <class Config>
struct Work {
  i64 batch;
  TileRows<typename Config::A> a;
  TileRows<typename Config::B> b;
  Depths depths;
  i64 tile;  // Its number in the launch.
  u32 part;  // The slice of K, or the strip of rows.
};

// Numbers the parts of all tiles. Every thread of a block has a finder, and they all agree.
template <class Config>
class WorkFinder {
  using A = typename Config::A;
  using B = typename Config::B;
  static constexpr int rows = A::rows, columns = TileRows<B>::side;

 public:
  explicit WorkFinder(const typename Config::Arguments& arguments)
      : product_(arguments.product), m_(arguments.epilogue.m), n_(arguments.epilogue.n), scan_(product_.groups, {}) {}

  // False if there are not that many. Positions may never fall.
  bool find(u64 position, Work<Config>& work) {
    const Phase phase = product_.phase;
    const u32 parts = phase == Phase::add_slices ? rows / strip_rows : product_.slices;
    const u64 across = divide_up(n_, columns), tile = quotient(position, parts);
    u64 line = quotient(tile, across);  // Of tiles; first among all, and then among the entry's.
    const u64 in_line = tile - line * across;
    work = {.a = {.end = m_}, .b = {.end = n_}, .depths = {.end = product_.k}, .tile = static_cast<i64>(tile)};
    work.part = static_cast<u32>(position - tile * parts);

    if constexpr (Config::groups_divide_rows) {
      if (line >> 31 != 0 || !scan_.seek(line)) return false;
      work.batch = scan_.span.entry, work.a.first = scan_.span.first, work.a.end = scan_.span.end;
      line = scan_.item;
    } else {
      const u64 down = divide_up(m_, rows);
      work.batch = quotient(line, down);
      if (work.batch >= product_.batch_count) return false;
      line -= work.batch * down;
      if constexpr (Config::groups_divide_depth) find_depths(work);
    }
    place(line, in_line, across, work);

    if (phase == Phase::add_slices) {
      work.a.first += work.part * strip_rows;
      work.a.end = min(work.a.end, work.a.first + strip_rows);
      return true;
    }
    skip_zeros(product_.a.nonzero, work.a.first, rows, work.depths);
    skip_zeros(product_.b.nonzero, work.b.first, columns, work.depths);
    if (phase == Phase::store_slices) take_slice(work.part, work.depths);
    return true;
  }

  // Whether any of its results is stored.
  bool matters(const Work<Config>& work) const {
    const Half& written = product_.written;
    if (written.side > 0 && work.a.first + rows <= work.b.first >> written.column_shift) return false;
    if (written.side < 0 && work.a.first > (work.b.first + columns - 1) >> written.column_shift) return false;
    return work.a.first < work.a.end;
  }

 private:
  struct Count {
    u32 operator()(const Span& span) const {
      return Config::groups_divide_rows ? divide_up(span.end - span.first, rows) : 1;
    }
  };

  // Out of line, since a division of 64 bits is long and there are several.
  static __noinline__ u64 quotient(u64 dividend, u64 divisor) { return dividend / divisor; }

  // Tiles go down a band of a few lines before they go across, so that those in work at one time share operands in L2.
  static void place(u64 line, u64 in_line, u64 across, Work<Config>& work) {
    constexpr u32 band_lines = 16;
    const u64 band = line / band_lines * band_lines, in_band = (line - band) * across + in_line;
    const u64 height = min(divide_up(static_cast<u64>(work.a.end - work.a.first), rows) - band, u64{band_lines});
    const u64 column = quotient(in_band, height);
    work.a.first += (band + in_band - column * height) * rows;
    work.b.first = column * columns;
  }

  template <class Operand>
  u32 blocks_in_span() const {
    return Operand::block_depth > 0 ? divide_up(u64{scan_.span.end - scan_.span.first}, Operand::block_depth) : 0;
  }

  // Visits the groups one by one, to count their scales.
  void find_depths(Work<Config>& work) {
    for (; groups_seen_ <= work.batch; ++groups_seen_) {
      blocks_before_a_ += blocks_in_span<A>(), blocks_before_b_ += blocks_in_span<B>();
      scan_.seek(groups_seen_);
    }
    work.a.blocks_before = blocks_before_a_, work.b.blocks_before = blocks_before_b_;
    work.depths = {scan_.span.first, scan_.span.first, scan_.span.end};
  }

  static void skip_zeros(const Half& nonzero, i64 first_row, int count, Depths& depths) {
    const auto depth_of = [&](i64 row, int more) {
      return ((row >> nonzero.row_shift) + more) << nonzero.column_shift;
    };
    if (nonzero.side > 0) depths.end = min(depths.end, depth_of(first_row + count - 1, 1));
    if (nonzero.side < 0) depths.first = max(depths.first, depth_of(first_row, 0) & -i64{Config::depth});
  }

  void take_slice(u32 slice, Depths& depths) const {
    const i64 length = i64{Config::depth} * divide_up(static_cast<u32>(depths.steps(Config::depth)), product_.slices);
    depths.first += slice * length;
    depths.end = min(depths.end, depths.first + length);
  }

  const ProductArguments& product_;
  const i64 &m_, &n_;
  GroupScan<Config::group_kind, Count> scan_;
  u32 groups_seen_ = 0, blocks_before_a_ = 0, blocks_before_b_ = 0;
};

}  // namespace stiletto::gpu::portable
