// The copies around a product that bring a contraction within an engine's reach. They go through the workspace, and
// run on the device of the call, which need not be there while they are planned.
#pragma once

#include <memory>

#include "problem/plan.h"
#include "stiletto/device.h"

namespace stiletto::prepare {

// Where the copies run.
struct Site {
  Device device = {};
  int compute_capability = 0;
  int sm_limit = 0;
  bool pdl = false;
};

enum class Which { a, b };
enum class Part { elements, scales, zero_points, positions };

// It is cheap to copy, so that an engine can try several. Requests for one operand become one copy where they can, and
// a request for what is so already does nothing.
class Preparation {
 public:
  // Plans what makes the contraction plain.
  Preparation(const Contraction& contraction, const Site& site);

  // What is left for the engine.
  const Contraction& contraction() const;

  // Each of these leaves lines that start on 16 bytes, and that run along K unless they did not and have 16 bits.

  // Applies the zero points and all scales but F32 ones, or with `all_scales` those too, and stores the values in
  // `type`.
  void decode(Which which, DataType type, bool all_scales = false);
  void decompress(Which which);
  void gather_rows();

  // Copies one part as it is, with lines that start on 16 bytes and run along K, or across it.
  void align(Which which, Part part, bool along_k);

  // Whether the call writes any part of that operand, which is then not constant.
  bool rewrites(Which which) const;
  double microseconds() const;  // On an H100.

  // A plan for the whole contraction, from one for what was left. It keeps that one's variant, with `suffix` added.
  std::shared_ptr<const Plan> around(std::shared_ptr<const Plan> product, std::string suffix = {}) const;

 private:
  struct State;

  std::shared_ptr<const State> state_;
};

// Whether every value that `decode` would store is one of `type`, but for overflow and underflow under UE8M0 scales.
bool decodes_exactly(const Source& source, DataType type);

}  // namespace stiletto::prepare
