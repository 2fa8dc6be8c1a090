// What makes a contraction plain. Each function deals with one thing that engines do not know of.
#include "prepare/plain.h"

#include <algorithm>
#include <utility>

#include "epilogue/complex.h"
#include "epilogue/rows.h"
#include "numeric/types.h"
#include "prepare/three_products.h"

namespace stiletto::prepare {
namespace {

constexpr Which operands[] = {Which::a, Which::b};

Which other_than(Which which) { return which == Which::a ? Which::b : Which::a; }

// The same memory as real numbers, if the parts of neighbouring columns follow each other.
std::optional<Storage> as_real(Storage storage, i64 columns) {
  if (!is_strided(storage)) return std::nullopt;
  if (!is_complex(storage.type)) return storage;
  if (storage.column_stride != 1 && columns > 1) return std::nullopt;
  return Storage{row_of(storage.type).part_type, 2 * storage.batch_stride, 2 * storage.row_stride, 1,
                 storage.alignment};
}

// Puts `factor` places along K for each that there was, and moves the ends of groups with them.
void stretch_depth(Draft& draft, int factor) {
  Contraction& contraction = draft.contraction;
  if (contraction.groups && !contraction.groups->divides_rows()) {
    GroupTable& groups = *contraction.groups;
    const IndexList ends = draft.add_table({.kind = TableKind::scaled_ends,
                                            .count = contraction.batch_count,
                                            .multiple = groups.multiple,
                                            .factor = factor},
                                           draft.list_of_groups(contraction.k), 0);
    draft.moved[{Address::Kind::groups}] = ends.indices.address;
    groups.storage = {.type = DataType::s64, .row_stride = 1, .column_stride = 1};
    groups.multiple = 1;
  }
  contraction.k *= factor;
}

void multiply_sums_by_alpha(Draft& draft) {
  using namespace epilogue;
  Contraction& contraction = draft.contraction;
  GraphBuilder builder(contraction.epilogue.precision);
  const auto number = [&](const char* name) {
    ++draft.parts_of_alpha;
    return builder.load(builder.declare({.name = name, .rows = 1, .columns = 1}));
  };
  const NodeId alpha = number("gemm.alpha");
  NodeId product = 0;
  if (is_complex(contraction.a.storage.type)) {
    const Complex factor = {alpha, number("gemm.imaginary_alpha")};
    const Complex sums = parts_of(builder, builder.accumulator({contraction.m, 2 * contraction.n}));
    product = pairs_of(builder, apply_complex(builder, Primitive::multiply, {sums, factor}));
  } else {
    product = builder.apply(Primitive::multiply, {builder.accumulator({contraction.m, contraction.n}), alpha});
  }
  contraction.epilogue = builder.finish(builder.insert(contraction.epilogue, product));
  contraction.inputs.insert(contraction.inputs.begin(), draft.parts_of_alpha, Storage{});
}

// Columns that an order has moved take the operand's scales with them only as part of the values.
void permute_depth(Draft& draft, Which which, const IndexList& order) {
  const Contraction& contraction = draft.contraction;
  Source& source = draft.source(which);
  if (source.zero_points || (source.scales && source.scales->block_depth < contraction.k)) draft.apply_scales(which);
  draft.give_zero(which);
  if (source.form.structure != Structure::general) {  // It is that of the columns as they lie now.
    draft.rewrite(which, take_form(draft, which), source.storage.type);
    source.form = {};
  }

  const i64 orders = draft.entries_of(order.indices.storage);
  const bool goes_by_group = orders > 1 && which == Which::a && contraction.groups && contraction.groups->shares_rows();
  if (goes_by_group) draft.gather_rows();
  Copy copy = draft.copy_of(which);
  copy.reading.columns = order;
  if (goes_by_group) {
    const GroupTable& groups = *contraction.groups;
    copy.reading.groups_of_rows = draft.add_table(
        {.kind = groups.kind == Grouping::row_ends ? TableKind::groups_by_ends : TableKind::groups_by_labels,
         .count = contraction.m,
         .groups = orders,
         .multiple = groups.multiple},
        draft.list_of_groups(contraction.m), orders);
  } else {
    copy.shape.entry = std::max(copy.shape.entry, orders);
  }
  draft.rewrite(which, copy, source.storage.type);
}

// The other operand follows the one that has an order, since that is the weights. If both have one, A follows B.
void apply_orders(Draft& draft) {
  const i64 k = draft.contraction.k;
  const auto take_order = [&](Which which) -> std::optional<IndexList> {
    const std::optional<Storage> order = std::exchange(draft.source(which).order, std::nullopt);
    if (!order) return std::nullopt;
    return IndexList{{{Address::Kind::order, static_cast<std::size_t>(which)}, *order}, k};
  };
  const std::optional<IndexList> of_a = take_order(Which::a), of_b = take_order(Which::b);
  if (of_a && of_b) {
    const i64 entries = draft.entries_of(of_a->indices.storage);
    IndexList inverse = draft.add_table({.kind = TableKind::inverse, .count = entries * k}, *of_a, k);
    inverse.indices.storage.batch_stride = entries > 1 ? k : 0;
    permute_depth(draft, Which::a, inverse);
  }
  if (of_a || of_b) permute_depth(draft, of_b ? Which::a : Which::b, of_b ? *of_b : *of_a);
}

// Row j of B becomes rows 2j and 2j + 1, which give the two parts of the product's column j. A complex A is read as
// real numbers, in place if it can be; B's blocks conjugate it.
void make_operands_real(Draft& draft) {
  Contraction& contraction = draft.contraction;
  Source &a = contraction.a, &b = contraction.b;
  const int width = is_complex(a.storage.type) ? 2 : 1;
  const bool conjugates_a = std::exchange(a.form.conjugated, false);

  draft.apply_scales(Which::b);
  if (const Format& format = format_of(b.storage.type); !format.is_float() || !format.is_signed || format.bits < 8)
    draft.decode(Which::b, exact_type(b, contraction.sums), true);
  Copy blocks = take_form(draft, Which::b);
  blocks.formula = width == 2 ? Formula::complex_blocks : Formula::complex_rows;
  blocks.is_variant = width == 2 && conjugates_a;
  const Located real =
      draft.take(row_of(b.storage.type).part_type, {blocks.shape.entry, 2 * blocks.shape.row, width * contraction.k});
  blocks.to = real;
  blocks.to.storage.row_stride *= 2;
  blocks.to.storage.column_stride = width;
  blocks.plane_stride = real.storage.row_stride;
  draft.replace(Which::b, {blocks}, real);
  contraction.n *= 2;
  if (b.form.structure == Structure::triangular) b.row_shift = 1, b.depth_shift = width - 1;
  if (width == 1) return;

  if (a.form.structure != Structure::general || !as_real(a.storage, contraction.k))
    draft.rewrite(Which::a, take_form(draft, Which::a), a.storage.type);
  a.storage = *as_real(a.storage, contraction.k);
  if (a.form.structure == Structure::triangular) a.depth_shift = 1;
  stretch_depth(draft, 2);
}

// Each of the three products has a third of K. Groups along K need theirs together, so there the three alternate.
void split_into_tf32(Draft& draft) {
  Contraction& contraction = draft.contraction;
  const bool alternates = contraction.groups && !contraction.groups->divides_rows();
  const i64 third = round_up(contraction.k, elements_in(16, DataType::tf32));
  for (const Which which : operands) {
    draft.apply_scales(which);
    Copy copy = draft.copy_of(which);
    copy.formula = alternates ? Formula::tf32_triples : Formula::tf32_planes;
    copy.is_variant = which == Which::b;
    const Located parts = draft.take(DataType::tf32, {copy.shape.entry, copy.shape.row, 3 * third});
    copy.to = parts;
    if (alternates)
      copy.to.storage.column_stride = 3;
    else
      copy.plane_stride = third, copy.padding = third - contraction.k;
    draft.replace(which, {copy}, parts);
    draft.source(which) = {parts.storage};
  }
  if (!alternates) contraction.k = third;
  stretch_depth(draft, 3);
}

void make_operands_plain(Draft& draft) {
  Contraction& contraction = draft.contraction;
  apply_orders(draft);
  const bool is_of_complex = is_complex(contraction.a.storage.type) || is_complex(contraction.b.storage.type);
  const bool has_real_a = !is_complex(contraction.a.storage.type);
  if (is_of_complex) make_operands_real(draft);
  for (const Which which : operands) {
    if (is_of_complex && !(which == Which::a && has_real_a)) continue;
    const Source& source = draft.source(which);
    if (source.form.structure != Structure::general) draft.give_zero(which);
    if (source.form.structure != Structure::general || !is_strided(source.storage))
      draft.rewrite(which, take_form(draft, which), source.storage.type);
  }
  // The convolution layer splits its own operands, and the parts are not to be split again.
  const bool is_split = contraction.a.storage.type == DataType::tf32 && contraction.b.storage.type == DataType::tf32;
  if (contraction.math == Math::three_tf32 && !is_split) split_into_tf32(draft);
  if (contraction.math == Math::three_products) contraction.math = Math::standard;
}

Coordinates shape_in_cells(const Draft& draft, const Storage& storage, i64 rows, i64 real_columns) {
  return {draft.entries_of(storage), rows, real_columns / (is_complex(storage.type) ? 2 : 1)};
}

void make_input_plain(Draft& draft, std::size_t index) {
  Storage& storage = draft.contraction.inputs[index];
  const EpilogueInput& input = draft.contraction.epilogue.inputs[index];
  const bool is_one_row = storage.row_stride == 0 && storage.interleave.group == 1;
  const Coordinates shape = shape_in_cells(draft, storage, is_one_row ? 1 : input.rows, input.columns);
  if (!as_real(storage, shape.column)) {
    const Address binding = {Address::Kind::input, index};
    storage = draft.rewrite(binding, {.reading = {{binding, storage}}, .shape = shape}, storage.type, true);
    if (is_one_row) storage.row_stride = 0;
  }
  storage = *as_real(storage, shape.column);
}

// The engine stores into a buffer, which a copy then puts in place. Which rows belong to groups only the device knows,
// so there the buffer starts out with what the output holds.
void make_output_plain(Draft& draft, std::size_t index) {
  const Contraction& contraction = draft.contraction;
  Storage& storage = draft.contraction.outputs[index];
  const epilogue::NodeId node = contraction.epilogue.outputs[index].node;
  const auto [rows, columns] = contraction.epilogue.shapes[node];
  Coordinates shape = shape_in_cells(draft, storage, rows, columns);
  if (!as_real(storage, shape.column)) {
    const Located output = {{Address::Kind::output, index}, storage};
    const std::optional<GroupTable>& groups = contraction.groups;
    if (groups && groups->divides_rows() && epilogue::has_rows(contraction.epilogue, contraction.m)[node]) {
      if (groups->scatter) shape.row = groups->scatter->rows;
      storage = draft.rewrite(output.address, {.reading = {output}, .shape = shape}, storage.type, true);
    } else {
      const Located buffer = draft.take(storage.type, shape);
      draft.moved[output.address] = buffer.address;
      storage = buffer.storage;
    }
    draft.after.emplace_back(
        Copy{.reading = {{draft.current(output.address), storage}},
             .shape = shape,
             .to = output,
             .runs_along_rows = runs_along_rows(output.storage),
             .written = contraction.written ? std::optional(contraction.written->triangle) : std::nullopt});
  }
  storage = *as_real(storage, shape.column);
}

// Alpha would round a narrow operand, so it waits for the sums where it can. An F64 graph is best left without it.
bool puts_alpha_into_b(const Contraction& contraction) {
  return contraction.adds_transpose == Structure::hermitian || contraction.sums == DataType::f64 ||
         takes_three_products(contraction);
}

}  // namespace

bool has_product(const Contraction& contraction) {
  return std::ranges::any_of(contraction.epilogue.nodes,
                             [](const auto& node) { return std::holds_alternative<epilogue::Accumulator>(node); });
}

Copy take_form(Draft& draft, Which which) {
  Source& source = draft.source(which);
  Copy copy = draft.copy_of(which);
  copy.reading.form = source.form;
  const bool is_triangular = source.form.structure >= Structure::triangular;
  source.form = is_triangular ? Form{Structure::triangular, source.form.triangle} : Form{};
  return copy;
}

// With op for the conjugate in a Hermitian sum, that is [A, op B] times [alpha B, op(alpha A)].
void join_transposed_product(Draft& draft) {
  Contraction& contraction = draft.contraction;
  const bool conjugates = contraction.adds_transpose == Structure::hermitian, scales_b = puts_alpha_into_b(contraction);
  const DataType type = contraction.a.storage.type;
  const DataType scaled_type = contraction.sums == DataType::f64 ? type : DataType::cf32;
  const i64 half = round_up(contraction.k, elements_in(16, type));
  const Copy of_operand[] = {take_form(draft, Which::a), take_form(draft, Which::b)};
  for (const Which which : operands) {
    const bool is_scaled = which == Which::b && scales_b;
    std::vector<Copy> halves = {of_operand[static_cast<int>(which)], of_operand[static_cast<int>(other_than(which))]};
    const Coordinates shape = {std::max(halves[0].shape.entry, halves[1].shape.entry), contraction.m, 2 * half};
    const Located both = draft.take(is_scaled ? scaled_type : type, shape);
    for (Copy& copy : halves) {
      copy.shape.entry = shape.entry;
      copy.padding = half - contraction.k;
      copy.formula = is_scaled ? Formula::times_alpha : Formula::same;
      copy.to = both;
    }
    halves[1].to.address.offset = bytes_of(both.storage.type, half);
    halves[1].reading.form.conjugated ^= conjugates;
    halves[1].conjugates_alpha = conjugates;
    draft.replace(which, halves, both);
    draft.source(which).form = {};
  }
  contraction.k = 2 * half;
  contraction.adds_transpose.reset();
}

void make_plain(Draft& draft) {
  Contraction& contraction = draft.contraction;
  for (std::size_t i = 0; i < contraction.inputs.size(); ++i) make_input_plain(draft, i);
  for (std::size_t i = 0; i < contraction.outputs.size(); ++i) make_output_plain(draft, i);
  if (!has_product(contraction)) return;
  if (contraction.adds_transpose) {
    if (!puts_alpha_into_b(contraction)) multiply_sums_by_alpha(draft);
    join_transposed_product(draft);
  }
  make_operands_plain(draft);
}

}  // namespace stiletto::prepare
