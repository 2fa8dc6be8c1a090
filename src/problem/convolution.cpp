#include "problem/convolution.h"

#include <algorithm>
#include <span>
#include <tuple>

#include "numeric/types.h"
#include "problem/caller.h"
#include "problem/names.h"
#include "runtime/fail.h"
#include "stiletto/conv.h"
#include "tensor/views.h"

namespace stiletto {
namespace {

constexpr Status invalid = Status::invalid_argument, unsupported = Status::not_supported;

// Kernels count pixels and taps in 32 bits, up to the end of a tile.
constexpr std::int64_t most_places = (std::int64_t{1} << 31) - 4096;

void check_shapes(const Convolution& convolution) {
  const auto& [kind, x, w, window] = convolution;
  if (x.rank() < 3 || x.rank() > 5)
    fail(invalid, "x has shape {}, but it must be [N, C] and one to three spatial axes", to_string(x));
  if (w.rank() != x.rank())
    fail(invalid, "w has shape {}, but x has shape {}; give w as [K, C / groups] and as many spatial axes",
         to_string(w), to_string(x));
  if (std::ranges::min(x) < 0 || std::ranges::min(w) < 0)
    fail(invalid, "x has shape {} and w has shape {}; no extent may be negative", to_string(x), to_string(w));
  if (*std::min_element(w.begin() + 2, w.end()) == 0)
    fail(invalid, "w has shape {}, and so no taps; give it at least one along each spatial axis", to_string(w));
  if (window.groups < 1) fail(invalid, "groups is {}; it must be 1 or more", window.groups);
  for (const auto& [name, channels] : {std::pair("x", x[1]), {"y", w[0]}})
    if (channels % window.groups != 0)
      fail(invalid, "{} has {} channels, which {} groups do not divide; choose a number of groups that does", name,
           channels, window.groups);
  if (w[1] != x[1] / window.groups)
    fail(invalid, "w has shape {}, but x has {} channels in {} group{}; give w {} channels along its second axis",
         to_string(w), x[1], window.groups, window.groups == 1 ? "" : "s", x[1] / window.groups);
}

// The least value is also the default.
std::int64_t setting(const char* name, const Extents& values, int axis, int spatial_rank, std::int64_t least) {
  if (values.rank() == 0) return least;
  if (values.rank() != spatial_rank)
    fail(invalid, "{} is {}, but x has {} spatial ax{}; give one number for each, or none", name, to_string(values),
         spatial_rank, spatial_rank == 1 ? "is" : "es");
  if (values[axis] < least || values[axis] > most_places)
    fail(invalid, "{} is {}; each number must be from {} to {}", name, to_string(values), least, most_places);
  return values[axis];
}

void check_count(const char* what, std::initializer_list<std::int64_t> factors) {
  std::int64_t count = 1;
  for (const std::int64_t factor : factors)
    if (__builtin_mul_overflow(count, std::max<std::int64_t>(factor, 1), &count) || count > most_places)
      fail(unsupported, "there are more than {} {}; convolve the tensors in parts", most_places, what);
}

Geometry::Axis axis_of(const Convolution& convolution, int index) {
  const ConvWindow& window = convolution.window;
  const int spatial_rank = convolution.x.rank() - 2;
  Geometry::Axis axis{.extent = convolution.x[2 + index],
                      .taps = convolution.w[2 + index],
                      .stride = setting("stride", window.stride, index, spatial_rank, 1),
                      .padding = setting("padding", window.padding, index, spatial_rank, 0),
                      .dilation = setting("dilation", window.dilation, index, spatial_rank, 1)};
  const std::int64_t after = window.padding_after.rank() == 0
                                 ? axis.padding
                                 : setting("padding_after", window.padding_after, index, spatial_rank, 0);
  check_count("pixels along one axis of x", {axis.extent});
  check_count("taps along one axis of w", {axis.taps});
  const std::int64_t padded = axis.padding + axis.extent + after, reach = (axis.taps - 1) * axis.dilation + 1;
  check_count("pixels along one axis of the padded image", {padded});
  if (reach > padded)
    fail(invalid,
         "the filter is larger than the padded image: along spatial axis {} its {} taps with dilation {} span {}, but "
         "x has {}, and {} with its padding; add padding, or use a smaller filter",
         index, axis.taps, axis.dilation, reach, axis.extent, padded);
  axis.positions = (padded - reach) / axis.stride + 1;
  return axis;
}

// Only scales that can wait until after the sum.
void check_scales(const char* name, const Operand& operand, const char* of_channels, Block per_channel) {
  if (operand.zero_point_type)
    fail(unsupported, "{} has zero points, which a convolution cannot take; subtract them first", name);
  if (!operand.scales || operand.scales->block == Block{Block::whole, Block::whole}) return;
  if (of_channels == nullptr || operand.scales->block != per_channel)
    fail(unsupported, "{} has scales in blocks; give it one for the whole tensor{}, or dequantize it", name,
         of_channels != nullptr ? of_channels : "");
}

void check_tensor(const char* name, const Operand& operand) {
  if (operand.form.structure != Structure::general || operand.is_sparse || operand.is_reordered || operand.is_planar ||
      operand.has_pointers)
    fail(unsupported,
         "{} is structured, sparse, reordered or in pieces, which a convolution's tensors cannot be; pass "
         "its plain values",
         name);
}

void check_operands(const GemmProblem& problem, ConvKind kind) {
  const TensorNames names = tensor_names(kind);
  for (const auto& [name, operand] : {std::pair(names.a, &problem.a), {names.b, &problem.b}}) {
    check_tensor(name, *operand);
    if (const Format& format = format_of(operand->type); format.is_float() && !format.has_subnormals)
      fail(unsupported, "{} has type {}; convert it to a type that has a zero", name, name_of(operand->type));
  }
  if (problem.math == Math::xor_count)
    fail(unsupported, "math is xor_count, which a convolution cannot take; pass the bits as +1 and -1 in s2 or s8");
  if (is_complex(problem.a.type) != is_complex(problem.b.type))
    fail(unsupported, "{} has type {} and {} {}; make both real, or both complex", names.a, name_of(problem.a.type),
         names.b, name_of(problem.b.type));
  const bool rows_are_channels = kind == ConvKind::weight_gradient;
  check_scales(names.a, problem.a, rows_are_channels ? ", or one for each channel with blocks of 1 x whole" : nullptr,
               {1, Block::whole});
  check_scales(names.b, problem.b,
               rows_are_channels ? nullptr : ", or one for each channel of the result with blocks of whole x 1",
               {Block::whole, 1});
}

}  // namespace

Geometry geometry_of(const Convolution& convolution) {
  const auto& [kind, x, w, window] = convolution;
  name_of(kind);
  name_of(window.path);
  check_shapes(convolution);
  Geometry geometry{kind, {}, x[0], x[1], w[0], window.groups, window.flips_filter, window.path};
  for (int index = 0; index < x.rank() - 2; ++index) geometry.axes[5 - x.rank() + index] = axis_of(convolution, index);
  const auto& [depth, height, width] = geometry.axes;
  check_count("pixels in x", {x[0], depth.extent, height.extent, width.extent});
  check_count("pixels in y", {x[0], depth.positions, height.positions, width.positions});
  check_count("taps times channels", {std::max(x[1], w[0]), depth.taps, height.taps, width.taps});
  return geometry;
}

ConvShapes shapes_of(const Convolution& convolution) {
  const Geometry geometry = geometry_of(convolution);
  const auto& [kind, x, w, window] = convolution;
  Extents y = x;
  y[1] = w[0];
  for (int axis = -1; axis >= 2 - x.rank(); --axis) y[axis] = geometry.axes[3 + axis].positions;
  if (kind == ConvKind::forward) return {x, w, y};
  return kind == ConvKind::data_gradient ? ConvShapes{y, w, x} : ConvShapes{y, x, w};
}

Layout channels_last(int rank) { return rank == 3 ? Layout::column_major : rank == 4 ? Layout::nhwc : Layout::ndhwc; }

void take_sizes_from_convolution(GemmProblem& problem) {
  using Axis = Geometry::Axis;
  const Geometry geometry = geometry_of(*problem.convolution);
  const std::int64_t x_channels = geometry.x_channels, y_channels = geometry.y_channels;
  const std::int64_t x_pixels = geometry.images * geometry.count(&Axis::extent);
  const std::int64_t y_pixels = geometry.images * geometry.count(&Axis::positions);
  const auto window_of = [&](std::int64_t channels) {
    return channels / geometry.groups * geometry.count(&Axis::taps);
  };
  std::tie(problem.m, problem.n, problem.k) =
      geometry.kind == ConvKind::forward         ? std::tuple(y_pixels, y_channels, window_of(x_channels))
      : geometry.kind == ConvKind::data_gradient ? std::tuple(x_pixels, x_channels, window_of(y_channels))
                                                 : std::tuple(y_channels, window_of(x_channels), y_pixels);
}

void check_convolution(const GemmProblem& problem) {
  GemmProblem sized{.convolution = problem.convolution};
  take_sizes_from_convolution(sized);
  if (problem.groups)
    fail(unsupported,
         "the problem has groups of rows, which a convolution cannot take; set the window's groups instead");
  if (problem.m != sized.m || problem.n != sized.n || problem.k != sized.k || problem.batch_count != 1)
    fail(invalid,
         "m={}, n={}, k={} and batch_count={}, but the convolution has {}, {}, {} and 1; start from conv_problem",
         problem.m, problem.n, problem.k, problem.batch_count, sized.m, sized.n, sized.k);
  if (!problem.has_product) fail(invalid, "the problem has a convolution, but no product; set has_product");
  check_operands(problem, problem.convolution->kind);
  check_tensor(tensor_names(problem).d, problem.d);
  if (problem.c) check_tensor("c", *problem.c);
}

Extents output_shape(const Convolution& convolution) {
  return on_behalf_of("conv", [&] {
    const ConvShapes shapes = shapes_of(convolution);
    return convolution.kind == ConvKind::forward ? shapes.d : shapes.a;
  });
}

GemmProblem conv_problem(const Convolution& convolution, DataType a, DataType b, DataType d) {
  const Layout layout = channels_last(convolution.x.rank());
  GemmProblem problem{.a = {a, layout}, .b = {b, layout}, .d = {d, layout}, .convolution = convolution};
  on_behalf_of("conv", [&] { take_sizes_from_convolution(problem); });
  return problem;
}

}  // namespace stiletto
