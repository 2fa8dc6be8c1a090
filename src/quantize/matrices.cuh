// Where the parts of a quantized batch lie, for host and device code alike.
#pragma once

#include "quantize/scaling.cuh"
#include "tensor/shared_bytes.cuh"

namespace stiletto::quantization {

// Coordinates, or a shape, or strides.
struct Place {
  i64 entry = 0, row = 0, column = 0;

  constexpr i64 count() const { return entry * row * column; }
  // The element of this shape that comes at `position` in row-major order.
  constexpr Place at(i64 position) const {
    const i64 line = position / column;
    return {line / row, line % row, position % column};
  }
  constexpr i64 position_of(Place place) const { return (place.entry * row + place.row) * column + place.column; }
};

struct Matrices {
  void* data = nullptr;
  Place strides;

  constexpr i64 index_of(Place place) const {
    return place.entry * strides.entry + place.row * strides.row + place.column * strides.column;
  }
  float load(Format format, Place place) const {
    return value_of(format, load_code(format.bits, data, index_of(place)));
  }
  void store(Format format, Place place, u64 code) const {
    store_code_atomically(format.bits, data, index_of(place), code);
  }
};

struct QuantizedMatrices {
  Matrices codes, scales, zero_points, tensor_scale;
  Place shape;
  i64 block_rows = 1, block_columns = 1;  // Either may be Block::whole.
  Place blocks;                           // The shape of the scales.
  Matrices order;                         // Null if there is none. It has a stride along one axis of the matrices.

  // Where the value of a stored element lies. It stays inside the matrix, whatever the order holds.
  Place place_of_value(Place stored) const {
    if (order.data == nullptr) return stored;
    const i64 given = load_word<int>(order.data, order.index_of(stored));
    const auto within = [&](i64 length) { return given < 0 ? 0 : given < length ? given : length - 1; };
    return order.strides.row != 0 ? Place{stored.entry, within(shape.row), stored.column}
                                  : Place{stored.entry, stored.row, within(shape.column)};
  }

  constexpr Place block_of(Place place) const {
    return {place.entry, place.row < block_rows ? 0 : place.row / block_rows,
            place.column < block_columns ? 0 : place.column / block_columns};
  }

  float load_tensor_scale(Recipe recipe, i64 entry) const {
    return recipe.has_tensor_scale ? tensor_scale.load(formats::f32, {entry}) : 1;
  }

  Scaling load_scaling(Recipe recipe, Place block) const {
    return {(recipe.has_scales() ? scales.load(recipe.scales, block) : 1) * load_tensor_scale(recipe, block.entry),
            recipe.has_zero_points() ? zero_points.load(recipe.zero_points, block) : 0};
  }

  void store_choice(Recipe recipe, Place block, Choice choice) const {
    scales.store(recipe.scales, block, choice.scale_code);
    if (recipe.has_zero_points()) zero_points.store(recipe.zero_points, block, choice.zero_point_code);
  }
};

// Blocks of any size, in any layout, are quantized by these passes. The first three visit blocks; the rest, elements.
enum class Pass {
  clear_ranges,
  store_tensor_scales,  // From the ranges of blocks that are whole matrices.
  store_scales,         // And zero points, from the ranges.
  measure_ranges,
  store_codes,
  store_values,  // Dequantizes.
};

constexpr bool visits_blocks(Pass pass) { return pass < Pass::measure_ranges; }

struct PassArguments {
  Pass pass = Pass::store_codes;
  Matrices values;
  QuantizedMatrices quantized;
  Range* ranges = nullptr;  // One for each block, row-major.
};

inline void visit_block(Recipe recipe, const PassArguments& arguments, i64 position) {
  const QuantizedMatrices& to = arguments.quantized;
  Range& range = arguments.ranges[position];
  if (arguments.pass == Pass::clear_ranges) {
    range = {};
  } else if (arguments.pass == Pass::store_tensor_scales) {
    to.tensor_scale.store(formats::f32, {position}, word_of(choose_tensor_scale(recipe, range)));
  } else {
    const Place block = to.blocks.at(position);
    to.store_choice(recipe, block, choose_scaling(recipe, range, to.load_tensor_scale(recipe, block.entry)));
  }
}

// Raises a side of a Range that other threads are raising too. Most calls find that there is nothing to do.
inline void raise_atomically(float& side, float magnitude) {
  u32* const word = reinterpret_cast<u32*>(&side);
#ifdef __CUDA_ARCH__
  if (*word < word_of(magnitude)) atomicMax(word, word_of(magnitude));
#else
  u32 seen = __atomic_load_n(word, __ATOMIC_RELAXED);
  while (seen < word_of(magnitude) &&
         !__atomic_compare_exchange_n(word, &seen, word_of(magnitude), true, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
  }
#endif
}

inline void merge_range(const PassArguments& arguments, i64 position, Range range) {
  raise_atomically(arguments.ranges[position].above, range.above);
  if (range.below != 0) raise_atomically(arguments.ranges[position].below, range.below);
}

// Neighbours in a row that a GPU thread moves as one.
inline constexpr int packet_codes = 8;

}  // namespace stiletto::quantization
