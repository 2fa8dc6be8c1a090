// The geometry of a convolution, and what it means for the sizes of its problem.
#pragma once

#include <array>
#include <cstdint>

#include "stiletto/convolution.h"
#include "stiletto/problem.h"

namespace stiletto {

// A valid Convolution with its defaults filled in, and with three spatial axes. Those that it lacks come first.
struct Geometry {
  struct Axis {
    std::int64_t extent = 1, taps = 1, positions = 1;  // Of x, w and y.
    std::int64_t stride = 1, padding = 0, dilation = 1;
  };

  ConvKind kind = ConvKind::forward;
  std::array<Axis, 3> axes = {};
  std::int64_t images = 0, x_channels = 0, y_channels = 0, groups = 1;
  bool flips_filter = false;
  ConvPath path = ConvPath::automatic;

  // The product over the three axes.
  std::int64_t count(std::int64_t Axis::* field) const { return axes[0].*field * axes[1].*field * axes[2].*field; }
};

// This and the next throw if the convolution is invalid.
Geometry geometry_of(const Convolution& convolution);

struct ConvShapes {
  Extents a, b, d;
};
ConvShapes shapes_of(const Convolution& convolution);

// For a tensor of 3 to 5 axes.
Layout channels_last(int rank);

// Sets M, N and K to those of the problem's convolution.
void take_sizes_from_convolution(GemmProblem& problem);

// Throws if the problem's convolution is invalid, or the rest of the problem does not suit it.
void check_convolution(const GemmProblem& problem);

}  // namespace stiletto
