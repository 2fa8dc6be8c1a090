// One kernel of the portable engine: a recipe and an epilogue in a tiling, fitted into a card's shared memory.
#pragma once

#include <span>
#include <string>
#include <variant>

#include "gpu/fusion.h"
#include "gpu/portable/recipe.h"

namespace stiletto::gpu::portable {

struct Tiling {
  int rows, columns;
  int warps_down, warps_across;
  int resident;  // How many blocks should share an SM. Beyond 256 threads in all, registers may allow fewer.

  int threads() const { return 32 * warps_down * warps_across; }
  int sums_per_thread() const { return rows * columns / threads(); }
};

std::span<const Tiling> tilings();

// Of the part of K that one word of positions describes.
inline int depth_of_positions(const Source& source) { return source.storage.type == DataType::tf32 ? 16 : 32; }

// An operand's part of a stage; kernels/portable/panel.cuh explains the terms.
struct Panel {
  int rows = 0;
  bool transposes = false;
  int pitch = 0, swizzle = 0;
  int first_byte = 0, scales_byte = 0, zero_points_byte = 0, positions_byte = 0;
};

struct Config {
  Tiling tiling;          // With as many resident blocks as the card has room for.
  int depth = 0;          // Of one step.
  int segment_depth = 0;  // Between two promotions.
  bool promotes = false;
  Panel a = {}, b = {};
  int stages = 0, stage_bytes = 0;
  int sum_bytes = 0;  // Of one sum.
  int result_columns = 0, chunk_columns = 0;

  // For the sums of so many of the tile's rows.
  int bytes_for_sums(int rows) const;
  int shared_bytes() const;
};

// The kernel, or why there is none.
std::variant<Config, std::string> configure(const Recipe& recipe, const Fusion& fusion, const Tiling& tiling,
                                            const Target& target);

}  // namespace stiletto::gpu::portable
