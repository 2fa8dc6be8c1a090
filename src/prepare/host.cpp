// The steps on the CPU's threads.
#include <algorithm>
#include <bit>

#include "prepare/cells.cuh"
#include "prepare/steps.h"
#include "quantize/job.h"
#include "runtime/threads.h"
#include "tensor/transfer.h"

namespace stiletto::prepare {
namespace {

struct HostNumbers {
  using Real = double;

  Format elements, scales, zero_points, codes;

  [[gnu::noinline]] static double value(Format format, u64 code) {
    if (format == formats::f32) return quantization::float_of(code);
    return format == formats::f64 ? std::bit_cast<double>(code) : decode(format, code);
  }

  double element(u64 code) const { return value(elements, code); }
  double scale(u64 code) const { return value(scales, code); }
  double zero_point(u64 code) const { return value(zero_points, code); }
  [[gnu::noinline]] u64 code(double real) const {
    if (codes == formats::f32) return quantization::word_of(static_cast<float>(real));
    return codes == formats::f64 ? std::bit_cast<u64>(real) : encode(codes, real);
  }
};

// A tile's source stays in the cache even if the copy turns, and its lines start on whole bytes.
constexpr i64 host_tile_lines = 32, host_tile_length = 256;

// Its copies of the recipe and the arguments are out of any store's reach, so they are read once. `Narrow` sets fields
// to the constants that they are known to be, which gives the commonest copies code of their own, as on a GPU.
template <class Narrow>
[[gnu::flatten]] void copy_tile(const Recipe& given, const Arguments& shared, Coordinates tile) {
  const Recipe recipe = Narrow::recipe(given);
  const Arguments arguments = shared;
  const Cells cells(recipe, arguments,
                    HostNumbers{recipe.from.format, recipe.scales.format, recipe.zero_points.format, recipe.to.format});
  const int planes = recipe.planes(), width = recipe.width(), bits = recipe.to.format.bits;
  const i64 end_line = std::min(arguments.lines.row, (tile.row + 1) * host_tile_lines);
  const i64 end = std::min(arguments.lines.column, (tile.column + 1) * host_tile_length);
  for (i64 line = tile.row * host_tile_lines; line < end_line; ++line) {
    for (i64 position = tile.column * host_tile_length; position < end; ++position) {
      const Coordinates place = cells.place_of(tile.entry, line, position);
      if (!cells.is_written(place)) continue;
      const Cell cell = cells.read(place);
      const double scale = cells.scale_at(place), zero_point = cells.zero_point_at(place);
      for (int part = 0; part < width; ++part) {
        void* const array = arguments.to.array_of(recipe.to, place.entry, part);
        const i64 index = arguments.to.index_of(recipe.to, place) + (recipe.to.is_planar ? 0 : part);
        for (int plane = 0; plane < planes; ++plane)
          store_code_atomically(bits, array, index + plane * arguments.plane_stride,
                                cells.code(cell, scale, zero_point, plane, part));
      }
    }
  }
}

struct Any {
  static Recipe recipe(const Recipe& given) { return given; }
};

// Complex numbers that lie in one piece.
template <Format format>
struct ComplexBlocks {
  static Recipe recipe(const Recipe& given) {
    return {.from = {format, true},
            .to = {format},
            .formula = Formula::complex_blocks,
            .is_variant = given.is_variant,
            .symmetry = given.symmetry,
            .conjugates = given.conjugates};
  }
};

// Real numbers that lie in one piece, and only change places.
template <Format format>
struct Moves {
  static Recipe recipe(const Recipe& given) {
    return {.from = {format},
            .to = {format},
            .maps_columns = given.maps_columns,
            .is_sparse = given.is_sparse,
            .symmetry = given.symmetry,
            .runs_along_rows = given.runs_along_rows};
  }
};

template <class... Narrows>
auto copier_for(Recipe recipe) {
  recipe.turns = recipe.has_whole_runs = recipe.loads_packets = recipe.stores_pairs = false;
  auto copier = copy_tile<Any>;
  ((copier = Narrows::recipe(recipe) == recipe ? copy_tile<Narrows> : copier), ...);
  return copier;
}

// The commonest copies are conversions or dequantizations of views, which have vector code. Returns whether it was one.
bool copy_as_views(const Copy& copy, const Memory& memory) {
  const Storage &from = copy.reading.from.storage, &to = copy.to.storage;
  const bool decodes = copy.formula == Formula::decoded, has_blocks = copy.scales || copy.zero_points;
  if ((!decodes && copy.formula != Formula::same) || !copy.reading.is_direct() || !is_strided(from) ||
      !is_strided(to) || copy.padding != 0 || copy.written || copy.blocks_of_columns ||
      (has_blocks && to.type == DataType::f64))
    return false;

  const Extents shape = {copy.shape.entry, copy.shape.row, copy.shape.column};
  const auto view_of = [&](Address address, const Storage& storage, const Extents& extents) {
    return TensorView{
        memory.find(address), storage.type, extents, {storage.batch_stride, storage.row_stride, storage.column_stride}};
  };
  OperandView operand = view_of(copy.reading.from.address, from, shape);
  const TensorView values = view_of(copy.to.address, to, shape);
  if (!has_blocks) {
    const Transfer transfer = Transfer::converting(from.type, to.type);
    for (const Walk& walk : transfer.walks(operand.data, values))
      transfer_on_host(transfer, operand.data.data, values.data, walk);
    return true;
  }
  const auto per_block = [&](const LocatedScales& part) {
    operand.block = {part.scales.block_rows, part.scales.block_depth};
    return view_of(part.address, part.scales.storage, quantization::shape_of_scales(shape, operand.block));
  };
  if (copy.scales) operand.scales = per_block(*copy.scales);
  const Block block_of_scales = operand.block;
  if (copy.zero_points) operand.zero_points = per_block(*copy.zero_points);
  if (copy.scales && operand.block != block_of_scales) return false;
  const quantization::Job job(values, operand);
  run_on_host(job, job.arguments(quantization::Pass::store_values));
  return true;
}

}  // namespace

void run_on_host(const Step& step, const Memory& memory) {
  if (const auto* table = std::get_if<Table>(&step)) {
    const TableArguments arguments = arguments_of(*table, memory);
    for (i64 i = 0; i < arguments.count; ++i) arguments.fill(i);
    return;
  }
  const Copy& copy = std::get<Copy>(step);
  if (copy_as_views(copy, memory)) return;
  const Recipe recipe = recipe_of(copy);
  const Arguments arguments = arguments_of(copy, recipe, memory);
  const auto [entries, lines, length] = arguments.lines;
  const Coordinates tiles = {entries, divide_up(lines, host_tile_lines), divide_up(length, host_tile_length)};
  const auto copier = copier_for<ComplexBlocks<formats::f32>, ComplexBlocks<formats::f64>, Moves<formats::bf16>,
                                 Moves<formats::f16>, Moves<formats::f32>, Moves<formats::f64>>(recipe);
  parallel_for(tiles.count(), [&](std::int64_t tile) { copier(recipe, arguments, tiles.at(tile)); });
}

}  // namespace stiletto::prepare
