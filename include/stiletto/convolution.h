// The geometry of a convolution, which makes one operand of a product the windows of an image.
//
// Shapes are those of PyTorch, with one to three spatial axes and any strides: x is [N, C, ...], the filter w is
// [K, C / groups, ...] and y is [N, K, ...]. An epilogue sees y and dx as rows of pixels by columns of channels, and dw
// as K rows with a column for each tap and channel, the channel varying fastest. C, and every input or output that has
// all of those rows and columns, may come in D's own shape.
#pragma once

#include <cstdint>

#include "stiletto/tensor.h"

namespace stiletto {

// What A, B and D are: x, w and y; dy, w and dx; or dy, x and dw.
enum class ConvKind { forward, data_gradient, weight_gradient };

enum class ConvPath {
  automatic,
  analytic,        // Works out every element's address, and so copies nothing.
  optimized,       // Loads whole runs of channels for each tap.
  fixed_channels,  // This and the next pad the channels, and take the taps along a row as one run.
  few_channels,
};

// One number for each spatial axis. None means 1, or no padding; no `padding_after` means the same as before.
struct ConvWindow {
  Extents stride = {}, padding = {}, padding_after = {}, dilation = {};
  std::int64_t groups = 1;
  bool flips_filter = false;  // A true convolution, and not a cross-correlation.
  ConvPath path = ConvPath::automatic;
  bool operator==(const ConvWindow&) const = default;
};

struct Convolution {
  ConvKind kind = ConvKind::forward;
  Extents x = {}, w = {};  // Their shapes.
  ConvWindow window = {};
  bool operator==(const Convolution&) const = default;
};

// The shape of y. Throws if the geometry is invalid.
Extents output_shape(const Convolution& convolution);

}  // namespace stiletto
