// One output's way from a chunk to global memory.
//
//   values --encode--> words in registers --stage--> a staging buffer --send--> global
//
// An output that TMA cannot write leaves the buffer by ordinary stores, a line at a time.
#pragma once

#include "gpu/kernels/chunk.cuh"
#include "gpu/kernels/hopper/swizzle.cuh"
#include "gpu/kernels/ptx.cuh"

namespace stiletto::gpu {

template <class Store>
class StagedStore {
  static constexpr Format format = Store::format;
  using Code = Word<format.bits>;
  static constexpr u32 code_bytes = sizeof(Code);
  static constexpr int count = Store::columns / 2;

 public:
  // `words` and `buffer` are those of all of the chunk's outputs.
  static void encode(const float (&values)[count], u32* words) {
#pragma unroll
    for (int word = 0; word < count * int{code_bytes} / 4; ++word) {
      const float* from = values + word * 4 / code_bytes;
      u32& to = words[Store::first_word + word];
      if constexpr (code_bytes == 1)
        to = encode_two<format>(from[0], from[1]) | encode_two<format>(from[2], from[3]) << 16;
      else if constexpr (code_bytes == 2)
        to = encode_two<format>(from[0], from[1]);
      else
        to = static_cast<u32>(gpu::encode<format>(from[0]));
    }
  }

  static void stage(u32 buffer, const u32* words) {
#pragma unroll
    for (int column = 0; column < Store::columns; column += 16)
      stage_square(buffer + Store::first_byte, column, words + Store::first_word + column * code_bytes / 8);
  }

  // One lane calls this.
  template <class Chunk>
  static void send_by_tma(u32 buffer, const Chunk& chunk, const TensorMap& map, const Strided& output) {
    const u32 batch = Store::has_window && output.batch_stride == 0 ? 0 : chunk.batch, row = chunk.row;
#pragma unroll
    for (u32 box = 0; box < Store::columns / Store::box_columns; ++box) {
      const u32 column = chunk.column + box * Store::box_columns;
      const u32 from = buffer + Store::first_byte + box * Boxes::box_bytes;
      const BoxOrigin at = Store::row_major ? BoxOrigin{column, row, batch} : BoxOrigin{row, column, batch};
      if constexpr (Store::has_window) {
        constexpr u32 window = Store::row_major ? chunk_rows : Store::box_columns;
        const u32 lines = lines_before(Store::row_major ? chunk.rows : chunk.columns, at.y, window);
        store_box(map, BoxOrigin4{at.x, window - lines, at.y + lines, at.z}, from);
      } else {
        store_box(map, at, from);
      }
    }
  }

  // Neighbouring lanes write neighbouring elements of a line. Each lane keeps its place along the lines, and has eight
  // loads in flight before it stores the first.
  template <class Chunk>
  static void send_by_lanes(u32 buffer, const Chunk& chunk, const Strided& output) {
    constexpr bool by_rows = Store::row_major;
    constexpr u32 length = by_rows ? Store::columns : chunk_rows, lines = chunk_rows * Store::columns / length;
    constexpr u32 width = length % 32 == 0 ? 32 : 16, abreast = 32 / width, batch = 8;
    const int rows = chunk.rows - chunk.row, columns = chunk.columns - chunk.column;
    const i64 stride = abreast * (by_rows ? output.row_stride : output.column_stride);
#pragma unroll 1
    for (u32 turn = 0; turn < length * lines / 32 / batch; ++turn) {
      constexpr u32 turns_across = lines / abreast / batch;
      const int along = turn / turns_across * width + lane_index() % width;
      const int line = turn % turns_across * batch * abreast + lane_index() / width;
      const int row = by_rows ? line : along, column = by_rows ? along : line;
      Code codes[batch];
#pragma unroll
      for (u32 i = 0; i < batch; ++i)
        codes[i] = shared_at<Code>(Boxes::address(buffer + Store::first_byte, Boxes::offset_of(row, column),
                                                  by_rows ? i * abreast : 0, by_rows ? 0 : i * abreast));
      const int lines_left = along < (by_rows ? columns : rows) ? (by_rows ? rows : columns) - line : 0;
      Code* to = output.at<Code>(chunk.batch, chunk.row + row, chunk.column + column);
#pragma unroll
      for (int i = 0; i < batch; ++i, to += stride)
        if (i * int{abreast} < lines_left) *to = codes[i];
    }
  }

  // For rows that are scattered, and chunks on a diagonal. A lane takes 16 bytes at a time where they stay together.
  template <class Chunk>
  static void send_masked(u32 buffer, const Chunk& chunk, const Strided& output) {
    constexpr u32 unit = Store::in_vectors ? 16 / code_bytes : 1;
    constexpr u32 per_line = (Store::row_major ? Store::columns : chunk_rows) / unit;
#pragma unroll 2
    for (u32 i = lane_index(); i < chunk_rows * Store::columns / unit; i += 32) {
      const int line = i / per_line, along = i % per_line * unit;
      const int row = Store::row_major ? line : along, column = Store::row_major ? along : line;
      int to_row = chunk.row + row, to_column = chunk.column + column;
      if (!chunk.admits(to_row, to_column)) continue;
      const u32 from = buffer + Store::first_byte + Boxes::offset_of(row, column);
      Code* const to = output.at<Code>(chunk.batch, to_row, to_column);
      if constexpr (Store::in_vectors)
        *reinterpret_cast<uint4*>(to) = shared_at<uint4>(from);
      else
        *to = shared_at<Code>(from);
    }
  }

 private:
  using Boxes = SwizzledBoxes<code_bytes, Store::row_major, chunk_rows, Store::box_columns>;

  // The 16 columns from `column` on.
  static void stage_square(u32 buffer, u32 column, const u32* words) {
    if constexpr (code_bytes == 2) {
      const u32 lane = lane_index();
      const u32 line = Store::row_major ? Boxes::offset_of(lane % 16, lane / 16 * 8)
                                        : Boxes::offset_of(lane / 8 % 2 * 8, lane / 16 * 8 + lane % 8);
      store_matrices<!Store::row_major>(Boxes::address(buffer, line, 0, column), words);
    } else {
      const u32 first = Boxes::offset_of(lane_row(), lane_column());
#pragma unroll
      for (int i = 0; i < 8; i += Store::row_major ? 2 : 1) {
        const u32 to = Boxes::address(buffer, first, row_of_value(i), column + column_of_value(i));
        if constexpr (code_bytes == 1)
          shared_at<Word<Store::row_major ? 16 : 8>>(to) = words[i / 4] >> i % 4 * 8;
        else if constexpr (Store::row_major)
          shared_at<uint2>(to) = {words[i], words[i + 1]};
        else
          shared_at<u32>(to) = words[i];
      }
    }
  }
};

}  // namespace stiletto::gpu
