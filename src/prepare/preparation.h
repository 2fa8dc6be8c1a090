// The copies around a product that bring a contraction within an engine's reach. They go through the workspace, and
// run on the device of the call, which need not be there while they are planned.
#pragma once

#include <memory>
#include <string>

#include "problem/plan.h"
#include "stiletto/device.h"

namespace stiletto::prepare {

// Where the copies run.
struct Site {
  Device device = {};
  int compute_capability = 0;
  int sm_limit = 0;  // 0 means all.
  bool pdl = false;
};

enum class Which { a, b };
enum class Part { elements, scales, zero_points, positions };

struct Draft;

// It is cheap to copy, so that an engine can try several. Requests for one operand become one copy where they can, and
// a request for what is so already does nothing.
class Preparation {
 public:
  // Plans what makes the contraction plain.
  Preparation(const Contraction& contraction, const Site& site);

  // What is left for the engine. The reference holds until the next request.
  const Contraction& contraction() const;

  // Each of these leaves lines that start on 16 bytes, and that run along K unless they did not and have 16 bits.

  // Applies the zero points and all scales but F32 ones, or with `all_scales` those too, and stores the values in
  // `type`. A sparse operand gets its zeros back.
  void decode(Which which, DataType type, bool all_scales = false);
  void decompress(Which which);
  void gather_rows();

  // Copies one part as it is, with lines that start on 16 bytes and run along K, or across it.
  void align(Which which, Part part, bool along_k);

  // Whether the call writes any part of that operand, which is then not constant.
  bool rewrites(Which which) const;
  double microseconds() const;  // On an H100.

  // A plan for the whole contraction, from one for what was left. It keeps that one's variant, with `suffix` added,
  // and adds the copies to its predicted time.
  std::shared_ptr<const Plan> around(std::shared_ptr<const Plan> product, std::string suffix = {}) const;

 private:
  Draft& revise();

  std::shared_ptr<const Draft> draft_;
};

// Whether every value that `decode` would store is one of `type`. Under scales, a type with the range of F32 may
// overflow or underflow where the sums would; a narrower one may not.
bool decodes_exactly(const Source& source, DataType type);

}  // namespace stiletto::prepare
