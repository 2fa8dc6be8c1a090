// Reads a warp's rows of a panel as mma.sync takes them. Whatever the type, an instruction sums over a slice of 32
// bytes of K, and lane l has two words of row l / 4 of every eight: the (l % 4)th of each 16 bytes, or else one double.
// The partner of a sparse operand has a slice of twice that length.
#pragma once

#include "gpu/kernels/portable/block_loader.cuh"
#include "gpu/kernels/widening.cuh"

namespace stiletto::gpu::portable {

// `IsLeft` is for the instruction's first operand, whose registers ldmatrix must fill in another order.
template <class Operand, int Rows, bool IsLeft, int Words = 2>
class FragmentReader {
  static constexpr int bits = Operand::format.bits, word_depth = 128 / Operand::multiplied_as.bits;
  static constexpr bool widens = bits < Operand::multiplied_as.bits;
  static constexpr bool takes_matrices = !widens && (Operand::k_major ? bits < 64 : bits == 16);

  // Whose is each of the four matrices that one ldmatrix reads.
  static constexpr int group_of(int matrix) { return IsLeft ? matrix % 2 : matrix / Words; }
  static constexpr int word_of(int matrix) { return IsLeft ? matrix / 2 : matrix % Words; }

 public:
  static constexpr int groups = Rows / 8;
  using Fragments = Word<(bits == 64 ? 64 : 32)>[groups][bits == 64 ? 1 : Words];

  explicit FragmentReader(u32 first_row) : own_row_(first_row + lane_index() / 4), offset_(own_offset(first_row)) {}

  // Narrow codes stay as they are for now, so that nothing waits for shared memory.
  void read(u32 stage, int slice, Fragments& words) const {
#pragma unroll
    for (int group = 0; group < groups; group += takes_matrices ? 4 / Words : 1) {
      const auto at = [&](int word) {
        return stage + Panel<Operand>::moved(offset_, 8 * group, (slice * Words + word) * word_depth);
      };
      auto& own = words[group];
      if constexpr (takes_matrices) {
        const auto of = [&](int matrix) -> u32& { return words[group + group_of(matrix)][word_of(matrix)]; };
        if constexpr (Operand::k_major)
          load_matrices(at(0), of(0), of(1), of(2), of(3));
        else
          load_matrices_transposed(at(0), of(0), of(1), of(2), of(3));
      } else if constexpr (bits == 64) {
        own[0] = shared_at<u64>(at(0));
      } else if constexpr (bits == 4) {
        const Run<u32, 2> both = shared_at<Run<u32, 2>>(at(0));
        own[0] = both.values[0], own[1] = both.values[1];
      } else if constexpr (bits == 2) {
        own[0] = own[1] = shared_at<u32>(at(0));
      } else {
#pragma unroll
        for (int word = 0; word < Words; ++word) own[word] = shared_at<Word<(bits == 8 ? 16 : 32)>>(at(word));
      }
    }
  }

  void read_zero_points(u32 stage, int segment) {
    using ZeroPoints = typename Operand::ZeroPoints;
    if constexpr (is_present<ZeroPoints>)
#pragma unroll
      for (int group = 0; group < groups; ++group)
        zero_points_[group] =
            shared_at<float>(stage + block_value_offset<Operand, ZeroPoints>(segment, own_row_ + 8 * group));
  }

  // What mma.sp wants from this lane for 16 rows. With 8-bit values that is half of one row's slice, or else the same
  // half of two rows'.
  u32 positions(u32 stage, int slice, int band) const {
    const auto word = [&](u32 segment, u32 row) {
      return shared_at<u32>(
          stage + block_value_offset<Operand, typename Operand::Positions>(segment, own_row_ + 16 * band + row));
    };
    if constexpr (bits == 8)
      return word(2 * slice + threadIdx.x / 2 % 2, threadIdx.x % 2 * 8);
    else
      return __byte_perm(word(slice, 0), word(slice, 8), threadIdx.x % 2 == 0 ? 0x5410 : 0x7632);
  }

  // Makes what `read` left into values of the instruction's type.
  void convert(Fragments& words) const {
    if constexpr (bits < 64)
#pragma unroll
      for (int group = 0; group < groups; ++group)
#pragma unroll
        for (int word = 0; word < Words; ++word) words[group][word] = converted(words[group][word], group, word);
  }

 private:
  static u32 own_offset(u32 first_row) {
    const u32 lane = lane_index();
    if constexpr (takes_matrices) {
      return Panel<Operand>::offset_of(first_row + 8 * group_of(lane / 8) + (Operand::k_major ? lane % 8 : 0),
                                       word_of(lane / 8) * word_depth + (Operand::k_major ? 0 : lane % 8));
    } else {
      // Below 8 bits the four lanes of a row read the same bytes.
      return Panel<Operand>::offset_of(first_row + lane / 4, lane % 4 * (bits < 8 ? 0 : bits == 8 ? 2 : 1));
    }
  }

  u32 converted(u32 word, int group, int half) const {
    if constexpr (widens) {
      if constexpr (bits == 4) word = __byte_perm(word, 0, 0x4440 + threadIdx.x % 4);
      if constexpr (bits == 2) word = word >> (16 * half + threadIdx.x % 4 * 4) & 15;
      if constexpr (Operand::format.is_float())
        return widen_float_pair<Operand::format, Operand::multiplied_as>(word);
      else
        return widen_integer_pair<Operand::format, Operand::multiplied_as, Operand::ZeroPoints::format.bits>(
            word, zero_points_[group]);
    } else {
      return Operand::format == formats::f32 ? round_to_tf32(word) : word;
    }
  }

  const u32 own_row_, offset_;
  float zero_points_[groups] = {};
};

}  // namespace stiletto::gpu::portable
