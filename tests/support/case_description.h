// What a test wants of a problem's tensors, and how a failure names it.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "stiletto/fill.h"
#include "stiletto/problem.h"
#include "support/guarded_tensor.h"

namespace stiletto {

// Whole numbers, with scales in halves, must give exact sums. Positive ones are the worst for a truncating accumulator.
enum class Numbers { whole, positive_whole, gaussian, positive };

struct GemmCase {
  GemmProblem problem;
  double alpha = 1, beta = 0;
  Numbers numbers = Numbers::whole;
  Spacing spacing = Spacing::packed;
  bool d_is_c = false;           // The problem's c must equal its d.
  bool shares_operands = false;  // Some inputs, chosen at random, serve the whole batch.
  std::uint64_t seed = 0;
  std::set<std::string> left_out = {};  // Optional inputs that the problem declares, and the call lacks.
  // For the inputs that are not to follow `numbers`. One that is passed by value takes the distribution's first number.
  std::map<std::string, Distribution> distributions = {};
  double imaginary_alpha = 0, imaginary_beta = 0;
  // What the vector of groups is to hold. Without it the sizes are random: uneven, some empty, and at times not all.
  std::vector<double> groups = {};
  bool has_hostile_indices = false;  // Some random ends, labels and rows are negative, falling or far too large.
};

// Such as "fe4m3:row/1x128:column".
std::string describe(const Operand& operand);
// Such as "bias=bf16:row[n]".
std::string describe(const EpilogueInput& input);
std::string describe(const GemmCase& gemm);

}  // namespace stiletto
