// A depthwise convolution is a batch of products with one column and a short K, which leave vectors almost empty. So
// the entries, which are the image's channels, become the columns of one result, and vectors run across them.
//
// A line is the pixels along the last axis. A tile is a run of pixels and of channels in each of several lines of the
// result. The lines of the image that it meets are read once, margins included, and stay while later lines meet them.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <vector>

#include "cpu/multiplier.h"
#include "problem/pass.h"

namespace stiletto::cpu {

// In pixels. No more are handed on at once.
inline constexpr std::int64_t longest_line_run = 64;

// If the contraction is such a convolution: its epilogue, as one entry that has a column for each of theirs.
std::optional<Pass> depthwise_epilogue(const Contraction& contraction, Pass epilogue);

// Serves all threads of one call. Its sums are those of a micro-kernel, bit for bit.
template <class Real>
class Depthwise {
 public:
  Depthwise(const Kernels& kernels, const Contraction& contraction, const Bindings& bindings);

  std::int64_t tile_count() const;

  // Serves one thread.
  class Worker {
   public:
    explicit Worker(const Depthwise& whole);
    void multiply(std::int64_t tile, const Receiver<Real>& receive);

   private:
    using Source = std::array<std::int64_t, 3>;  // Of a line: its image, and its place along the first two axes.

    void read_lines_for(std::int64_t line, Range channels);

    const Depthwise& whole_;
    Factor image_;           // Its windows are those of the tile's lines.
    std::int64_t span_ = 0;  // The pixels of each.
    std::shared_ptr<void> memory_;
    Rows<Real> sums_, lines_;
    std::vector<std::optional<Source>> held_;  // In each slot of `lines_`.
    std::vector<const Real*> taps_;            // What each meets at the first pixel of the run.
  };

 private:
  const Kernels& kernels_;
  Factor image_;
  Windows windows_;  // Its channels are the entries.
  Range lines_, pixels_, channels_;
  std::int64_t run_, tile_lines_, tile_channels_, taps_;
  std::shared_ptr<void> memory_;
  Rows<Real> filter_;  // A row for each tap.
};

}  // namespace stiletto::cpu
