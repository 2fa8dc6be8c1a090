// The two products that engines take: the windows of an image with a filter, and a matrix of pixels with the windows.
#pragma once

#include <array>
#include <optional>

#include "convolution/results.h"

namespace stiletto::convolution {

// The axes of an image, and of a filter whose rows give the product's columns.
namespace of_image {
inline constexpr int images = 0, channels = 1, space = 2;
}
namespace of_filter {
inline constexpr int groups = 0, rows = 1, channels = 2, space = 3;
}

struct Windowed {
  Array image;
  std::array<Windows::Axis, 3> axes;  // The image gives their extents and strides.
};

// Those that the forward pass and the weight gradient read.
Windowed windows_of_x(const Geometry& geometry, const Array& x);

// The same values, copied if an engine would read them much faster so.
Array suitable_image(Schedule& schedule, const Array& image);
Array suitable_filter(Schedule& schedule, const Array& filter);
// Copied only if it is interleaved.
Array plain(Schedule& schedule, const Array& image);

// Whether the type and the groups are such as tensor cores take through TMA.
bool suits_tma(const Schedule& schedule, DataType type, std::int64_t channels_of_group);

// These copy nothing. Under groups, the results work element by element.
void multiply_windows(Schedule& schedule, const Windowed& windowed, const Array& filter, const Results& results,
                      const std::optional<RowSpread>& spread = {});
void multiply_by_windows(Schedule& schedule, const Array& dy, const Windowed& windowed, const Results& results);

// These take any tensors and results, and choose the path.
void correlate(Schedule& schedule, const Windowed& windowed, const Array& filter, const Results& results);
void plan_weight_gradient(Schedule& schedule, const Array& dy, const Array& x, const Results& results);

}  // namespace stiletto::convolution
