#include "cpu/streaming.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "cpu/prefetch.h"
#include "numeric/codes.cuh"
#include "numeric/scalar.h"
#include "numeric/types.h"

namespace stiletto::cpu {
namespace {

// So many rows of weights are taken together, and the scales of so many blocks of each are converted at once.
constexpr std::int64_t batch_columns = 128, most_blocks = 128, smallest_block = 16;

// Memory delivers long runs faster.
constexpr std::int64_t longest_stretch = 16384;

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

// Whether all of them are 0, or so far from the ends of F32 that it makes no difference when a factor is applied.
bool are_moderate(const float (&values)[max_value_columns]) {
  int extremes = 0;
  for (const float value : values) {
    const float size = std::fabs(value);
    extremes += static_cast<int>(size > 0) & (static_cast<int>(size < 0x1p-100F) | static_cast<int>(size > 0x1p100F));
  }
  return extremes == 0;
}

// The one length of the blocks that end within K. Block::whole if there are none, and 0 if they differ.
std::int64_t block_depth_of(const Source& source, std::int64_t k) {
  const auto depth_of = [&](const std::optional<Scales>& blocks) {
    return blocks && blocks->block_depth < k ? blocks->block_depth : Block::whole;
  };
  const std::int64_t scales = depth_of(source.scales), zero_points = depth_of(source.zero_points);
  return scales == zero_points || std::max(scales, zero_points) == Block::whole ? std::min(scales, zero_points) : 0;
}

}  // namespace

std::optional<Streaming> Streaming::of(const Kernels& kernels, const Source& weights, std::int64_t k, DataType sums) {
  const Storage& storage = weights.storage;
  const int bits = bits_of(storage.type);
  const std::int64_t block = block_depth_of(weights, k);
  if (storage.column_stride != 1 || storage.row_stride * bits % 8 != 0 || storage.batch_stride * bits % 8 != 0 ||
      (block != Block::whole && !std::has_single_bit(static_cast<std::uint64_t>(block))))
    return std::nullopt;

  for (const DotKernels* dots = kernels.dots; dots != nullptr; dots = dots->narrower) {
    const DotKernel* kernel = kernel_for(*dots, storage.type, weights.zero_points.has_value());
    if (kernel == nullptr || block < (kernel->interleave == kernel->vectors ? smallest_block : kernel->step()))
      continue;
    if (k < kernel->step() && dots->narrower != nullptr) continue;
    // If a lane sums at most 256 products of 8-bit integers, that is exact.
    const std::int64_t limit = sums == DataType::s32 ? 256L * kernel->lanes : longest_stretch;
    const std::int64_t stretch = std::min(limit, std::min(block, limit) * most_blocks);
    Streaming streaming = {kernel, bits, bits > 8 ? max_streamed_rows / 2 : max_streamed_rows, stretch,
                           std::min(block, stretch)};
    const double unit = bits == 4 ? decode(storage.type, 1) : 1;
    for (std::size_t code = 0; bits == 4 && code < streaming.table.size(); ++code)
      streaming.table[code] = static_cast<std::int8_t>(decode(storage.type, code) / unit);
    streaming.factor = static_cast<float>(unit) / kernel->gain;
    streaming.scales_late = streaming.factor != 1 || weights.scales.has_value();
    return streaming;
  }
  return std::nullopt;
}

bool Streamer::multiply(const Factors& factors, std::int64_t entry, const Region& tile,
                        const Receiver<double>& receive) {
  if (entry != entry_ || tile.row_range() != rows_) {
    entry_ = entry;
    rows_ = tile.row_range();
    suits_ = pack(factors.left, rows_, factors.depth);
  }
  if (!suits_) return false;

  const std::int64_t stretch = streaming_.stretch;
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
  const std::size_t to_cache_line = -address_of(memory_.data()) % 64 / sizeof(float);
  activations_ = {memory_.data() + to_cache_line, pitch};

  alignas(64) float values[max_streamed_rows][max_value_columns];
  float factors[max_lanes];
  std::ranges::fill(factors, streaming_.factor);
  for (std::int64_t first = 0; first < depth; first += max_value_columns) {
    const Range part = Range{0, depth}.piece(first, max_value_columns);
    read_values<float>(kernels_, activations, Region::of(rows, part), {values[0], max_value_columns});
    for (std::int64_t row = 0; row < rows.count; ++row) {
      std::fill(values[row] + part.count, std::end(values[row]), 0.0F);
      if (streaming_.scales_late && !are_moderate(values[row])) return false;
      kernels_.loops<float>().apply(epilogue::Primitive::multiply, {{{values[row]}, {factors, 0, 0}}}, 1,
                                    max_value_columns, {values[row]});
      float* const to = activations_[row] + first;
      const std::int64_t run = kernel.interleave, lanes = kernel.lanes;
      if (run == 1) std::ranges::copy(values[row], to);
      for (std::int64_t done = 0; run > 1 && done < max_value_columns; done += run * lanes)
        kernels_.moves<float>().transpose({values[row] + done, run}, lanes, run, {to + done, lanes});
    }
  }
  return true;
}

// `depth` is whole steps, or less than one.
void Streamer::add_stretch(const Factor& weights, Range columns, Range depth, Rows<double> sums) {
  const Matrix& codes = weights.elements;
  const int bits = streaming_.bits, step = streaming_.kernel->step();
  Rows<const u8> bytes = {static_cast<const u8*>(codes.data) + codes.offset(columns.first, depth.first) * bits / 8,
                          codes.row_stride * bits / 8};
  if (depth.count < step) {
    const std::int64_t pitch = step * bits / 8;
    padded_.assign(columns.count * pitch, 0);
    for (std::int64_t column = 0; column < columns.count; ++column)
      std::memcpy(&padded_[column * pitch], bytes[column], divide_up(depth.count * bits, 8));
    bytes = {padded_.data(), pitch};
  }
  streaming_.kernel->multiply({.rows = static_cast<int>(rows_.count),
                               .columns = static_cast<int>(columns.count),
                               .steps = static_cast<int>(divide_up(depth.count, step)),
                               .activations = activations_.from(0, depth.first),
                               .weights = bytes,
                               .scales = read_blocks(weights.scales, 1, columns, depth, scales_),
                               .zero_points = read_blocks(weights.zero_points, 0, columns, depth, zero_points_),
                               .block_shift = std::countr_zero(static_cast<std::uint64_t>(streaming_.block)),
                               .table = streaming_.table,
                               .sums = sums});
}

Rows<float> Streamer::read_blocks(const std::optional<Blocks>& blocks, float absent, Range columns, Range depth,
                                  std::vector<float>& memory) const {
  const std::int64_t needed = divide_up(round_up(depth.count, streaming_.kernel->step()), streaming_.block);
  if (!blocks) {
    memory.assign(needed + max_lanes, absent);
    return {memory.data(), 0};
  }
  const Range across = blocks_of(depth, blocks->columns), down = blocks_of(columns, blocks->rows);
  // An odd number of cache lines keeps the rows from meeting in a few sets of the cache.
  const std::int64_t pitch = (divide_up(needed, max_lanes) | 1) * max_lanes;
  memory.resize(std::max<std::size_t>(memory.size(), columns.count * pitch + max_lanes));
  const Rows<float> values = {memory.data(), pitch};
  // If the blocks of neighbouring columns are contiguous, they come in short runs that lie far apart.
  const Matrix& matrix = blocks->values;
  const int bits = bits_of(matrix.type);
  for (std::int64_t block = across.first; matrix.runs_down_columns() && block < across.end(); ++block)
    prefetch(matrix.address(down.first, block, bits), down.count * bits / 8 + 63);
  read(kernels_, matrix, Region::of(down, across), values);
  // The last block stands for those that are missing: it is longer than the kernel's, or K ends within the step.
  for (std::int64_t row = 0; across.count < needed && row < down.count; ++row)
    std::fill(values[row] + across.count, values[row] + needed, values[row][across.count - 1]);
  if (down.count == 1) return {values.data, 0};
  // From the end, so that no row is overwritten while it is still needed.
  for (std::int64_t row = columns.count - 1; blocks->rows > 1 && row > 0; --row)
    std::memmove(values[row], values[(columns.first + row) / blocks->rows - down.first], needed * sizeof(float));
  return values;
}

}  // namespace stiletto::cpu
