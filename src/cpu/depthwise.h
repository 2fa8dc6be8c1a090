// A depthwise convolution is a batch of products with one column and a short K, which leave vectors almost empty. Where
// neighbouring entries are neighbours in the image, vectors run across the entries instead.
#pragma once

#include <functional>
#include <vector>

#include "cpu/operand.h"

namespace stiletto::cpu {

bool is_depthwise_with_channels_last(const Contraction& contraction);

// Serves all threads of one call. Its sums are those of a micro-kernel, bit for bit.
template <class Real>
class Depthwise {
 public:
  // Takes the sums of one entry, transposed: a region of one row, which is padded to a multiple of max_lanes.
  using Receiver = std::function<void(std::int64_t entry, const Region& region, Rows<Real> sums)>;

  Depthwise(const Kernels& kernels, const Contraction& contraction, const Operands& operands);

  std::int64_t tile_count() const;
  // `memory` is the calling thread's own.
  void multiply(std::int64_t tile, std::vector<Real>& memory, const Receiver& receive) const;

 private:
  const Kernels& kernels_;
  Range pixels_, entries_;
  std::int64_t taps_, filter_pitch_;
  Factor image_;              // Its channels are the entries.
  std::vector<Real> filter_;  // A row for each tap.
};

}  // namespace stiletto::cpu
