#include "reference/error_model.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "reference/interval.h"
#include "reference/plain_operand.h"
#include "reference/survey.h"

namespace stiletto::reference {
namespace {

constexpr double f32_rounding = 0x1p-24, largest_f32 = std::numeric_limits<float>::max();
// Roundings that a term meets outside the additions: its product, its scales, alpha, and their products with each
// other.
constexpr double extra_roundings = 8;

// Hopper keeps 25 bits below the largest exponent for 16-bit operands and Ampere 24; for FP8, Hopper keeps 13.
constexpr double wide_truncation = 0x1p-24, fp8_truncation = 0x1p-13;
constexpr double wide_instruction_depth = 16, fp8_instruction_depth = 32;
constexpr double promotion_interval = 128;

// Scales and alpha of a finer grain could underflow F32 when they meet.
constexpr double least_scale_grain = 0x1p-40;

bool scales_vary_along_k(const GemmProblem& problem, const GemmArguments& arguments) {
  return (arguments.a.scales && arguments.a.block.columns < problem.k) ||
         (arguments.b.scales && arguments.b.block.rows < problem.k);
}

bool is_multiplied_as_fp8(const Operand& operand) {
  return (operand.type == DataType::e4m3 || operand.type == DataType::e5m2) &&
         (!operand.scales || operand.scales->type == DataType::f32);
}

double grain_of_scales(const OperandView& operand) {
  return operand.scales ? survey(*operand.scales, least_scale_grain).grain : 1;
}

}  // namespace

ErrorModel::ErrorModel(const GemmProblem& problem, const GemmArguments& arguments, Accumulation accumulation)
    : k_(static_cast<double>(problem.k)) {
  if (!problem.has_product) return;
  worst_share_ = std::expm1((k_ + extra_roundings) * f32_rounding);
  if (accumulation == Accumulation::tensor_cores) {
    const bool fp8 = is_multiplied_as_fp8(problem.a) && is_multiplied_as_fp8(problem.b);
    const bool promoted = fp8 && (!problem.fast_accumulation || scales_vary_along_k(problem, arguments));
    truncation_ = fp8 ? fp8_truncation : wide_truncation;
    run_ = promoted ? std::min(k_, promotion_interval) : k_;
    // An instruction truncates each product, the running sum and its own result.
    instructions_ = std::ceil(run_ / (fp8 ? fp8_instruction_depth : wide_instruction_depth));
    worst_share_ += (run_ + 2 * instructions_) * truncation_;
  }

  const PlainOperand plain_a(arguments.a), plain_b(arguments.b);
  const Survey a = survey(plain_a.view().data, 1), b = survey(plain_b.view().data, 1);
  sign_bias_ = a.sign_bias * b.sign_bias;
  const double alpha_grain = grain_of(arguments.alpha.real());
  if (a.grain == 0 || b.grain == 0 || alpha_grain < least_scale_grain) return;

  // Every partial sum is a whole number of grains, wherever the scales and alpha are applied, and none exceeds the sum
  // of magnitudes. It is exact if the accumulator has the bits for that many.
  const double grain = a.grain * b.grain * grain_of_scales(plain_a.view()) * grain_of_scales(plain_b.view());
  exact_below_ = grain / f32_rounding / std::max(1.0, std::abs(arguments.alpha.real()) / alpha_grain);
  exact_below_ = std::min(exact_below_, largest_f32);
  const double largest_run = run_ * (a.largest / a.grain) * (b.largest / b.grain);
  if (largest_run * truncation_ >= 2) exact_below_ = std::min(exact_below_, grain * 2 / truncation_);
}

Allowance ErrorModel::allowance_for(const Sum& sum) const {
  if (!std::isfinite(sum.value) || must_be_exact(sum)) return {};
  if (sum.magnitude > largest_f32) return {infinity, infinity, infinity};

  const double underflow = k_ * std::numeric_limits<float>::min();
  const double worst = worst_share_ * sum.magnitude + underflow;

  // Roundings can all fall one way, as they do for constant data, but each is small beside the running sum. Other
  // orders of the terms can pass through larger sums than ours; their errors add up like a random walk.
  const double rounded = f32_rounding * (k_ * sum.peak + (2 * std::sqrt(k_) + extra_roundings) * sum.magnitude);

  // Truncation shrinks each product by up to a last place of the running sum. Those errors cancel as far as the
  // products' signs do, down to a random walk; but a stretch between two peaks may have any signs.
  const double reach = std::min(sum.magnitude, sum.peak + sum.magnitude * peak_interval / k_);
  const double bias = std::max(sum.peak / sum.magnitude, sign_bias_);
  const double uncancelled = std::max({run_ * bias, std::sqrt(run_), std::min<double>(run_, peak_interval) / 2});
  const double truncated = truncation_ * reach * uncancelled;

  const double likely = std::min(worst, rounded + truncated + underflow);

  // Neighbouring sums round alike only as far as their terms are alike. But truncation pulls each toward zero: by half
  // a last place for each product whose sign is not cancelled, and by about one for each instruction.
  const double likeness = std::min(1.0, 4 * bias * bias);
  const double pulled = truncation_ * (reach * run_ * bias / 2 + sum.peak * instructions_);
  return {worst, likely, std::min(likely, likeness * (rounded + truncated) + pulled + underflow)};
}

}  // namespace stiletto::reference
