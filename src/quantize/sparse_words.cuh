// Pruning, compression and its inverse, for host and device code alike. A thread takes the columns of one word of
// positions.
#pragma once

#include "quantize/matrices.cuh"
#include "quantize/sparsity.cuh"
#include "tensor/walk.cuh"

namespace stiletto::quantization {

struct SparseArguments {
  enum class Task { prune, compress, decompress };

  Task task = Task::prune;
  Format format = {};
  Place shape = {};  // Of the dense matrices.
  Matrices from = {}, to = {}, positions = {};
  u64* first_excess = nullptr;  // The lowest row-major position of a value that `compress` had to drop.

  constexpr Place words() const { return {shape.entry, shape.row, Sparsity::of(format).words(shape.column)}; }
};

class SparseWord {
 public:
  SparseWord(const SparseArguments& arguments, i64 position)
      : arguments_(arguments), sparsity_(Sparsity::of(arguments.format)), word_(arguments.words().at(position)) {}

  void run() const {
    const i64 first = word_.column * sparsity_.word_columns(), index = arguments_.positions.index_of(word_);
    if (arguments_.task == Task::decompress) {
      const u32 word = load_word<u32>(arguments_.positions.data, index);
      for (i64 column = first; column < first + sparsity_.word_columns() && exists(column); ++column) {
        const i64 kept = sparsity_.kept_column(word, column);
        store(column, kept < 0 ? 0 : load(kept));
      }
      return;
    }
    u32 word = 0;
    for (int chunk = 0; chunk < Sparsity::chunks_per_word; ++chunk)
      word |= thin_out(first + i64{chunk} * sparsity_.chunk) << 4 * chunk;
    if (arguments_.task == Task::compress) store_word(arguments_.positions.data, index, word);
  }

 private:
  using Task = SparseArguments::Task;

  bool exists(i64 column) const { return column < arguments_.shape.column; }
  Place place_of(i64 column) const { return {word_.entry, word_.row, column}; }
  u64 load(i64 column) const {
    return load_code(arguments_.format.bits, arguments_.from.data, arguments_.from.index_of(place_of(column)));
  }
  void store(i64 column, u64 code) const { arguments_.to.store(arguments_.format, place_of(column), code); }

  // Ordered like the values' magnitudes, with NaN on top.
  u64 magnitude_of(u64 code) const {
    const Format format = arguments_.format;
    return format.is_float() ? code >> format.padding_bits & format.magnitude_mask() : unpack(format, code).significand;
  }

  // Keeps the largest values of the chunk that starts here, and returns its nibble.
  u32 thin_out(i64 first) const {
    u64 codes[4] = {}, magnitudes[4] = {};
    for (int i = 0; i < sparsity_.chunk && exists(first + i); ++i) {
      codes[i] = load(first + i);
      magnitudes[i] = magnitude_of(codes[i]);
    }
    int places[2] = {}, kept = 0, non_zeros = 0;
    for (int i = 0; i < sparsity_.chunk; ++i) {
      int rank = 0;
      for (int j = 0; j < sparsity_.chunk; ++j)
        rank += magnitudes[j] > magnitudes[i] || (magnitudes[j] == magnitudes[i] && j < i) ? 1 : 0;
      const bool is_kept = rank < sparsity_.kept();
      if (arguments_.task == Task::prune) {
        if (exists(first + i)) store(first + i, is_kept ? codes[i] : 0);
      } else {
        if (is_kept && exists(first)) store(first / 2 + kept, codes[i]);
        if (magnitudes[i] != 0 && ++non_zeros > sparsity_.kept()) note_excess(first + i);
      }
      if (is_kept) places[kept++] = i;
    }
    return sparsity_.nibble(places[0], places[1]);
  }

  void note_excess(i64 column) const {
    const auto position = static_cast<u64>(arguments_.shape.position_of(place_of(column)));
    u64* const lowest = arguments_.first_excess;
#ifdef __CUDA_ARCH__
    if (position < *lowest) atomicMin(lowest, position);
#else
    u64 seen = __atomic_load_n(lowest, __ATOMIC_RELAXED);
    while (position < seen &&
           !__atomic_compare_exchange_n(lowest, &seen, position, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
    }
#endif
  }

  const SparseArguments& arguments_;
  Sparsity sparsity_;
  Place word_;
};

#ifdef __CUDA_ARCH__
inline void run_sparse_words(const SparseArguments& arguments) {
  const i64 position = i64{blockIdx.x} * walk_block_threads + threadIdx.x;
  if (position < arguments.words().count()) SparseWord(arguments, position).run();
}
#endif

}  // namespace stiletto::quantization
