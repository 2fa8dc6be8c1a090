// The transfer kernel for contiguous memory that starts on 16 bytes. Only memory limits it: the lanes of a warp access
// neighbouring packets of 16 bytes, and each thread has several loads in flight before it converts the first.
#pragma once

#include "tensor/shared_bytes.cuh"
#include "tensor/transform.cuh"
#include "tensor/walk.cuh"

namespace stiletto {

struct PacketArguments {
  const void* from;
  void* to;
  ConversionValues values;
  i64 count;
  i64 first_index;
};

struct PacketShape {
  static constexpr int max_length = 32;

  int length = 1;  // Enough codes for 16 bytes on the wider side, and for whole words on both.
  int per_thread = 1;

  explicit constexpr PacketShape(const Transform& transform) {
    const int from_bits = transform.conversion.from.bits, to_bits = transform.conversion.to.bits;
    while (length < max_length && ((length * from_bits < 128 && length * to_bits < 128) ||
                                   length * from_bits % 32 != 0 || length * to_bits % 32 != 0))
      length *= 2;
    // More of a slow conversion would only take longer to compile, and more of a wide packet too many registers.
    if (transform.is_quick() && length * from_bits <= 256) per_thread = 4;
  }

  constexpr int block_elements() const { return length * per_thread * walk_block_threads; }
};

#ifdef __CUDA_ARCH__
template <Transform transform>
void transfer_packets(const PacketArguments& arguments) {
  constexpr int from_bits = transform.conversion.from.bits, to_bits = transform.conversion.to.bits;
  constexpr int length = PacketShape(transform).length, per_thread = PacketShape(transform).per_thread;
  using From = Packet<from_bits, length>;
  using To = Packet<to_bits, length>;

  const i64 packet_count = static_cast<i64>(static_cast<u64>(arguments.count) / length);
  const i64 first = i64{blockIdx.x} * (per_thread * walk_block_threads) + threadIdx.x;
  const From* const from = static_cast<const From*>(arguments.from) + first;
  To* const to = static_cast<To*>(arguments.to) + first;
  const auto move = [&](int step, const From& packet) {
    const i64 index = arguments.first_index + (first + step * walk_block_threads) * length;
    to[step * walk_block_threads] = transform_packet<transform>(packet, arguments.values, index);
  };

  if constexpr (per_thread > 1) {
    if (blockIdx.x + 1 < gridDim.x) {
      From packets[per_thread];
#pragma unroll
      for (int step = 0; step < per_thread; ++step) packets[step] = from[step * walk_block_threads];
#pragma unroll
      for (int step = 0; step < per_thread; ++step) move(step, packets[step]);
      return;
    }
  }

#pragma unroll 1
  for (int step = 0; step < per_thread && first + step * walk_block_threads < packet_count; ++step)
    move(step, From(from[step * walk_block_threads]));
  // What is left starts on a word, which it may share only with memory outside the view.
  const i64 rest = packet_count * length + threadIdx.x;
  if (blockIdx.x + 1 == gridDim.x && rest < arguments.count)
    store_code_atomically(to_bits, arguments.to, rest,
                          transform_code<transform>(load_code(from_bits, arguments.from, rest), arguments.values,
                                                    arguments.first_index + rest));
}
#endif

}  // namespace stiletto
