#include "profiler/convolution_sizes.h"

#include <algorithm>
#include <span>
#include <vector>

#include "runtime/fail.h"

namespace stiletto::profiler {
namespace {

constexpr std::int64_t max_extent = std::int64_t{1} << 30;  // So that the padding cannot overflow.

// The arguments of one spatial axis.
struct AxisNames {
  std::string_view image, filter, output, padding, stride, dilation;
};

constexpr AxisNames all_axes[] = {{"d", "t", "z", "pad_d", "stride_d", "dilation_d"},
                                  {"h", "r", "p", "pad_h", "stride_h", "dilation_h"},
                                  {"w", "s", "q", "pad_w", "stride_w", "dilation_w"}};

std::int64_t size_of(Settings& settings, std::string_view name, std::int64_t least = 0) {
  const std::int64_t size = settings.integer(name);
  if (size < least || size > max_extent)
    fail(Status::invalid_argument, "--{} is {}; give from {} to {}", name, size, least, max_extent);
  return size;
}

// As much as before, unless that would not give the Output the size that was asked for.
std::int64_t padding_after(Settings& settings, const AxisNames& axis) {
  const std::int64_t before = size_of(settings, axis.padding), wanted = size_of(settings, axis.output);
  const std::int64_t stride = size_of(settings, axis.stride, 1);
  const std::int64_t window = (size_of(settings, axis.filter) - 1) * size_of(settings, axis.dilation, 1) + 1;
  const std::int64_t least = (wanted - 1) * stride + window - size_of(settings, axis.image) - before;
  if (wanted == 0 || (before >= least && before < least + stride)) return before;
  if (least + stride <= 0)
    fail(Status::not_supported, "--{} is {}, which would need negative padding; raise it, or lower --{}", axis.output,
         wanted, axis.image);
  return std::max<std::int64_t>(least, 0);
}

}  // namespace

std::array<std::string_view, 3> tensors_of(ConvKind kind) {
  constexpr std::array<std::string_view, 3> tensors[] = {
      {"Activation", "Filter", "Output"}, {"Output", "Filter", "Activation"}, {"Output", "Activation", "Filter"}};
  return tensors[static_cast<int>(kind)];
}

Convolution convolution_of(Settings& settings, int spatial_axes) {
  const auto axes = std::span(all_axes).last(spatial_axes);
  const auto along_axes = [&](std::string_view AxisNames::* name, std::vector<std::int64_t> sizes = {}) {
    for (const AxisNames& axis : axes) sizes.push_back(size_of(settings, axis.*name));
    return Extents(sizes);
  };
  const std::int64_t channels = size_of(settings, "c"), groups = size_of(settings, "g", 1);
  if (channels % groups != 0)
    fail(Status::invalid_argument, "--g is {}, which does not divide --c={}; change one of them", groups, channels);

  Convolution convolution = {.kind = settings.choice<ConvKind>("conv_kind"),
                             .x = along_axes(&AxisNames::image, {size_of(settings, "n"), channels}),
                             .w = along_axes(&AxisNames::filter, {size_of(settings, "k"), channels / groups}),
                             .window = {.stride = along_axes(&AxisNames::stride),
                                        .padding = along_axes(&AxisNames::padding),
                                        .padding_after = along_axes(&AxisNames::padding),
                                        .dilation = along_axes(&AxisNames::dilation),
                                        .groups = groups,
                                        .flips_filter = settings.word("conv_mode") == "conv",
                                        .path = settings.choice<ConvPath>("iterator_algorithm")}};
  for (int axis = 0; axis < spatial_axes; ++axis)
    convolution.window.padding_after[axis] = padding_after(settings, axes[axis]);
  const Extents output = output_shape(convolution);
  for (int axis = 0; axis < spatial_axes; ++axis) settings.set(axes[axis].output, output[2 + axis]);
  return convolution;
}

}  // namespace stiletto::profiler
