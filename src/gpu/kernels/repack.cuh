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
    for (u32 position = blockIdx.x; position < arguments_.order.count(); position += gridDim.x) {
      const TileIndex tile = arguments_.order[position];
      copy_tile(tile.batch, tile.row * rows, tile.column * columns);
    }
  }

 private:
  using Code = typename Config::Code;
  static constexpr int rows = Config::rows, columns = Config::columns;
  static constexpr int bits = 8 * sizeof(Code), per_packet = 16 / sizeof(Code), packets_across = columns / per_packet;
  static constexpr int packets_per_thread = rows * packets_across / Config::threads;

  struct alignas(16) Packet {
    u32 words[4];
  };

  // A packet is cut from the two aligned ones that it straddles, if those lie within its row. Loading them all before
  // cutting any keeps enough bytes in flight.
  struct Window {
    const Code* from;
    bool loaded;
    uint4 low, high;
  };

  // The row has `left` elements from here on.
  Window open(const Code* from, bool starts_row, int left) const {
    const u32 skew = reinterpret_cast<u64>(from) % 16;
    const bool inside = skew == 0 ? left >= per_packet : !starts_row && left >= 2 * per_packet;
    Window window{from, inside && arguments_.from.column_stride == 1};
    const uint4* aligned = reinterpret_cast<const uint4*>(reinterpret_cast<const u8*>(from) - skew);
    if (window.loaded) window.low = aligned[0];
    if (window.loaded && skew != 0) window.high = aligned[1];
    return window;
  }

  Packet cut(const Window& window, int left) const {
    Packet packet{};
    if (window.loaded) {
      const u32 skew = reinterpret_cast<u64>(window.from) % 16;
      u32 words[] = {window.low.x,  window.low.y,  window.low.z,  window.low.w,
                     window.high.x, window.high.y, window.high.z, window.high.w};
#pragma unroll
      for (int i = 0; i < 6; ++i) words[i] = skew & 8 ? words[i + 2] : words[i];
#pragma unroll
      for (int i = 0; i < 5; ++i) words[i] = skew & 4 ? words[i + 1] : words[i];
#pragma unroll
      for (int i = 0; i < 4; ++i) packet.words[i] = __funnelshift_r(words[i], words[i + 1], 8 * skew);
    } else {
      // Last element first, each shifting the others up: that needs no index into registers, so it can stay a loop.
#pragma unroll 2
      for (int i = min(left, per_packet) - 1; i >= 0; --i) {
#pragma unroll
        for (int j = 3; j > 0; --j) packet.words[j] = __funnelshift_l(packet.words[j - 1], packet.words[j], bits);
        packet.words[0] = packet.words[0] << bits | window.from[i * arguments_.from.column_stride];
      }
    }
    return packet;
  }

  // A thread keeps to one column of packets.
  void copy_tile(i64 batch, int first_row, int first_column) const {
    constexpr int rows_apart = Config::threads / packets_across;
    const int row = threadIdx.x / packets_across, column = threadIdx.x % packets_across * per_packet;
    const int left = arguments_.columns - first_column - column;
    const auto for_each_packet = [&](auto visit) {
#pragma unroll
      for (int i = 0; i < packets_per_thread; ++i)
        if (left > 0 && first_row + row + i * rows_apart < arguments_.rows) visit(i);
    };
    const auto packet_in = [&](const Strided& matrix, int i) {
      return matrix.at<Code>(batch, first_row + row, first_column + column) + i * rows_apart * matrix.row_stride;
    };

    Window windows[packets_per_thread] = {};
    for_each_packet([&](int i) { windows[i] = open(packet_in(arguments_.from, i), first_column + column == 0, left); });
    if constexpr (Config::transposes) {
      __shared__ Packet tile[rows][packets_across];
      __syncthreads();
      for_each_packet([&](int i) {
        tile[row + i * rows_apart][column / 16 ^ (row + i * rows_apart) / 16] = cut(windows[i], left);
      });
      __syncthreads();
      store_transposed(tile, batch, first_row, first_column);
    } else {
      for_each_packet([&](int i) { *reinterpret_cast<Packet*>(packet_in(arguments_.to, i)) = cut(windows[i], left); });
    }
  }

  // Bytes, 128 by 128. A thread turns 16 rows of 4 into 4 packets. The XOR spreads a warp's words over all banks.
  void store_transposed(const Packet (&tile)[rows][packets_across], i64 batch, int first_row, int first_column) const {
    const int row = threadIdx.x % 8 * 16, column = threadIdx.x / 8 * 4;
    u32 words[16];
#pragma unroll
    for (int i = 0; i < 16; ++i) words[i] = tile[row + i][column / 16 ^ row / 16].words[column / 4 % 4];
#pragma unroll
    for (int byte = 0; byte < 4; ++byte) {
      const auto pair = [&](int i) { return __byte_perm(words[i], words[i + 1], 0x40 + 0x11 * byte); };
      Packet packet;
#pragma unroll
      for (int i = 0; i < 4; ++i) packet.words[i] = __byte_perm(pair(4 * i), pair(4 * i + 2), 0x5410);
      if (first_row + row < arguments_.rows && first_column + column + byte < arguments_.columns)
        *reinterpret_cast<Packet*>(arguments_.to.at<Code>(batch, first_column + column + byte, first_row + row)) =
            packet;
    }
  }

  const RepackArguments& arguments_;
};

}  // namespace stiletto::gpu
