// Few channels. Each tap costs a kernel whole steps of 128 bytes, of which three channels would fill a twentieth. So
// the image is copied with its padding, and then the taps along a row lie side by side and count as the channels of one
// tap. Where the windows move by several rows, those rows are interleaved too, which makes the runs longer still:
//
//   [image][plane][rows / fold][pixel][fold][channels]
//
// Neighbouring runs overlap, so the copy is about as large as the image.
#pragma once

#include <cstdint>

#include "convolution/correlation.h"

namespace stiletto::convolution {

bool asks_for_few_channels(const Schedule& schedule);
bool should_fold(const Schedule& schedule, const Windowed& windowed, bool is_weight_gradient);

struct Fold {
  std::int64_t rows = 1, channels = 1;      // That lie side by side for each pixel.
  std::int64_t top = 0, left = 0;           // The first coordinates, which are negative where there is padding.
  std::int64_t lines = 1, line_pixels = 1;  // Of each plane.
};

// A padded copy of a plain image, with the shape [images, planes, lines, elements]. Lines start on 16 bytes.
Array folded_copy(Schedule& schedule, const Array& image, const Fold& fold);

// The only group of a filter, as such an image.
Array image_of_filter(const Array& filter);

void correlate_folded(Schedule& schedule, const Windowed& windowed, const Array& filter, const Results& results);
void weight_gradient_folded(Schedule& schedule, const Array& dy, const Windowed& windowed, const Results& results);

}  // namespace stiletto::convolution
