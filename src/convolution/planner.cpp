#include "convolution/planner.h"

#include <utility>
#include <vector>

#include "convolution/phases.h"
#include "epilogue/complex.h"
#include "numeric/types.h"
#include "prepare/plain.h"
#include "tensor/views.h"

namespace stiletto::convolution {
namespace {

// Each channel becomes the three factors that it has in three TF32 products.
Array split_into_tf32(Schedule& schedule, Array array, bool is_b) {
  constexpr int axis = of_image::channels;
  if (!array.runs_along(axis) || !matrix_steps(array.image(), true)) array = schedule.copy_of(array, axis, true);
  const auto [lines, channels] = matrix_shape(array.shape, true);
  Extents padded = array.shape;
  padded[axis] = 3 * round_up(channels, 4);  // The copy writes whole runs.
  const Array factors = schedule.take(DataType::tf32, padded, axis, true);
  schedule.copy({.reading = {{array.start.address, array.storage(0, matrix_steps(array.image(), true)->front(), 1)}},
                 .shape = {1, lines, channels},
                 .formula = prepare::Formula::tf32_triples,
                 .is_variant = is_b,
                 .to = {factors.start.address, factors.storage(0, padded[axis], 3)}});
  return factors.slice(axis, 0, 3 * channels);
}

// Elsewhere a product of F32 is quicker.
bool takes_three_tf32(const Schedule& schedule) {
  const Geometry& geometry = schedule.geometry();
  const std::int64_t channels = geometry.kind == ConvKind::forward ? geometry.x_channels : geometry.y_channels;
  return schedule.whole().math == Math::three_tf32 && geometry.path != ConvPath::analytic &&
         channels * geometry.count(&Geometry::Axis::taps) < 1 << 29 &&
         suits_tma(schedule, DataType::tf32, channels / geometry.groups);
}

void plan_real(Schedule& schedule, Array a, Array b, const Results& results) {
  const Geometry& geometry = schedule.geometry();
  if (geometry.kind == ConvKind::weight_gradient) return plan_weight_gradient(schedule, a, b, results);
  b = plain(schedule, b);
  if (takes_three_tf32(schedule)) {
    const int summed = geometry.kind == ConvKind::forward ? 1 : 0;
    a = split_into_tf32(schedule, a, false);
    b = split_into_tf32(schedule, b.swapped(summed, 1), true).swapped(summed, 1);
  }
  const Array filter = b.split(0, geometry.groups);
  if (geometry.kind == ConvKind::forward) return correlate(schedule, windows_of_x(geometry, a), filter, results);
  plan_data_gradient(schedule, a, filter.swapped(of_filter::rows, of_filter::channels), results);
}

// The real and the imaginary parts, each with channels last in room of its own.
std::vector<Array> parts_of(Schedule& schedule, const Array& complex) {
  Array part = plain(schedule, complex);
  part.start.storage.type = row_of(complex.type()).part_type;
  for (int axis = 0; axis < part.shape.rank(); ++axis) part.strides[axis] *= 2;
  std::vector<Array> parts = {part, part};
  advance(parts.back().start, 1);
  if (schedule.geometry().path == ConvPath::analytic) return parts;
  for (Array& each : parts) each = schedule.copy_of(each, of_image::channels, true);
  return parts;
}

// Four real convolutions, and a pass that combines them.
void plan_complex(Schedule& schedule, const Array& a, const Array& b, const Results& results) {
  using namespace epilogue;
  const std::vector<Array> of_a = parts_of(schedule, a), of_b = parts_of(schedule, b);
  GraphBuilder builder(results.graph.precision);
  std::vector<Located> inputs;
  const auto product = [&](int a_part, int b_part) {
    const Results bare = bare_results(schedule, results);
    plan_real(schedule, of_a[a_part], of_b[b_part], bare);
    const NodeId sums = load_sums(builder, bare, inputs);
    const Contraction& whole = schedule.whole();
    const bool is_negated = (a_part == 1 && whole.a.form.conjugated) != (b_part == 1 && whole.b.form.conjugated);
    return is_negated ? builder.apply(Primitive::negate, {sums}) : sums;
  };
  const Complex sums = {builder.apply(Primitive::subtract, {product(0, 0), product(1, 1)}),
                        builder.apply(Primitive::add, {product(0, 1), product(1, 0)})};
  const NodeId pairs = pairs_of(builder, sums);
  schedule.apply(with_sums(results, builder, pairs, inputs));
}

// Windows count in whole bytes, so narrower codes are copied into a type that holds their values, and that tensor cores
// multiply with the other operand. That is never FP8, whose sums would keep fewer bits.
Array widened(Schedule& schedule, const Array& array, DataType other) {
  if (bits_of(array.type()) >= 8) return array;
  const bool sums_integers = !format_of(array.type()).is_float() && !format_of(other).is_float();
  const DataType type = sums_integers ? DataType::s8 : other == DataType::f16 ? DataType::f16 : DataType::bf16;
  const Array copy = schedule.take(type, array.shape, of_image::channels, true);
  schedule.move(array, copy);
  schedule.note("widened");
  return copy;
}

void plan_sums(Schedule& schedule, const Array& a, const Array& b, const Results& results) {
  if (!prepare::has_product(schedule.whole())) return schedule.apply(results);
  if (element_count(a.shape) == 0 || element_count(b.shape) == 0 || results.m == 0 || results.n == 0)
    return apply_to_zeros(schedule, results);
  if (is_complex(a.type())) return plan_complex(schedule, a, b, results);
  const Array wide_a = widened(schedule, a, b.type()), wide_b = widened(schedule, b, a.type());
  plan_real(schedule, wide_a, wide_b, results);
}

Offers offers_of(const LoweredConvolution& convolution, Schedule schedule) {
  using Kind = Address::Kind;
  const Contraction& whole = convolution.contraction;
  const bool pixel_rows = has_pixel_rows(convolution.geometry.kind);
  Results results{whole.m, whole.n, whole.epilogue};

  // Returns the matrix that stands in for a tensor which is none.
  const auto matrix_for = [&](const Located& tensor, const Image& image) {
    const auto [rows, columns] = matrix_shape(image.shape, pixel_rows);
    schedule.note("copied");
    return schedule.take_matrix(tensor.storage.type, rows, columns);
  };
  for (const std::optional<Image>& image : convolution.inputs) {
    const std::size_t index = results.inputs.size();
    Located& input = results.inputs.emplace_back(Located{{Kind::input, index}, whole.inputs[index]});
    if (!image) continue;
    const Array given(input, *image);
    input = matrix_for(input, *image);
    schedule.move(given, as_image(input, image->shape, pixel_rows));
    const EpilogueInput& declared = whole.epilogue.inputs[index];
    if (declared.shape == InputShape::per_row) input.storage.column_stride = is_complex(given.type()) ? 1 : 0;
    if (declared.shape == InputShape::per_column) input.storage.row_stride = 0;
  }
  std::vector<std::pair<Array, Array>> last_moves;
  for (const std::optional<Image>& image : convolution.outputs) {
    const std::size_t index = results.outputs.size();
    Located& output = results.outputs.emplace_back(Located{{Kind::output, index}, whole.outputs[index]});
    if (!image) continue;
    const Array given(output, *image);
    output = matrix_for(output, *image);
    last_moves.emplace_back(as_image(output, image->shape, pixel_rows), given);
  }

  plan_sums(schedule, {{{Kind::elements, 0}, whole.a.storage}, convolution.a},
            {{{Kind::elements, 1}, whole.b.storage}, convolution.b}, results);
  for (const auto& [from, to] : last_moves) schedule.move(from, to);
  return schedule.offers();
}

}  // namespace

Offers plan(const LoweredConvolution& convolution, const prepare::Site& site, const Planner& planner) {
  const Offers offers = offers_of(convolution, {convolution, site, planner, true});
  // An engine cannot cut an epilogue whose rows are spread, even if that is too large for its kernels.
  return offers.plans.empty() ? offers_of(convolution, {convolution, site, planner, false}) : offers;
}

}  // namespace stiletto::convolution
