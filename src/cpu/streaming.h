// The sums of a few rows, for which each weight is needed too seldom to be worth packing. Only the activations are
// packed; the weights go from memory to the kernels of dots.h, a stretch of K at a time.
#pragma once

#include <optional>
#include <vector>

#include "cpu/dots.h"
#include "cpu/multiplier.h"

namespace stiletto::cpu {

inline constexpr int max_streamed_rows = 32;

// The way to stream one operand.
struct Streaming {
  // Nothing unless its rows run along K and start on whole bytes, and a kernel knows its type and its blocks.
  static std::optional<Streaming> of(const Kernels& kernels, const Source& weights, std::int64_t k, DataType sums);

  const DotKernel* kernel = nullptr;
  int bits = 0;
  int most_rows = 0;         // Beyond them packing is quicker.
  std::int64_t stretch = 0;  // The most of K that the kernel may get at once.
  std::int64_t block = 0;    // Along K, of the scales and the zero points.
  std::array<std::int8_t, 16> table = {};
  float factor = 1;          // For the activations, to make up for the units of the table and the gain of the kernel.
  bool scales_late = false;  // Whether products are formed before the weights have their true size.
};

// Serves one thread, for one call.
class Streamer {
 public:
  Streamer(const Kernels& kernels, const Streaming& streaming) : kernels_(kernels), streaming_(streaming) {}

  // The tile has no more rows than can be streamed. Does nothing and returns false if their values do not suit the
  // kernel.
  bool multiply(const Factors& factors, std::int64_t entry, const Region& tile, const Receiver<double>& receive);

 private:
  bool pack(const Factor& activations, Range rows, std::int64_t depth);
  void add_stretch(const Factor& weights, Range columns, Range depth, Rows<double> sums);
  Rows<float> read_blocks(const std::optional<Blocks>& blocks, float absent, Range columns, Range depth,
                          std::vector<float>& memory) const;

  const Kernels& kernels_;
  const Streaming& streaming_;
  // What is packed, which the next tile is likely to need too.
  std::int64_t entry_ = -1;
  Range rows_;
  bool suits_ = false;
  std::vector<float> memory_;
  Rows<float> activations_;

  std::vector<float> scales_, zero_points_;
  std::vector<std::uint8_t> padded_;  // The weights of a last step that is not whole.
};

}  // namespace stiletto::cpu
