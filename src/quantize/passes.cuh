// The passes of matrices.cuh on a GPU, with a thread for each block or each packet. A packet has packet_codes elements
// where rows are contiguous and aligned and blocks do not cut it, and one element otherwise.
#pragma once

#include "quantize/packet_steps.cuh"
#include "tensor/walk.cuh"

namespace stiletto::quantization {

template <Format format, int length>
Packet<format.bits, length> load_elements(const Matrices& from, Place place) {
  if constexpr (length == packet_codes) {
    return load_packet<format.bits>(packet_address<format.bits>(from, place));
  } else {
    Packet<format.bits, 1> packet;
    packet.put(0, load_code(format.bits, from.data, from.index_of(place)));
    return packet;
  }
}

template <Format format, int length>
void store_elements(const Matrices& to, Place place, Packet<format.bits, length> packet) {
  if constexpr (length == packet_codes) {
    store_packet<format.bits>(packet_address<format.bits>(to, place), packet);
  } else {
    to.store(format, place, packet.code(0));
  }
}

inline i64 thread_position() { return i64{blockIdx.x} * walk_block_threads + threadIdx.x; }

// Threads beyond the end get the last packet, so that warps stay whole.
template <int length>
Place place_of_thread(Place shape) {
  return shape.at(min(thread_position() * length, shape.count() - length));
}

// Reordered matrices have no packets.
template <int length>
Place place_of_values(const QuantizedMatrices& quantized, Place stored) {
  return length == packet_codes ? stored : quantized.place_of_value(stored);
}

template <Recipe recipe, int length>
auto load_values(const PassArguments& arguments, Place stored) {
  return load_elements<recipe.values, length>(arguments.values, place_of_values<length>(arguments.quantized, stored));
}

template <Recipe recipe, int length>
void measure_ranges(const PassArguments& arguments, Place place) {
  const i64 block = arguments.quantized.blocks.position_of(arguments.quantized.block_of(place));
  Range range;
  add_to_range<recipe>(range, load_values<recipe, length>(arguments, place));
  if (__all_sync(all_lanes, block == __shfl_sync(all_lanes, block, 0))) {
    range = range_of_lanes<recipe, 32>(range);
    if (threadIdx.x % 32 != 0) return;
  }
  merge_range(arguments, block, range);
}

template <Recipe recipe, int length>
void quantize_in_passes(const PassArguments& arguments) {
  constexpr Recipe constant = recipe;
  const QuantizedMatrices& to = arguments.quantized;
  if (visits_blocks(arguments.pass)) {
    if (thread_position() < to.blocks.count()) visit_block(constant, arguments, thread_position());
    return;
  }
  const Place place = place_of_thread<length>(to.shape);
  if (arguments.pass == Pass::measure_ranges) return measure_ranges<recipe, length>(arguments, place);
  if (thread_position() * length >= to.shape.count()) return;
  const auto values = load_values<recipe, length>(arguments, place);
  store_elements<recipe.codes>(to.codes, place,
                               quantize_by_division<recipe>(values, to.load_scaling(constant, to.block_of(place))));
}

template <Recipe recipe, int length>
void dequantize_packets(const PassArguments& arguments) {
  constexpr Recipe constant = recipe;
  const QuantizedMatrices& from = arguments.quantized;
  if (thread_position() * length >= from.shape.count()) return;
  const Place place = place_of_thread<length>(from.shape);
  float values[length];
  decode_packet<recipe.codes>(load_elements<recipe.codes, length>(from.codes, place), values);
  const Scaling scaling = from.load_scaling(constant, from.block_of(place));
#pragma unroll
  for (float& value : values) value = __fmul_rn(__fsub_rn(value, scaling.zero_point), scaling.scale);
  constexpr RoundingRule rule = {.saturate = saturates_by_default(constant.values)};
  store_elements<recipe.values>(arguments.values, place_of_values<length>(from, place),
                                encode_packet<recipe.values, rule>(values));
}

}  // namespace stiletto::quantization
