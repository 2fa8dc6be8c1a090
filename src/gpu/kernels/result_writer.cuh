// Takes finished sums through the epilogue and out to global memory.
//
//   sums --encode--> words in registers --stage--> a staging buffer --send--> global
//
// The unit is a chunk: a warp's 16 rows by `chunk_columns`. Each warp has its own ring of staging buffers, so no warp
// ever waits for another. An output that TMA cannot write leaves the buffer by ordinary stores, a line at a time.
#pragma once

#include "gpu/kernels/fragment.cuh"
#include "gpu/kernels/piece.cuh"

namespace stiletto::gpu {

template <class Config>
class ResultWriter {
  using Output = typename Config::Output;
  using Element = typename Output::Element;
  using Code = typename Element::Code;
  static constexpr u32 code_bytes = sizeof(Code);
  static constexpr int fragments = Output::chunk_columns / Fragment::side;
  static constexpr int fragment_words = Fragment::size * code_bytes / 4;

 public:
  static constexpr int chunks_per_piece = Config::piece_columns / Output::chunk_columns;
  static constexpr int chunks = Pieces<Config>::count * chunks_per_piece;
  static constexpr int sums_per_chunk = fragments * Fragment::size;
  using Words = u32[fragments * fragment_words];

  ResultWriter(const typename Config::Arguments& arguments, u32 warp, u32 staging)
      : arguments_(arguments), pieces_(warp), buffers_(staging + warp * Output::buffers * chunk_bytes) {}

  // `sums` are the chunk's own.
  void encode(const Corner& tile, u32 chunk, const float* sums, Words& words) const {
    const auto& epilogue = arguments_.epilogue;
    const Fragment first(static_cast<int>(tile.batch), static_cast<int>(row_of(tile, chunk)),
                         static_cast<int>(tile.column + column_of(chunk)), static_cast<int>(epilogue.m),
                         static_cast<int>(epilogue.n));
#pragma unroll
    for (int f = 0; f < fragments; ++f) {
      const Fragment::Values results =
          Config::Epilogue::apply(first.shifted(f * Fragment::side), epilogue.inputs, sums + f * Fragment::size);
#pragma unroll
      for (int i = 0; i < fragment_words; ++i) {
        if constexpr (code_bytes == 2)
          words[f * fragment_words + i] = Element::encode_pair(results.at[2 * i], results.at[2 * i + 1]);
        else
          words[f * fragment_words + i] = __float_as_uint(results.at[i]);
      }
    }
  }

  // Chunks take their buffers in turn. The whole warp calls this, then `stage`, then `send`.
  u32 take_buffer(u32 chunk) {
    if constexpr (Output::by_tma) wait_for_box_stores<Output::buffers - 1>();
    __syncwarp();
    if constexpr (chunks % Output::buffers == 0 && !Config::splits_k)
      turn_ = chunk % Output::buffers;
    else
      turn_ = turn_ + 1 == Output::buffers ? 0 : turn_ + 1;
    return buffers_ + turn_ * chunk_bytes;
  }

  static void stage(u32 buffer, const Words& words) {
#pragma unroll
    for (int f = 0; f < fragments; ++f) stage_fragment(buffer, f * Fragment::side, words + f * fragment_words);
  }

  void send(u32 buffer, const Corner& tile, u32 chunk) const {
    const Corner corner{tile.batch, row_of(tile, chunk), tile.column + column_of(chunk)};
    if constexpr (Output::by_tma)
      send_by_tma(buffer, corner);
    else
      send_by_lanes(buffer, corner);
  }

  void store(const Corner& tile, u32 chunk, const Words& words) {
    const u32 buffer = take_buffer(chunk);
    stage(buffer, words);
    send(buffer, tile, chunk);
  }

  void write(const Corner& tile, u32 chunk, const float* sums) {
    Words words;
    encode(tile, chunk, sums, words);
    store(tile, chunk, words);
  }

  // Each chunk's sums move to the front in turn, and zeros follow. Unrolled, that costs nothing; rolled, it lets one
  // copy of a long epilogue serve all chunks, which keeps the kernel quick to compile.
  void write_and_clear(const Corner& tile, u32 piece, typename Pieces<Config>::Sums& sums) {
    constexpr int count = Config::piece_columns / 2;
#pragma unroll(Config::compact ? 1 : chunks_per_piece)
    for (u32 chunk = 0; chunk < chunks_per_piece; ++chunk) {
      write(tile, piece * chunks_per_piece + chunk, sums);
#pragma unroll
      for (int i = 0; i < count; ++i) sums[i] = i + sums_per_chunk < count ? sums[i + sums_per_chunk] : 0;
    }
  }

  // Shared memory must outlive TMA's reads of it.
  void finish() const {
    if constexpr (Output::by_tma) wait_for_box_stores<0>();
  }

 private:
  // A buffer is a row of TMA boxes. A box is made of lines, which run along the output's contiguous axis.
  static constexpr u32 chunk_bytes = Fragment::side * Output::chunk_columns * code_bytes;
  static constexpr u32 box_bytes = Fragment::side * Output::box_columns * code_bytes;
  static constexpr u32 line_bytes = (Output::row_major ? Output::box_columns : Fragment::side) * code_bytes;

  u32 row_of(const Corner& tile, u32 chunk) const { return tile.row + pieces_.warp_row(chunk / chunks_per_piece); }
  static constexpr u32 column_of(u32 chunk) {
    return Pieces<Config>::column(chunk / chunks_per_piece) + chunk % chunks_per_piece * Output::chunk_columns;
  }

  // Where an element of the chunk lies in its buffer, under the swizzle that is as wide as a line. The offset of a sum
  // of coordinates with no bits in common is the XOR of their offsets, within one box.
  static constexpr u32 offset_of(u32 row, u32 column) {
    const u32 in_box = column % Output::box_columns;
    const u32 plain =
        Output::row_major ? row * line_bytes + in_box * code_bytes : in_box * line_bytes + row * code_bytes;
    return column / Output::box_columns * box_bytes + (plain ^ (plain >> 3 & (line_bytes - 16)));
  }

  // Only the bits within a line take part in the XOR, which leaves the rest to the instructions' constant offsets.
  static u32 address(u32 buffer, u32 of_lane, u32 constant) {
    return buffer + (of_lane ^ constant % line_bytes) + constant / line_bytes * line_bytes;
  }

  static void stage_fragment(u32 buffer, u32 column, const u32* words) {
    if constexpr (code_bytes == 2) {
      const u32 lane = lane_index();
      const u32 line = Output::row_major ? offset_of(lane % 16, lane / 16 * 8)
                                         : offset_of(lane / 8 % 2 * 8, lane / 16 * 8 + lane % 8);
      store_matrices<!Output::row_major>(address(buffer, line, offset_of(0, column)), words);
    } else {
      const u32 first = offset_of(Fragment::lane_row(), Fragment::lane_column());
#pragma unroll
      for (int i = 0; i < Fragment::size; i += Output::row_major ? 2 : 1) {
        const u32 to = address(buffer, first, offset_of(Fragment::row_of(i), column + Fragment::column_of(i)));
        if constexpr (Output::row_major)
          shared_at<uint2>(to) = {words[i], words[i + 1]};
        else
          shared_at<u32>(to) = words[i];
      }
    }
  }

  void send_by_tma(u32 buffer, const Corner& corner) const {
    publish_shared_writes_to_tma();
    __syncwarp();
    if (elect_one()) {
#pragma unroll
      for (u32 box = 0; box < chunk_bytes / box_bytes; ++box) {
        const u32 column = corner.column + box * Output::box_columns;
        store_box(arguments_.output_map,
                  Output::row_major ? BoxOrigin{column, corner.row, corner.batch}
                                    : BoxOrigin{corner.row, column, corner.batch},
                  buffer + box * box_bytes);
      }
      commit_box_stores();
    }
  }

  // Neighbouring lanes write neighbouring elements of a line. Each lane keeps its place along the lines, and has eight
  // loads in flight before it stores the first.
  void send_by_lanes(u32 buffer, const Corner& corner) const {
    constexpr bool by_rows = Output::row_major;
    constexpr u32 length = by_rows ? Output::chunk_columns : Fragment::side, lines = chunk_bytes / code_bytes / length;
    constexpr u32 width = length % 32 == 0 ? 32 : 16, abreast = 32 / width, batch = 8;
    const auto& epilogue = arguments_.epilogue;
    const Strided& output = epilogue.output;
    const int rows = static_cast<int>(epilogue.m) - static_cast<int>(corner.row);
    const int columns = static_cast<int>(epilogue.n) - static_cast<int>(corner.column);
    const i64 stride = abreast * (by_rows ? output.row_stride : output.column_stride);
    __syncwarp();
#pragma unroll 1
    for (u32 turn = 0; turn < chunk_bytes / code_bytes / 32 / batch; ++turn) {
      constexpr u32 turns_across = lines / abreast / batch;
      const int along = turn / turns_across * width + lane_index() % width;
      const int line = turn % turns_across * batch * abreast + lane_index() / width;
      const int row = by_rows ? line : along, column = by_rows ? along : line;
      Code codes[batch];
#pragma unroll
      for (u32 i = 0; i < batch; ++i)
        codes[i] = shared_at<Code>(
            address(buffer, offset_of(row, column), by_rows ? offset_of(i * abreast, 0) : offset_of(0, i * abreast)));
      const int lines_left = along < (by_rows ? columns : rows) ? (by_rows ? rows : columns) - line : 0;
      Code* to = output.at<Code>(corner.batch, corner.row + row, corner.column + column);
#pragma unroll
      for (int i = 0; i < batch; ++i, to += stride)
        if (i * int{abreast} < lines_left) *to = codes[i];
    }
  }

  const typename Config::Arguments& arguments_;
  Pieces<Config> pieces_;
  u32 buffers_;
  u32 turn_ = 0;
};

}  // namespace stiletto::gpu
