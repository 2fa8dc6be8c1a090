// A copy on a GPU. Each thread reads a few runs of cells into registers, and then stores each plane of each run with
// one instruction. recipe.cuh says how threads share a tile.
#pragma once

#include "prepare/cells.cuh"
#include "quantize/packet_steps.cuh"
#include "runtime/dependent_launch.cuh"

namespace stiletto::prepare {

template <bool is_wide>
auto zero_real() {
  if constexpr (is_wide)
    return 0.0;
  else
    return 0.0F;
}

template <Recipe recipe>
struct DeviceNumbers {
  using Real = decltype(zero_real<recipe.from.format.bits == 64 || recipe.to.format.bits == 64>());

  template <Format format>
  static Real value(u64 code) {
    if constexpr (format.bits == 0)
      return 0;
    else if constexpr (format == formats::f64)
      return static_cast<Real>(__longlong_as_double(static_cast<i64>(code)));
    else
      return packet_steps::decode_one<format>(code);
  }

  static Real element(u64 code) { return value<recipe.from.format>(code); }
  static Real scale(u64 code) { return value<recipe.scales.format>(code); }
  static Real zero_point(u64 code) { return value<recipe.zero_points.format>(code); }

  static u64 code(Real real) {
    constexpr Format format = recipe.to.format;
    if constexpr (format == formats::f64) {
      return static_cast<u64>(__double_as_longlong(real));
    } else {
      const float values[] = {static_cast<float>(real)};
      return encode_packet<format, RoundingRule{.saturate = saturates_by_default(format)}>(values).code(0);
    }
  }
};

template <Recipe recipe>
class CopyKernel {
 public:
  explicit CopyKernel(const Arguments& arguments) : arguments_(arguments), cells_(constant(), arguments, {}) {}

  void copy_tile(Coordinates tile) const {
    constexpr int lanes_across = constant().lanes_across(), lanes_along = 32 / lanes_across;
    constexpr int warps_along = constant().warps_along();
    const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    const i64 first_line =
        tile.row * constant().tile_lines() + warp / warps_along * lanes_across * steps + lane / lanes_along;
    const i64 position =
        tile.column * constant().tile_length() + (warp % warps_along * lanes_along + lane % lanes_along) * length;
    if (position >= arguments_.lines.column) return;

    Run runs[steps];
#pragma unroll
    for (int step = 0; step < steps; ++step) read(runs[step], tile.entry, first_line + step * lanes_across, position);
#pragma unroll
    for (int step = 0; step < steps; ++step) {
      const i64 line = first_line + step * lanes_across;
      if (line < arguments_.lines.row) write(runs[step], cells_.place_of(tile.entry, line, position));
    }
  }

 private:
  // A reference to the parameter itself would read it from memory.
  static constexpr Recipe constant() { return recipe; }

  using Numbers = DeviceNumbers<recipe>;
  using Real = typename Numbers::Real;
  static constexpr int steps = recipe.steps(), length = recipe.run(), width = recipe.width(), planes = recipe.planes();
  static constexpr int from_bits = recipe.from.format.bits, to_bits = recipe.to.format.bits;

  struct Run {
    Cell cells[length];
    Real scales[length], zero_points[length];
  };

  void read(Run& run, i64 entry, i64 line, i64 position) const {
    constexpr bool shares_scale = recipe.run_shares(recipe.scales), shares_zero = recipe.run_shares(recipe.zero_points);
    if constexpr (recipe.loads_packets) read_packets(run, cells_.origin_of(cells_.place_of(entry, line, position)));
#pragma unroll
    for (int i = 0; i < length; ++i) {
      const Coordinates place = cells_.place_of(entry, line, position + i);
      if constexpr (!recipe.loads_packets) run.cells[i] = cells_.read(place);
      run.scales[i] = shares_scale && i > 0 ? run.scales[0] : cells_.scale_at(place);
      run.zero_points[i] = shares_zero && i > 0 ? run.zero_points[0] : cells_.zero_point_at(place);
    }
  }

  void read_packets(Run& run, const Origin& origin) const {
    constexpr int count = quantization::packet_codes;
    const u8* const address =
        quantization::packet_address<from_bits>({arguments_.from.data, arguments_.from.strides}, origin.place);
#pragma unroll
    for (int first = 0; first < length; first += count) {
      const auto packet = quantization::load_packet<from_bits>(address + first * from_bits / 8);
#pragma unroll
      for (int i = 0; i < count; ++i) run.cells[first + i] = {packet.code(i), 0, origin.is_zero};
    }
  }

  void write(const Run& run, Coordinates place) const {
#pragma unroll
    for (int plane = 0; plane < planes; ++plane) {
      Packet<to_bits, length * width> packet;
#pragma unroll
      for (int i = 0; i < length * width; ++i)
        packet.put(
            i, cells_.code(run.cells[i / width], run.scales[i / width], run.zero_points[i / width], plane, i % width));
      if constexpr (recipe.is_callers)
        store_cell(packet, place);
      else
        store_run(packet, arguments_.to.index_of(constant().to, place) + plane * arguments_.plane_stride);
    }
  }

  void store_run(const Packet<to_bits, length * width>& packet, i64 index) const {
    constexpr int bytes = to_bits * length * width / 8;
    u8* const address = static_cast<u8*>(arguments_.to.data) + (index * to_bits >> 3);
    if constexpr (bytes % 4 == 0) {
      *reinterpret_cast<Packet<to_bits, length * width>*>(address) = packet;
    } else {
#pragma unroll
      for (int i = 0; i < bytes; ++i) address[i] = static_cast<u8>(packet.words[i / 4] >> i % 4 * 8);
    }
  }

  void store_cell(const Packet<to_bits, length * width>& packet, Coordinates place) const {
    if (!cells_.is_written(place)) return;
    const Matrix& to = arguments_.to;
    if constexpr (recipe.stores_pairs) return store_run(packet, to.index_of(constant().to, place));
#pragma unroll
    for (int part = 0; part < width; ++part)
      store_code_atomically(to_bits, to.array_of(constant().to, place.entry, part),
                            to.index_of(constant().to, place, part), packet.code(part));
  }

  const Arguments& arguments_;
  const Cells<Numbers> cells_;
};

template <Recipe recipe>
void copy_cells(const Arguments& arguments) {
  let_next_kernel_start();
  wait_for_previous_kernel();
  const CopyKernel<recipe> kernel(arguments);
  for (i64 tile = blockIdx.x; tile < arguments.tiles.count(); tile += gridDim.x)
    kernel.copy_tile(arguments.tiles.at(tile));
}

}  // namespace stiletto::prepare
