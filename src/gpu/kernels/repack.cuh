// Copies an operand into rows that TMA can address. Every thread writes whole packets of 16 bytes.
#pragma once

#include "gpu/kernels/arguments.cuh"
#include "runtime/dependent_launch.cuh"

namespace stiletto::gpu {

template <class Config>
class Repack {
 public:
  explicit Repack(const RepackArguments& arguments) : arguments_(arguments) {}

  void run() const {
    let_next_kernel_start();
    wait_for_previous_kernel();
    const i64 down = divide_up(arguments_.rows, rows), across = divide_up(arguments_.columns, columns);
    for (i64 tile = blockIdx.x; tile < arguments_.batch_count * down * across; tile += gridDim.x)
      copy_tile(tile / across / down, tile / across % down * rows, tile % across * columns);
  }

 private:
  using Code = typename Config::Code;
  static constexpr int rows = Config::rows, columns = Config::columns;
  static constexpr int per_packet = 16 / sizeof(Code), packets_across = columns / per_packet;
  static constexpr int packets_per_thread = rows * packets_across / Config::threads;

  union Packet {
    uint4 whole;
    u32 words[4];
    Code codes[per_packet];
  };

  // When the source runs down the columns, neighbouring threads take neighbouring rows, so that their loads coalesce.
  static int row_of(int packet) { return Config::transposes ? packet % rows : packet / packets_across; }
  static int column_of(int packet) {
    return (Config::transposes ? packet / rows : packet % packets_across) * per_packet;
  }

  Packet gather(i64 batch, i64 row, i64 column) const {
    const Code* from = arguments_.from.at<Code>(batch, row, column);
    Packet packet{};
    // The aligned words around a packet reach up to four bytes into its neighbours, so those must exist.
    if (!Config::transposes && arguments_.from.column_stride == 1 && column > 0 &&
        column + per_packet + 4 <= arguments_.columns) {
      const u32 skew = reinterpret_cast<u64>(from) % 4;
      const u32* words = reinterpret_cast<const u32*>(reinterpret_cast<const u8*>(from) - skew);
#pragma unroll
      for (int i = 0; i < 4; ++i) packet.words[i] = __funnelshift_r(words[i], words[i + 1], 8 * skew);
    } else {
#pragma unroll
      for (int i = 0; i < per_packet; ++i)
        if (column + i < arguments_.columns) packet.codes[i] = from[i * arguments_.from.column_stride];
    }
    return packet;
  }

  void copy_tile(i64 batch, i64 first_row, i64 first_column) const {
    const auto for_each_packet = [&](auto visit) {
#pragma unroll
      for (int i = 0; i < packets_per_thread; ++i) {
        const int packet = threadIdx.x + i * Config::threads;
        const i64 row = first_row + row_of(packet), column = first_column + column_of(packet);
        if (row < arguments_.rows && column < arguments_.columns) visit(i, row, column);
      }
    };
    Packet packets[packets_per_thread];
    for_each_packet([&](int i, i64 row, i64 column) { packets[i] = gather(batch, row, column); });
    for_each_packet([&](int i, i64 row, i64 column) {
      *reinterpret_cast<uint4*>(arguments_.to.at<Code>(batch, row, column)) = packets[i].whole;
    });
  }

  const RepackArguments& arguments_;
};

}  // namespace stiletto::gpu
