// An epilogue's full inputs, such as a residual, travel through the ring like operands, in stages that follow a tile's
// last step. An ordinary load would wait behind the operands' traffic, for about as long as a step takes.
//
// A stage holds some chunks of each such input, for all warps: boxes of a band's rows by up to 128 bytes.
#pragma once

#include "gpu/kernels/hopper/piece.cuh"
#include "gpu/kernels/hopper/swizzle.cuh"

namespace stiletto::gpu {

template <class Config>
class RingInputs {
  using Output = typename Config::Output;
  using Inputs = typename Config::Epilogue::Section0::RingInputs;
  static constexpr u32 rows = 64 * Config::consumers, per_stage = Output::chunks_per_input_stage;
  static constexpr u32 chunks_per_band = Pieces<Config>::result_columns / Output::chunk_columns;

 public:
  // The producer's part, for the tile's input stage `index`.
  static void load(const typename Config::Arguments& arguments, const Corner& tile, u32 index,
                   const Stage<Config>& stage) {
    stage.expect(per_stage * chunk_bytes);
#pragma unroll 1
    for (u32 i = 0; i < per_stage; ++i)
      for_each_box(arguments, tile, index * per_stage + i, [&](u32 offset, const TensorMap& map, BoxOrigin at) {
        load_box(stage.a() + i * chunk_bytes + offset, map, at, stage.full_barrier());
      });
  }

  // All SMs reach their inputs at once, which is more than memory can deliver in time. So the chunks are asked into L2
  // one by one, over the steps before.
  static void prefetch(const typename Config::Arguments& arguments, const Corner& tile, u32 step, u32 steps) {
    constexpr u32 chunks = Output::input_stages * per_stage, lead = 16, apart = divide_up(lead - 4, chunks);
    const u32 since = step - (max(steps, lead) - lead);
    if (since < chunks * apart && since % apart == 0)
      for_each_box(arguments, tile, since / apart,
                   [](u32, const TensorMap& map, BoxOrigin at) { prefetch_box(map, at); });
  }

  explicit RingInputs(u32 warp) : warp_(warp) {}

  // A consumer warp's part, for each chunk of each of its tiles in turn.
  template <class Loads>
  void fetch(u32 chunk, u32 steps, Loads& loads) {
    if constexpr (Output::input_stages > 0) {
      if (chunk == 0) stage_.skip(steps);
      if (chunk % per_stage == 0) stage_.wait_until_full();
      Inputs::for_each([&]<class Input>(Input) {
        Input::of(loads).template fetch_shared<Boxes<Input>>(
            stage_.a() + chunk % per_stage * chunk_bytes + start_of<Input>, 16 * warp_);
      });
      if (chunk % per_stage == per_stage - 1) {
        __syncwarp();
        stage_.release();
        stage_.advance();
      }
    }
  }

 private:
  static constexpr u32 chunk_bytes = rows * Output::chunk_columns * Output::input_bytes;

  template <class Input>
  using Boxes = SwizzledBoxes<Input::format.bits / 8, true, rows, Input::box_columns>;

  template <class Input>
  static constexpr u32 start_of = rows * Output::chunk_columns * Input::bytes_before;

  template <class Visit>
  static void for_each_box(const typename Config::Arguments& arguments, const Corner& tile, u32 chunk, Visit visit) {
    const u32 row = tile.row + chunk / chunks_per_band * rows;
    const u32 first = tile.column + chunk % chunks_per_band * Output::chunk_columns;
    Inputs::for_each([&]<class Input>(Input) {
      const u32 batch = arguments.epilogue.inputs[Input::argument].tensor.batch_stride != 0 ? tile.batch : 0;
#pragma unroll
      for (u32 column = 0; column < Output::chunk_columns; column += Input::box_columns)
        visit(start_of<Input> + Boxes<Input>::offset_of(0, column), arguments.maps[Input::map],
              {first + column, row, batch});
    });
  }

  u32 warp_;
  Stage<Config> stage_;
};

}  // namespace stiletto::gpu
