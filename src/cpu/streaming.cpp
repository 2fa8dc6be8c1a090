#include "cpu/streaming.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "numeric/codes.cuh"
#include "numeric/scalar.h"
#include "numeric/types.h"

namespace stiletto::cpu {
namespace {

// Rows of weights that are taken together. Four rows of activations for one stretch stay in the L1 cache meanwhile.
constexpr std::int64_t batch_columns = 64, longest_stretch = 2048;

constexpr std::int64_t smallest_block = 16, blocks_pitch = longest_stretch / smallest_block + max_lanes;

const DotKernel* kernel_for(const DotKernels& all, DataType type, bool has_zero_points) {
  switch (type) {
    case DataType::s8: return &all.s8[has_zero_points];
    case DataType::u8: return &all.u8[has_zero_points];
    case DataType::s4:
    case DataType::u4: return &all.nibbles[has_zero_points];
    default: break;
  }
  if (has_zero_points) return nullptr;
  switch (type) {
    case DataType::f32: return &all.f32;
    case DataType::f16: return &all.f16;
    case DataType::bf16: return &all.bf16;
    case DataType::e4m3: return &all.e4m3;
    case DataType::e5m2: return &all.e5m2;
    case DataType::e2m1: return &all.nibbles[0];
    default: return nullptr;
  }
}

// Whether its products with weights that are 2^8 too small, or 2^24 too large, stay in the range of F32.
bool is_moderate(float value) {
  const float size = std::fabs(value);
  return size == 0 || (size > 0x1p-100F && size < 0x1p60F);
}

}  // namespace

std::optional<Streaming> Streaming::of(const Kernels& kernels, const Source& weights, std::int64_t k) {
  const Storage& storage = weights.storage;
  const int bits = bits_of(storage.type);
  if (kernels.dots == nullptr || storage.column_stride != 1 || storage.row_stride * bits % 8 != 0 ||
      storage.batch_stride * bits % 8 != 0)
    return std::nullopt;
  Streaming streaming = {kernel_for(*kernels.dots, storage.type, weights.zero_points.has_value()), bits};
  if (streaming.kernel == nullptr) return std::nullopt;

  // A lane sums at most 256 products of a stretch, which for integers of 8 bits is exact.
  streaming.block = std::min<std::int64_t>(longest_stretch, 256L * streaming.kernel->lanes);
  std::int64_t given = k;
  for (const std::optional<Scales>& blocks : {weights.scales, weights.zero_points}) {
    if (!blocks || blocks->block_depth >= k) continue;
    if (given != k && given != blocks->block_depth) return std::nullopt;
    given = blocks->block_depth;
    const std::int64_t least = streaming.kernel->is_interleaved ? smallest_block : streaming.kernel->step();
    if (given < least || !std::has_single_bit(static_cast<std::uint64_t>(given))) return std::nullopt;
    streaming.block = std::min(streaming.block, given);
  }
  if (bits == 4) {
    streaming.unit = static_cast<float>(decode(storage.type, 1));
    for (std::size_t code = 0; code < streaming.table.size(); ++code)
      streaming.table[code] = static_cast<std::int8_t>(decode(storage.type, code) / streaming.unit);
  }
  return streaming;
}

bool Streamer::multiply(const Factors& factors, std::int64_t entry, const Region& tile,
                        const Receiver<double>& receive) {
  if (entry != entry_ || tile.row_range() != rows_) {
    entry_ = entry;
    rows_ = tile.row_range();
    suits_ = pack(factors.left, rows_, factors.depth);
  }
  if (!suits_) return false;

  const std::int64_t stretch = std::min<std::int64_t>(longest_stretch, 256L * streaming_.kernel->lanes);
  for (std::int64_t first = tile.column; first < tile.column + tile.columns; first += batch_columns) {
    const Range columns = tile.column_range().piece(first, batch_columns);
    alignas(64) double memory[max_streamed_rows * batch_columns];
    std::fill_n(memory, rows_.count * batch_columns, 0.0);
    const Rows<double> sums = {memory, batch_columns};
    const Range steps = {0, factors.depth - factors.depth % streaming_.kernel->step()};
    for (std::int64_t start = 0; start < steps.count; start += stretch)
      add_stretch(factors.right, columns, steps.piece(start, stretch), sums);
    if (steps.count < factors.depth)
      add_stretch(factors.right, columns, Range::between(steps.count, factors.depth), sums);
    receive(Region::of(rows_, columns), sums);
  }
  return true;
}

bool Streamer::pack(const Factor& activations, Range rows, std::int64_t depth) {
  const DotKernel& kernel = *streaming_.kernel;
  const std::int64_t pitch = round_up(depth, max_value_columns) + max_lanes;
  memory_.resize(rows.count * pitch + max_lanes);
  activations_ = {memory_.data() + -reinterpret_cast<std::uintptr_t>(memory_.data()) % 64 / sizeof(float), pitch};

  alignas(64) float values[max_streamed_rows][max_value_columns];
  bool suits = true;
  for (std::int64_t first = 0; first < depth; first += max_value_columns) {
    const Range part = Range{0, depth}.piece(first, max_value_columns);
    read_values<float>(kernels_, activations, Region::of(rows, part), {values[0], max_value_columns});
    for (std::int64_t row = 0; row < rows.count; ++row) {
      std::fill(values[row] + part.count, std::end(values[row]), 0.0F);
      if (kernel.shifts_exponents) suits = suits && std::ranges::all_of(values[row], is_moderate);
      float* const to = activations_[row] + first;
      if (!kernel.is_interleaved) {
        std::ranges::copy(values[row], to);
        continue;
      }
      for (std::int64_t step = 0; step < max_value_columns; step += kernel.step())
        kernels_.moves<float>().transpose({values[row] + step, kernel.vectors}, kernel.lanes, kernel.vectors,
                                          {to + step, kernel.lanes});
    }
  }
  return suits;
}

// `depth` is whole steps, or less than one.
void Streamer::add_stretch(const Factor& weights, Range columns, Range depth, Rows<double> sums) {
  const Matrix& codes = weights.elements;
  const int bits = streaming_.bits, step = streaming_.kernel->step();
  Rows<const u8> bytes = {static_cast<const u8*>(codes.data) + codes.offset(columns.first, depth.first) * bits / 8,
                          codes.row_stride * bits / 8};
  u8 padded[batch_columns][max_step_bytes];
  if (depth.count < step) {
    std::memset(padded, 0, sizeof(padded));
    for (std::int64_t column = 0; column < columns.count; ++column)
      std::memcpy(padded[column], bytes[column], divide_up(depth.count * bits, 8));
    bytes = {padded[0], max_step_bytes};
  }

  alignas(64) float scales[batch_columns * blocks_pitch], zero_points[batch_columns * blocks_pitch];
  if (!weights.scales) std::fill_n(scales, blocks_pitch, 1.0F);
  if (!weights.zero_points) std::fill_n(zero_points, blocks_pitch, 0.0F);
  streaming_.kernel->multiply({.rows = static_cast<int>(rows_.count),
                               .columns = static_cast<int>(columns.count),
                               .steps = static_cast<int>(divide_up(depth.count, step)),
                               .activations = activations_.from(0, depth.first),
                               .weights = bytes,
                               .scales = read_blocks(weights.scales, columns, depth, scales),
                               .zero_points = read_blocks(weights.zero_points, columns, depth, zero_points),
                               .block_shift = std::countr_zero(static_cast<std::uint64_t>(streaming_.block)),
                               .table = streaming_.table,
                               .unit = streaming_.unit,
                               .sums = sums});
}

// Without blocks, the first row of `to` serves all.
Rows<float> Streamer::read_blocks(const std::optional<Blocks>& blocks, Range columns, Range depth, float* to) const {
  if (!blocks) return {to, 0};
  const Range across = blocks_of(depth, blocks->columns), down = blocks_of(columns, blocks->rows);
  const std::int64_t needed = divide_up(round_up(depth.count, streaming_.kernel->step()), streaming_.block);
  const Rows<float> values = {to, needed};
  read(kernels_, blocks->values, Region::of(down, across), values);
  // The last block stands for those that are missing: it is longer than the kernel's, or K ends within the step.
  for (std::int64_t row = 0; across.count < needed && row < down.count; ++row)
    std::fill(values[row] + across.count, values[row] + needed, values[row][across.count - 1]);
  if (down.count == 1) return {to, 0};
  // From the end, so that no row is overwritten while it is still needed.
  for (std::int64_t row = columns.count - 1; blocks->rows > 1 && row > 0; --row)
    std::memmove(values[row], values[(columns.first + row) / blocks->rows - down.first], needed * sizeof(float));
  return values;
}

}  // namespace stiletto::cpu
