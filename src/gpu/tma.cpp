#include "gpu/tma.h"

#include <cstdlib>

#include "runtime/integers.cuh"

namespace stiletto::gpu {
namespace {

bool runs_along_rows(const Storage& storage) {
  if (storage.column_stride == 1 || storage.row_stride == 1) return storage.column_stride == 1;
  return std::abs(storage.column_stride) <= std::abs(storage.row_stride);
}

}  // namespace

Lines::Lines(const Storage& storage, std::int64_t batches, std::int64_t rows, std::int64_t columns)
    : along_rows(runs_along_rows(storage)),
      element_bytes(bits_of(storage.type) / 8),
      alignment(storage.alignment),
      length(along_rows ? columns : rows),
      count(along_rows ? rows : columns),
      batch_count(storage.batch_stride == 0 ? 1 : batches),
      element_stride(along_rows ? storage.column_stride : storage.row_stride),
      line_stride(along_rows ? storage.row_stride : storage.column_stride),
      batch_stride(storage.batch_stride) {
  if (const int bits = bits_of(storage.type); bits < 8) {
    const auto in_bytes = [&](std::int64_t stride) { return stride * bits % 8 == 0 ? stride * bits / 8 : 0; };
    element_bytes = 1, length = divide_up(length * bits, 8);
    line_stride = in_bytes(line_stride), batch_stride = in_bytes(batch_stride);
  }
  // TMA wants a valid stride even along an axis of length 1.
  if (count == 1) line_stride = round_up(length, 16);
  if (batch_count == 1) batch_stride = line_stride;
}

bool is_tma_stride(std::int64_t stride, int element_bytes) {
  return stride > 0 && stride < (std::int64_t{1} << 40) / element_bytes && stride * element_bytes % 16 == 0;
}

bool Lines::tma_can_load() const {
  return alignment >= 16 && element_stride == 1 && line_stride >= length && is_tma_stride(line_stride, element_bytes) &&
         is_tma_stride(batch_stride, element_bytes);
}

// A store clips in units of 16 bytes, so a ragged line would overwrite what follows it.
bool Lines::tma_can_store() const { return tma_can_load() && length * element_bytes % 16 == 0; }

TensorMapShape Lines::map_shape(int box_length, int box_lines) const {
  const auto bytes = [&](std::int64_t stride) { return static_cast<std::uint64_t>(stride * element_bytes); };
  const int line_bytes = box_length * element_bytes;
  return {.element_bytes = element_bytes,
          .extents = {static_cast<std::uint64_t>(length), static_cast<std::uint64_t>(count),
                      static_cast<std::uint64_t>(batch_count)},
          .stride_bytes = {bytes(line_stride), bytes(batch_stride)},
          .box = {static_cast<std::uint32_t>(box_length), static_cast<std::uint32_t>(box_lines)},
          .swizzle_bytes = line_bytes == 32 || line_bytes == 64 || line_bytes == 128 ? line_bytes : 0};
}

Lines lines_of(const Source& source, const Contraction& contraction, std::int64_t rows) {
  if (source.windows) {
    const bool across = source.windows->pixels_run_along_k;
    return {{source.storage.type, 0, across ? 1 : 0, across ? 0 : 1}, 1, rows, contraction.k};
  }
  if (const Windows* windows = windows_of(contraction); windows != nullptr && !windows->pixels_run_along_k)
    return {source.storage, contraction.batch_count, rows, windows->channels};
  const std::int64_t k = contraction.k,
                     kept = bits_of(source.storage.type) == 32 ? divide_up(k, 2) : 2 * divide_up(k, 4);
  return {source.storage, contraction.batch_count, rows, source.positions ? kept : k};
}

}  // namespace stiletto::gpu
