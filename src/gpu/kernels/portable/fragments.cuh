// Reads a warp's rows of a panel as mma.sync takes them. Whatever the type, an instruction sums over a slice of 32
// bytes of K, and lane l has two words of row l / 4 of every eight: the (l % 4)th of each half of the slice, or one
// double.
#pragma once

#include "gpu/kernels/portable/block_loader.cuh"
#include "gpu/kernels/widening.cuh"

namespace stiletto::gpu::portable {

// `IsLeft` is for the instruction's first operand, whose registers ldmatrix must fill in another order.
template <class Operand, int Rows, bool IsLeft>
class FragmentReader {
  static constexpr int bits = Operand::format.bits, slice_depth = 256 / Operand::multiplied_as.bits;
  static constexpr bool widens = bits < Operand::multiplied_as.bits;
  static constexpr bool takes_matrices = !widens && (Operand::k_major ? bits < 64 : bits == 16);

 public:
  static constexpr int groups = Rows / 8;
  using Fragments = Word<(bits == 64 ? 64 : 32)>[groups][bits == 64 ? 1 : 2];

  explicit FragmentReader(u32 first_row) : first_row_(first_row), offset_(own_offset(first_row)) {}

  // Narrow codes stay as they are for now, so that nothing waits for shared memory.
  void read(u32 stage, int slice, Fragments& words) const {
#pragma unroll
    for (int group = 0; group < groups; group += takes_matrices ? 2 : 1) {
      const auto at = [&](int k) { return stage + Panel<Operand>::moved(offset_, 8 * group, slice * slice_depth + k); };
      auto& own = words[group];
      if constexpr (takes_matrices) {
        u32 &second = IsLeft ? words[group + 1][0] : own[1], &third = IsLeft ? own[1] : words[group + 1][0];
        if constexpr (Operand::k_major)
          load_matrices(at(0), own[0], second, third, words[group + 1][1]);
        else
          load_matrices_transposed(at(0), own[0], second, third, words[group + 1][1]);
      } else if constexpr (bits == 64) {
        own[0] = shared_at<u64>(at(0));
      } else if constexpr (bits == 4) {
        const Run<u32, 2> both = shared_at<Run<u32, 2>>(at(0));
        own[0] = both.values[0], own[1] = both.values[1];
      } else if constexpr (bits == 2) {
        own[0] = own[1] = shared_at<u32>(at(0));
      } else {
        using Item = Word<(bits == 8 ? 16 : 32)>;
        own[0] = shared_at<Item>(at(0)), own[1] = shared_at<Item>(at(slice_depth / 2));
      }
    }
  }

  void read_zero_points(u32 stage, int segment) {
    using ZeroPoints = typename Operand::ZeroPoints;
    if constexpr (is_present<ZeroPoints>)
#pragma unroll
      for (int group = 0; group < groups; ++group)
        zero_points_[group] = shared_at<float>(
            stage + block_value_offset<Operand, ZeroPoints>(segment, first_row_ + lane_index() / 4 + 8 * group));
  }

  // Makes what `read` left into values of the instruction's type.
  void convert(Fragments& words) const {
    if constexpr (bits < 64)
#pragma unroll
      for (int group = 0; group < groups; ++group)
#pragma unroll
        for (int half = 0; half < 2; ++half) words[group][half] = converted(words[group][half], group, half);
  }

 private:
  static u32 own_offset(u32 first_row) {
    const u32 lane = lane_index();
    if constexpr (takes_matrices) {
      const u32 group = IsLeft ? lane / 8 % 2 : lane / 16, half = IsLeft ? lane / 16 : lane / 8 % 2;
      return Panel<Operand>::offset_of(first_row + 8 * group + (Operand::k_major ? lane % 8 : 0),
                                       half * (slice_depth / 2) + (Operand::k_major ? 0 : lane % 8));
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

  const u32 first_row_, offset_;
  float zero_points_[groups] = {};
};

}  // namespace stiletto::gpu::portable
