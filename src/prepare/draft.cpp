#include "prepare/draft.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "numeric/types.h"
#include "quantize/sparsity.cuh"
#include "tensor/views.h"

namespace stiletto::prepare {
namespace {

static_assert(static_cast<int>(Part::positions) == static_cast<int>(Address::Kind::positions));

i64 blocks_along(i64 extent, i64 block) { return block == Block::whole ? 1 : divide_up(extent, block); }

// The same memory as lines of that direction on 16 bytes, if it is. An axis of length 1 may be given any stride.
std::optional<Storage> as_aligned_lines(Storage storage, Coordinates shape, bool along_rows) {
  std::int64_t& element_stride = along_rows ? storage.column_stride : storage.row_stride;
  std::int64_t& line_stride = along_rows ? storage.row_stride : storage.column_stride;
  const i64 length = along_rows ? shape.column : shape.row, count = along_rows ? shape.row : shape.column;
  const i64 unit = elements_in(16, storage.type);
  const auto suits = [&](i64 stride) {
    constexpr i64 most_bits = i64{8} << 40;  // That TMA can step over.
    return stride >= 0 && stride % unit == 0 && stride < most_bits / bits_of(storage.type);
  };
  if (length <= 1) element_stride = 1;
  if (count <= 1 && (!suits(line_stride) || line_stride < length)) line_stride = round_up(length, unit);
  const bool is_aligned = is_strided(storage) && storage.alignment >= 16 && element_stride == 1 &&
                          line_stride >= length && suits(line_stride) && suits(storage.batch_stride);
  return is_aligned ? std::optional(storage) : std::nullopt;
}

// Only instructions for 16 bits read lines that run across K.
bool should_run_along_k(const Storage& from, DataType type) {
  return runs_along_rows(from) || bits_of(type) != 16 || is_complex(type);
}

// One copy that does what `first` and then `second` would.
std::optional<Copy> joined(Copy first, Copy second) {
  const Storage &written = first.to.storage, &read = second.reading.from.storage;
  if (written != read || first.shape.entry != second.shape.entry) return std::nullopt;
  if (first.formula == Formula::same && first.padding == 0 && first.reading.from.storage.type == written.type) {
    if (first.reading.is_direct()) {
      second.reading.from = first.reading.from;
      return second;
    }
    if (second.reading.is_direct() && first.shape.column == second.shape.column) {
      second.reading = first.reading;
      return second;
    }
  }
  if (first.formula == Formula::decoded && second.formula == Formula::same && second.reading.is_direct()) return first;
  return std::nullopt;
}

}  // namespace

i64 elements_in(int bytes, DataType type) { return 8 * bytes / std::gcd(8 * bytes, bits_of(type)); }

Address Draft::current(Address binding) const {
  const auto found = moved.find(binding);
  return found == moved.end() ? binding : found->second;
}

i64 Draft::entries_of(const Storage& storage) const {
  const bool differ = storage.batch_stride != 0 || storage.has_pointers;
  return differ ? contraction.batch_count : std::min<i64>(contraction.batch_count, 1);
}

bool Draft::restarts_blocks(const Scales& scales) const {
  const std::optional<GroupTable>& groups = contraction.groups;
  return groups && !groups->divides_rows() && scales.block_depth != Block::whole &&
         groups->multiple % scales.block_depth != 0;
}

Coordinates Draft::shape_of(Which which, Part part) const {
  const Source& operand = source(which);
  const i64 rows = which == Which::b ? contraction.n : contraction.gather ? contraction.gather->rows : contraction.m;
  const i64 k = contraction.k;
  const auto sparsity = quantization::Sparsity::of(format_of(operand.storage.type));
  if (part == Part::elements)
    return {entries_of(operand.storage), rows, operand.positions ? sparsity.kept_columns(k) : k};
  if (part == Part::positions) return {entries_of(*operand.positions), rows, sparsity.words(k)};
  const Scales& scales = part == Part::scales ? *operand.scales : *operand.zero_points;
  const i64 depth = scales.block_depth;
  return {entries_of(scales.storage), blocks_along(rows, scales.block_rows),
          restarts_blocks(scales) ? (k + contraction.batch_count * (depth - 1)) / depth : blocks_along(k, depth)};
}

Copy Draft::copy_of(Which which) const {
  const Source& operand = source(which);
  Copy copy = {.reading = {{current(address_of(which, Part::elements)), operand.storage}},
               .shape = shape_of(which, Part::elements)};
  copy.shape.column = contraction.k;
  if (operand.positions) {
    copy.reading.positions = {current(address_of(which, Part::positions)), *operand.positions};
    copy.shape.entry = std::max(copy.shape.entry, entries_of(*operand.positions));
  }
  return copy;
}

Located Draft::take(DataType type, Coordinates shape, bool along_rows) {
  const i64 length = std::max<i64>(along_rows ? shape.column : shape.row, 1);
  const i64 lines = along_rows ? shape.row : shape.column;
  // Lines that start on 128 bytes spare TMA a second cache line for each one that it loads.
  const i64 pitch = round_up(length, elements_in(bytes_of(type, length) > 128 ? 128 : 16, type));
  buffer_bytes.push_back(bytes_of(type, element_count({shape.entry, lines, pitch})));
  return {{Address::Kind::buffer, buffer_bytes.size() - 1},
          {type, shape.entry > 1 ? lines * pitch : 0, along_rows ? pitch : 1, along_rows ? 1 : pitch}};
}

Storage Draft::rewrite(Address binding, Copy copy, DataType type, bool along_rows) {
  const Address read = copy.reading.from.address;
  const auto writes_there = [&](const Step& step) {
    const Copy* const earlier = std::get_if<Copy>(&step);
    return earlier != nullptr && earlier->to.address.kind == read.kind && earlier->to.address.index == read.index;
  };
  if (std::ranges::count_if(before, writes_there) == 1) {
    const auto writer = std::ranges::find_if(before, writes_there);
    if (const std::optional<Copy> both = joined(std::get<Copy>(*writer), copy)) {
      copy = *both;
      buffer_bytes[read.index] = 0;
      before.erase(writer);
    }
  }
  copy.to = take(type, copy.shape, along_rows);
  copy.runs_along_rows = along_rows;
  moved[binding] = copy.to.address;
  before.emplace_back(copy);
  return copy.to.storage;
}

void Draft::rewrite(Which which, Copy copy, DataType type) {
  Source& operand = source(which);
  const bool along_k = should_run_along_k(operand.storage, type);
  operand.storage = rewrite(address_of(which, Part::elements), std::move(copy), type, along_k);
  operand.positions.reset();
}

void Draft::replace(Which which, const std::vector<Copy>& copies, const Located& buffer) {
  before.insert(before.end(), copies.begin(), copies.end());
  moved[address_of(which, Part::elements)] = buffer.address;
  source(which).storage = buffer.storage;
  source(which).positions.reset();
}

IndexList Draft::add_table(TableArguments arguments, const IndexList& from, i64 extent) {
  const DataType type = arguments.kind == TableKind::scaled_ends ? DataType::s64 : DataType::s32;
  const Located table = take(type, {1, 1, arguments.count});
  before.emplace_back(Table{arguments, from, table.address});
  return {table, extent};
}

IndexList Draft::list_of_groups(i64 extent) const {
  const Storage& vector = contraction.groups->storage;
  return {{current({Address::Kind::groups}), {.type = vector.type, .column_stride = vector.row_stride}}, extent};
}

void Draft::decode(Which which, DataType type, bool all_scales) {
  Source& operand = source(which);
  Copy copy = copy_of(which);
  const auto apply = [&](std::optional<Scales>& scales, Part part, std::optional<LocatedScales>& applied) {
    applied = {current(address_of(which, part)), *scales};
    copy.shape.entry = std::max(copy.shape.entry, entries_of(scales->storage));
    if (restarts_blocks(*scales) && !copy.blocks_of_columns)
      copy.blocks_of_columns = add_table({.kind = TableKind::blocks_of_columns,
                                          .count = contraction.k,
                                          .groups = contraction.batch_count,
                                          .multiple = contraction.groups->multiple,
                                          .factor = scales->block_depth},
                                         list_of_groups(contraction.k), 0);
    scales.reset();
  };
  if (operand.scales && (all_scales || operand.scales->storage.type != DataType::f32))
    apply(operand.scales, Part::scales, copy.scales);
  if (operand.zero_points) apply(operand.zero_points, Part::zero_points, copy.zero_points);

  if (copy.scales || copy.zero_points || type != operand.storage.type)
    copy.formula = Formula::decoded;
  else if (!operand.positions)
    return align(which, Part::elements, should_run_along_k(operand.storage, type));
  rewrite(which, copy, type);
}

void Draft::give_zero(Which which) {
  if (source(which).storage.type == DataType::ue8m0) decode(which, exact_type(source(which), contraction.sums), false);
}

void Draft::apply_scales(Which which) {
  const Source& operand = source(which);
  if (operand.scales || operand.zero_points) decode(which, exact_type(operand, contraction.sums), true);
}

void Draft::decompress(Which which) {
  if (source(which).positions) give_zero(which);
  if (source(which).positions) rewrite(which, copy_of(which), source(which).storage.type);
}

void Draft::gather_rows() {
  if (!contraction.gather) return;
  Source& a = contraction.a;
  give_zero(Which::a);
  decompress(Which::a);
  const Storage& vector = contraction.gather->storage;
  const IndexList rows = {{{Address::Kind::gather}, {.type = vector.type, .column_stride = vector.row_stride}},
                          contraction.gather->rows};
  const auto gathered = [&](Part part, const Storage& storage, i64 rows_per_origin) {
    Copy copy = {.reading = {.from = {current(address_of(Which::a, part)), storage},
                             .rows = rows,
                             .rows_per_origin = rows_per_origin},
                 .shape = shape_of(Which::a, part)};
    copy.shape.row = contraction.m;
    return copy;
  };
  for (const auto& [part, scales] : {std::pair(Part::scales, &a.scales), {Part::zero_points, &a.zero_points}}) {
    if (!*scales) continue;
    Storage& storage = (*scales)->storage;
    storage = rewrite(address_of(Which::a, part), gathered(part, storage, (*scales)->block_rows), storage.type,
                      runs_along_rows(storage));
    (*scales)->block_rows = 1;
  }
  rewrite(Which::a, gathered(Part::elements, a.storage, 1), a.storage.type);
  contraction.gather.reset();
}

void Draft::align(Which which, Part part, bool along_k) {
  Source& operand = source(which);
  Storage* storage = &operand.storage;
  if (part == Part::scales) storage = operand.scales ? &operand.scales->storage : nullptr;
  if (part == Part::zero_points) storage = operand.zero_points ? &operand.zero_points->storage : nullptr;
  if (part == Part::positions) storage = operand.positions ? &*operand.positions : nullptr;
  if (storage == nullptr) return;

  const Address binding = address_of(which, part);
  const Coordinates shape = shape_of(which, part);
  if (const std::optional<Storage> same = as_aligned_lines(*storage, shape, along_k))
    *storage = *same;
  else
    *storage = rewrite(binding, {.reading = {{current(binding), *storage}}, .shape = shape}, storage->type, along_k);
}

}  // namespace stiletto::prepare
