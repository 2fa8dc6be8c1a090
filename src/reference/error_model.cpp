#include "reference/error_model.h"

#include <algorithm>
#include <cmath>

#include "epilogue/precision.h"
#include "numeric/types.h"

namespace stiletto::reference {
namespace {

// Roundings that a term meets outside the additions: its product, its scales, alpha, and their products with each
// other.
constexpr double extra_roundings = 8;

// Hopper keeps 25 bits below the largest exponent for 16-bit operands and Ampere 24; for FP8, Hopper keeps 13.
constexpr double wide_truncation = 0x1p-24, fp8_truncation = 0x1p-13;
constexpr double instruction_bits = 256;  // Of each operand, along K.
constexpr double promotion_interval = 128;

// TF32 and F16 have this many bits, and F16 sums may be truncated after each instruction.
constexpr double eleven_bits = 2048, f16_last_place = 0x1p-10, f16_instruction_depth = 16;
constexpr double largest_f16 = 65504, smallest_f16 = 0x1p-24;
constexpr double three_tf32_slack = 4;

// Of a weight gradient's terms, this many are taken to round one way even if their signs cancel.
constexpr double least_alike_terms = 8192;

// Scales and alpha of a finer grain could underflow F32 when they meet.
constexpr double least_scale_grain = 0x1p-40;

bool scales_vary_along_k(const GemmProblem& problem) {
  return (problem.a.scales && problem.a.scales->block.columns < problem.k) ||
         (problem.b.scales && problem.b.scales->block.rows < problem.k);
}

// Beside an FP8 operand, other codes of at most 8 bits may be taken to FP8 too.
bool is_multiplied_as_fp8(const Operand& a, const Operand& b) {
  const auto is_fp8 = [](DataType type) { return type == DataType::e4m3 || type == DataType::e5m2; };
  return (is_fp8(a.type) || is_fp8(b.type)) && bits_of(a.type) <= 8 && bits_of(b.type) <= 8;
}

}  // namespace

ErrorModel::ErrorModel(const GemmProblem& problem, const Circumstances& circumstances)
    : sign_bias_(circumstances.surveys[0].sign_bias * circumstances.surveys[1].sign_bias),
      is_over_pixels_(problem.convolution && problem.convolution->kind == ConvKind::weight_gradient) {
  const DataType sums = epilogue::sums_of(problem);
  if (sums == DataType::s32) {
    sums_ = circumstances.graph;  // The sums are exact until they meet the epilogue's numbers.
  } else {
    const bool is_complex_product = is_complex(problem.a.type) || is_complex(problem.b.type);
    k_ = static_cast<double>(circumstances.depth * (is_complex_product ? 2 : 1) * (problem.adds_transpose ? 2 : 1));
    if (sums == DataType::f64) sums_ = double_precision;
    const bool truncates = sums != DataType::f64 && problem.math != Math::three_tf32;
    if (truncates && circumstances.accumulation == Accumulation::tensor_cores) allow_for_tensor_cores(problem);
    allow_for_math(problem);
  }
  // An instruction truncates each product, the running sum and its own result.
  worst_share_ = std::expm1((k_ + extra_roundings) * sums_.rounding + f16_roundings_ * f16_last_place) +
                 (run_ + 2 * instructions_) * truncation_ + product_error_;
  exact_below_ = limit_of_exact_sums(problem, circumstances);
}

void ErrorModel::allow_for_tensor_cores(const GemmProblem& problem) {
  const bool fp8 = is_multiplied_as_fp8(problem.a, problem.b);
  const bool promoted = fp8 && (!problem.fast_accumulation || scales_vary_along_k(problem));
  const int bits = fp8 ? 8 : problem.a.type == problem.b.type && format_of(problem.a.type).bits == 16 ? 16 : 32;
  truncation_ = fp8 ? fp8_truncation : wide_truncation;
  run_ = promoted ? std::min(k_, promotion_interval) : k_;
  instructions_ = std::ceil(run_ * bits / instruction_bits);
}

void ErrorModel::allow_for_math(const GemmProblem& problem) {
  const auto error_of_both = [](double rounding) { return rounding * (2 + rounding); };
  if (problem.math == Math::tf32) product_error_ = error_of_both(1 / eleven_bits);
  if (problem.math == Math::three_tf32) sums_.rounding *= three_tf32_slack;
  if (problem.math == Math::f16_sums) {
    f16_roundings_ = std::ceil(k_ / f16_instruction_depth) + 1;
    sums_.largest = largest_f16;
  }
  // The sums of an element's two parts are operands too.
  if (problem.math == Math::three_products) product_error_ = error_of_both(sums_.rounding);
}

// Every partial sum is a whole number of grains, wherever the scales and alpha are applied, and none exceeds the sum of
// magnitudes. It is exact if the accumulator has the bits for that many.
double ErrorModel::limit_of_exact_sums(const GemmProblem& problem, const Circumstances& circumstances) const {
  const auto& [a, b] = circumstances.surveys;
  const std::complex<double> alpha = circumstances.alpha;
  const double alpha_grain = std::min(grain_of(alpha.real()), grain_of(alpha.imag()));
  if (!a.is_whole() || !b.is_whole() || std::min({a.scale_grain, b.scale_grain, alpha_grain}) < least_scale_grain)
    return 0;
  const bool rounds_to_tf32 = problem.math == Math::tf32 || problem.math == Math::three_tf32;
  if (rounds_to_tf32 && std::max(a.largest / a.grain, b.largest / b.grain) > eleven_bits) return 0;

  // Sums that include their transpose include alpha too.
  const double grain = a.grain * b.grain * a.scale_grain * b.scale_grain * (problem.adds_transpose ? alpha_grain : 1);
  const double alpha_grains =
      problem.adds_transpose ? 1 : (std::abs(alpha.real()) + std::abs(alpha.imag())) / alpha_grain;
  double limit = std::min(grain / sums_.rounding / std::max(1.0, alpha_grains), sums_.largest);
  const double largest_run = run_ * (a.largest / a.grain) * (b.largest / b.grain);
  if (largest_run * truncation_ >= 2) limit = std::min(limit, grain * 2 / truncation_);
  return f16_roundings_ > 0 ? std::min(limit, grain * eleven_bits) : limit;
}

Allowance ErrorModel::allowance_for(const Sum& sum) const {
  if (!std::isfinite(sum.value) || must_be_exact(sum)) return {};
  if (sum.magnitude > sums_.largest) return {infinity, infinity, infinity};

  const double underflow = std::max(k_, 1.0) * sums_.smallest_normal + f16_roundings_ * smallest_f16;
  const double worst = worst_share_ * sum.magnitude + underflow;
  if (k_ == 0) return {worst, worst, worst};

  // Roundings can all fall one way, as they do for constant data, but each is small beside the running sum. Other
  // orders of the terms can pass through larger sums than ours; their errors add up like a random walk.
  //
  // Over a million pixels that would excuse a fifth of the result. But terms of mixed signs do not round alike, and no
  // order of the pixels sorts them by sign. Only each instruction's truncation goes on adding up.
  const double bias = std::max(sum.peak / sum.magnitude, sign_bias_);
  const double alike = is_over_pixels_ ? std::min(1.0, std::max(least_alike_terms / k_, 4 * bias)) : 1;
  double rounded =
      sums_.rounding * (alike * (k_ * sum.peak + 2 * std::sqrt(k_) * sum.magnitude) + extra_roundings * sum.magnitude);
  rounded += (1 - alike) * 2 * instructions_ * truncation_ * sum.peak;
  rounded += product_error_ * (sum.peak + 2 * sum.magnitude / std::sqrt(k_));

  // Truncation shrinks each product by up to a last place of the running sum. Those errors cancel as far as the
  // products' signs do, down to a random walk; but a stretch between two peaks may have any signs.
  const double reach = std::min(sum.magnitude, sum.peak + sum.magnitude * peak_interval / k_);
  const double uncancelled = std::max({run_ * bias, std::sqrt(run_), std::min<double>(run_, peak_interval) / 2});
  const double truncated = truncation_ * reach * uncancelled;
  const double narrowed = f16_last_place * (f16_roundings_ * sum.peak + std::min(f16_roundings_, 1.0) * reach);

  const double likely = std::min(worst, rounded + truncated + narrowed + underflow);

  // Neighbouring sums round alike only as far as their terms are alike. But truncation pulls each toward zero: by half
  // a last place for each product whose sign is not cancelled, and by about one for each instruction. A rounded operand
  // is the same for a whole row or column.
  const double likeness = product_error_ > 0 ? 1 : std::min(1.0, 4 * bias * bias);
  const double pulled = truncation_ * (reach * run_ * bias / 2 + sum.peak * instructions_) + narrowed;
  return {worst, likely, std::min(likely, likeness * (rounded + truncated) + pulled + underflow)};
}

}  // namespace stiletto::reference
