// What a step tells the code that runs it.
#include "prepare/steps.h"

#include <bit>
#include <cstdlib>

#include "numeric/types.h"

namespace stiletto::prepare {
namespace {

using Kind = Address::Kind;

static_assert(static_cast<int>(Structure::unit_triangular) == static_cast<int>(Symmetry::unit_triangular));

template <class AnyBindings>
auto& pointer_of(AnyBindings& bindings, Address address) {
  auto& operand = address.index == 0 ? bindings.a : bindings.b;
  switch (address.kind) {
    case Kind::scales: return operand.scales;
    case Kind::zero_points: return operand.zero_points;
    case Kind::positions: return operand.positions;
    case Kind::order: return operand.order;
    case Kind::input: return bindings.inputs[address.index].data;
    case Kind::groups: return bindings.groups;
    case Kind::gather: return bindings.gather;
    default: return operand.data;
  }
}

Access access_of(const Storage& storage) {
  return {format_of(storage.type), is_complex(storage.type), storage.is_planar, storage.has_pointers,
          storage.interleave.group > 1};
}

Blocks blocks_of(const std::optional<LocatedScales>& part) {
  if (!part) return {};
  return {format_of(part->scales.storage.type), part->scales.block_rows, part->scales.block_depth};
}

bool lies_in_packets(const Copy& copy, int run) {
  constexpr int count = quantization::packet_codes;
  const Reading& reading = copy.reading;
  const Storage& from = reading.from.storage;
  const bool along_rows = copy.runs_along_rows;
  return run % count == 0 && is_strided(from) && !is_complex(from.type) && reading.keeps_columns() &&
         (!reading.rows || (along_rows && reading.rows->extent > 0)) && from.alignment >= 16 &&
         (along_rows ? from.column_stride : from.row_stride) == 1 &&
         (along_rows ? from.row_stride : from.column_stride) % count == 0 && from.batch_stride % count == 0 &&
         (along_rows ? copy.shape.column : copy.shape.row) % run == 0 && copy.padding == 0;
}

}  // namespace

const void*& pointer_in(Bindings& bindings, Address address) { return pointer_of(bindings, address); }

void* Memory::find(Address address) const {
  if (address.kind == Kind::buffer) return workspace + buffer_offsets[address.index] + address.offset;
  void* const start =
      address.kind == Kind::output ? bindings.outputs[address.index] : const_cast<void*>(pointer_of(bindings, address));
  return static_cast<std::byte*>(start) + address.offset;
}

Matrix Memory::find(const Located& located) const {
  const auto& [address, storage] = located;
  const Pieces& pieces = address.kind == Kind::input    ? bindings.c_pieces
                         : address.kind == Kind::output ? bindings.d_pieces
                         : address.index == 0           ? bindings.a_pieces
                                                        : bindings.b_pieces;
  Matrix matrix = {find(address), pieces.imaginary, {storage.batch_stride, storage.row_stride, storage.column_stride}};
  if (storage.has_pointers) {
    matrix.data = const_cast<void*>(static_cast<const void*>(pieces.entries));
    matrix.imaginary = const_cast<void*>(static_cast<const void*>(pieces.imaginary_entries));
  }
  (storage.interleave.axis == 0 ? matrix.row_group_bits : matrix.column_group_bits) =
      std::countr_zero(static_cast<unsigned>(storage.interleave.group));
  return matrix;
}

bool runs_along_rows(const Storage& storage) {
  if (storage.interleave.group > 1) return storage.interleave.axis == 1;
  if (storage.column_stride == 1 || storage.row_stride == 1) return storage.column_stride == 1;
  return std::abs(storage.column_stride) <= std::abs(storage.row_stride);
}

bool is_strided(const Storage& storage) {
  return !storage.is_planar && !storage.has_pointers && storage.interleave.group == 1;
}

Recipe recipe_of(const Copy& copy) {
  const Reading& reading = copy.reading;
  const Storage &from = reading.from.storage, &to = copy.to.storage;
  Recipe recipe = {.from = access_of(from),
                   .to = access_of(to),
                   .formula = copy.formula,
                   .is_variant = copy.is_variant,
                   .row_index_bits = reading.rows ? bits_of(reading.rows->indices.storage.type) : 0,
                   .rows_per_origin = reading.rows_per_origin,
                   .maps_columns = reading.columns.has_value(),
                   .maps_columns_by_group = reading.groups_of_rows.has_value(),
                   .is_sparse = reading.positions.has_value(),
                   .symmetry = static_cast<Symmetry>(reading.form.structure),
                   .conjugates = reading.form.conjugated && is_complex(from.type),
                   .folding = reading.folding,
                   .scales = blocks_of(copy.scales),
                   .zero_points = blocks_of(copy.zero_points),
                   .looks_up_blocks = copy.blocks_of_columns.has_value(),
                   .runs_along_rows = copy.runs_along_rows,
                   .is_callers = copy.to.address.kind == Kind::output};
  recipe.turns = runs_along_rows(from) != copy.runs_along_rows || recipe.symmetry != Symmetry::general;
  recipe.has_whole_runs =  // With fewer cells to a run, memory is the limit anyway.
      recipe.run() >= 8 && copy.runs_along_rows && copy.shape.column % recipe.run() == 0 && copy.padding == 0;
  recipe.loads_packets = lies_in_packets(copy, recipe.run());
  recipe.stores_pairs = recipe.is_callers && is_complex(to.type) && !to.is_planar && !to.has_pointers &&
                        bits_of(to.type) >= 32 && to.alignment * 8 >= bits_of(to.type);
  return recipe;
}

Indices indices_of(const std::optional<IndexList>& list, const Memory& memory) {
  return list ? Indices{memory.find(list->indices), list->extent} : Indices{};
}

Arguments arguments_of(const Copy& copy, const Recipe& recipe, const Memory& memory) {
  const Reading& reading = copy.reading;
  const auto per_block = [&](const std::optional<LocatedScales>& part) {
    return part ? memory.find(Located{part->address, part->scales.storage}) : Matrix{};
  };
  const auto [entries, rows, columns] = copy.shape;
  const Coordinates lines = copy.runs_along_rows ? Coordinates{entries, rows, columns + copy.padding}
                                                 : Coordinates{entries, columns + copy.padding, rows};
  return {.shape = copy.shape,
          .lines = lines,
          .tiles = {entries, divide_up(lines.row, recipe.tile_lines()), divide_up(lines.column, recipe.tile_length())},
          .from = memory.find(reading.from),
          .to = memory.find(copy.to),
          .plane_stride = copy.plane_stride,
          .rows = indices_of(reading.rows, memory),
          .columns = indices_of(reading.columns, memory),
          .groups_of_rows = indices_of(reading.groups_of_rows, memory),
          .positions = reading.positions ? memory.find(*reading.positions) : Matrix{},
          .images = reading.images,
          .is_upper = copy.written.value_or(reading.form.triangle) == Triangle::upper,
          .writes_triangle = copy.written.has_value(),
          .scales = per_block(copy.scales),
          .zero_points = per_block(copy.zero_points),
          .blocks_of_columns = indices_of(copy.blocks_of_columns, memory),
          .alpha = memory.bindings.alpha,
          .imaginary_alpha = memory.bindings.imaginary_alpha * (copy.conjugates_alpha ? -1 : 1)};
}

TableArguments arguments_of(const Table& table, const Memory& memory) {
  TableArguments arguments = table.arguments;
  arguments.bits = bits_of(table.from.indices.storage.type);
  arguments.from = indices_of(table.from, memory);
  arguments.to = memory.find(table.to);
  return arguments;
}

bool is_empty(const Step& step) {
  if (const auto* table = std::get_if<Table>(&step)) return table->arguments.count == 0;
  const auto [entries, rows, columns] = std::get<Copy>(step).shape;
  return entries == 0 || rows == 0 || columns == 0;
}

double microseconds_of(const Step& step) {
  constexpr double start = 2, bytes_per_microsecond = 2.8e6;  // Read and written, together.
  if (is_empty(step)) return 0;
  const auto* copy = std::get_if<Copy>(&step);
  if (copy == nullptr) return start;
  const Recipe recipe = recipe_of(*copy);
  const int bits = bits_of(copy->reading.from.storage.type) + recipe.planes() * recipe.width() * recipe.to.format.bits;
  return start + static_cast<double>(copy->shape.count()) * bits / 8 / bytes_per_microsecond;
}

}  // namespace stiletto::prepare
