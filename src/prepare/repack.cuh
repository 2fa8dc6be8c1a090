// The quick way to copy contiguous lines as they are, whatever their alignment, and to transpose bytes. Every thread
// reads and writes whole packets of 16 bytes.
#pragma once

#include "prepare/recipe.cuh"
#include "runtime/dependent_launch.cuh"

namespace stiletto::prepare {

// Rows are the lines of `from` here. Columns and strides count codes of 8, 16 or 32 bits, whatever the elements are.
struct RepackArguments {
  quantization::Matrices from, to;
  Coordinates tiles;
  int rows, columns;
  Indices gather;
};

constexpr int repacked_rows(bool transposes) { return transposes ? 128 : 32; }
constexpr int repacked_bytes(bool transposes) { return transposes ? 128 : 512; }

#ifdef __CUDA_ARCH__
template <class Code, bool transposes, int gather_bits>
class Repack {
 public:
  static void run(const RepackArguments& arguments) {
    let_next_kernel_start();
    wait_for_previous_kernel();
    for (i64 position = blockIdx.x; position < arguments.tiles.count(); position += gridDim.x) {
      const Coordinates tile = arguments.tiles.at(position);
      Repack(arguments).copy_tile(tile.entry, tile.row * rows, tile.column * columns);
    }
  }

 private:
  explicit Repack(const RepackArguments& arguments) : arguments_(arguments) {}

  static constexpr int rows = repacked_rows(transposes), columns = repacked_bytes(transposes) / sizeof(Code);
  static constexpr int bits = 8 * sizeof(Code), per_packet = 16 / sizeof(Code), packets_across = columns / per_packet;
  static constexpr int packets_per_thread = rows * packets_across / walk_block_threads;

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

  static Code* code_at(const quantization::Matrices& matrices, Coordinates place) {
    return static_cast<Code*>(matrices.data) + matrices.index_of(place);
  }

  // The row has `left` elements from here on.
  Window open(const Code* from, bool starts_row, int left) const {
    const u32 skew = reinterpret_cast<u64>(from) % 16;
    const bool inside = skew == 0 ? left >= per_packet : !starts_row && left >= 2 * per_packet;
    Window window{from, inside};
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
    } else if (gather_bits == 0 || window.from != nullptr) {
      // Last element first, each shifting the others up: that needs no index into registers, so it can stay a loop.
#pragma unroll 2
      for (int i = min(left, per_packet) - 1; i >= 0; --i) {
#pragma unroll
        for (int j = 3; j > 0; --j) packet.words[j] = __funnelshift_lc(packet.words[j - 1], packet.words[j], bits);
        packet.words[0] = __funnelshift_lc(0, packet.words[0], bits) | window.from[i];
      }
    }
    return packet;
  }

  // A thread keeps to one column of packets.
  void copy_tile(i64 batch, int first_row, int first_column) const {
    constexpr int rows_apart = walk_block_threads / packets_across;
    const int row = threadIdx.x / packets_across, column = threadIdx.x % packets_across * per_packet;
    const int left = arguments_.columns - first_column - column;
    const auto for_each_packet = [&](auto visit) {
#pragma unroll
      for (int i = 0; i < packets_per_thread; ++i)
        if (left > 0 && first_row + row + i * rows_apart < arguments_.rows) visit(i);
    };
    const auto place_of = [&](int i) {
      return Coordinates{batch, first_row + row + i * rows_apart, first_column + column};
    };

    Coordinates origins[packets_per_thread] = {};
    for_each_packet([&](int i) {
      origins[i] = place_of(i);
      if constexpr (gather_bits > 0) origins[i].row = arguments_.gather.place(gather_bits, 0, origins[i].row);
    });
    Window windows[packets_per_thread] = {};
    for_each_packet([&](int i) {
      if (gather_bits == 0 || origins[i].row >= 0)
        windows[i] = open(code_at(arguments_.from, origins[i]), first_column + column == 0, left);
    });
    if constexpr (transposes) {
      __shared__ Packet tile[rows][packets_across];
      __syncthreads();
      for_each_packet([&](int i) {
        tile[row + i * rows_apart][column / 16 ^ (row + i * rows_apart) / 16] = cut(windows[i], left);
      });
      __syncthreads();
      store_transposed(tile, batch, first_row, first_column);
    } else {
      for_each_packet(
          [&](int i) { *reinterpret_cast<Packet*>(code_at(arguments_.to, place_of(i))) = cut(windows[i], left); });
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
        *reinterpret_cast<Packet*>(code_at(arguments_.to, {batch, first_column + column + byte, first_row + row})) =
            packet;
    }
  }

  const RepackArguments& arguments_;
};
#endif

}  // namespace stiletto::prepare
