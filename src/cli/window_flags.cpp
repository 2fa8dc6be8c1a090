#include "cli/window_flags.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "problem/names.h"
#include "profiler/text.h"
#include "runtime/fail.h"
#include "tensor/views.h"

namespace stiletto::cli {
namespace {

Extents read_numbers(std::string_view text) {
  std::vector<std::int64_t> numbers;
  for (const std::string_view word : profiler::split(text, ',')) numbers.push_back(profiler::read_integer(word, 0));
  if (numbers.empty() || numbers.size() > 3)
    fail(Status::invalid_argument, "write one number, or one for each spatial axis, as in 2,1");
  return Extents(numbers);
}

TensorView with_axis_moved(TensorView view, bool to_end) {
  for (Extents* values : {&view.shape, &view.strides}) {
    std::vector<std::int64_t> all(values->begin(), values->end());
    std::rotate(all.begin() + 1, to_end ? all.begin() + 2 : all.end() - 1, all.end());
    *values = Extents(all);
  }
  return view;
}

}  // namespace

void WindowFlags::add_to(CommandLine& line) {
  line.add("kind", "NAME", "Of a convolution: forward (the default), data_gradient or weight_gradient",
           [this](std::string_view text) { kind = read_name<ConvKind>(text, conv_kind_names); });
  const auto add_numbers = [&](const char* name, const char* help, Extents& numbers) {
    line.add(name, "NUMBERS", help, [&numbers](std::string_view text) { numbers = read_numbers(text); });
  };
  add_numbers("stride", "One number, or one for each spatial axis, as in 2,1", window.stride);
  add_numbers("padding", "Likewise; zeros on both sides of x", window.padding);
  add_numbers("padding-after", "Likewise, where it differs from that before", window.padding_after);
  add_numbers("dilation", "Likewise", window.dilation);
  add_numbers("size", "Likewise; the spatial extents of x or of w, which a gradient needs", size);
  line.add_switch("flips-filter", "A true convolution, and not a cross-correlation", window.flips_filter);
  line.add_switch("channels-last", "The files of a convolution have their channels as the last axis", channels_last);
  line.add("path", "NAME", "auto, analytic, optimized, fixed_channels or few_channels",
           [this](std::string_view text) { window.path = read_name<ConvPath>(text, conv_path_names); });
}

void WindowFlags::complete(int spatial_rank, const std::string& groups) {
  for (Extents* numbers : {&window.stride, &window.padding, &window.padding_after, &window.dilation, &size})
    if (numbers->rank() == 1) *numbers = Extents(std::vector<std::int64_t>(spatial_rank, (*numbers)[0]));
  if (kind == ConvKind::forward && size.rank() != 0)
    fail(Status::invalid_argument, "--size has no effect on the forward pass; leave it out, or add --kind");
  if (kind != ConvKind::forward && size.rank() != spatial_rank)
    fail(Status::invalid_argument, "a gradient needs the {} spatial extents of {}; give them with --size", spatial_rank,
         kind == ConvKind::data_gradient ? "x" : "w");
  if (groups.empty()) return;
  if (groups.find_first_not_of("0123456789") != std::string::npos)
    fail(Status::invalid_argument, "--groups={}: for a convolution, give the number of groups of channels", groups);
  window.groups = profiler::read_integer(groups);
}

TensorView WindowFlags::from_file(const TensorView& view) const {
  return channels_last && view.shape.rank() > 2 ? with_axis_moved(view, false) : view;
}

TensorView WindowFlags::to_file(const TensorView& view) const {
  return channels_last && view.shape.rank() > 2 ? with_axis_moved(view, true) : view;
}

TensorView WindowFlags::placeholder() const {
  if (size.rank() == 0) return {};
  std::vector<std::int64_t> shape = {1, 1};
  shape.insert(shape.end(), size.begin(), size.end());
  return packed_view(nullptr, DataType::f32, Extents(shape));
}

}  // namespace stiletto::cli
