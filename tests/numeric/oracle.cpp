#include "oracle.h"

#include <mpfr.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "numeric/conversion.cuh"

namespace stiletto::oracle {
namespace {

static_assert(std::numeric_limits<Real>::digits >= 64);

constexpr Real infinity = std::numeric_limits<Real>::infinity(), nan = std::numeric_limits<Real>::quiet_NaN();

struct Facts {
  DataType type;
  Real lowest, highest;
  int precision = 0;  // Of a float, with its leading bit.
  int min_exponent = 0;
  Real overflow = 0;  // What a float gives past its highest value.
};

// From IEEE 754, the OCP specifications of 8-bit floats and of microscaling, and PTX.
constexpr Facts all_facts[] = {
    {DataType::f64, -0x1.fffffffffffffp1023L, 0x1.fffffffffffffp1023L, 53, -1022, infinity},
    {DataType::f32, -0x1.fffffep127L, 0x1.fffffep127L, 24, -126, infinity},
    {DataType::tf32, -0x1.ffcp127L, 0x1.ffcp127L, 11, -126, infinity},
    {DataType::f16, -65504, 65504, 11, -14, infinity},
    {DataType::bf16, -0x1.fep127L, 0x1.fep127L, 8, -126, infinity},
    {DataType::e4m3, -448, 448, 4, -6, nan},
    {DataType::e5m2, -57344, 57344, 3, -14, infinity},
    {DataType::e2m3, -7.5, 7.5, 4, 0, 7.5},
    {DataType::e3m2, -28, 28, 3, -2, 28},
    {DataType::e2m1, -6, 6, 2, 0, 6},
    {DataType::ue8m0, 0x1p-127L, 0x1p127L, 1, -127, nan},
    {DataType::ue4m3, 0, 448, 4, -6, nan},
    {DataType::s2, -2, 1},
    {DataType::s4, -8, 7},
    {DataType::s8, -128, 127},
    {DataType::s16, -32768, 32767},
    {DataType::s32, -0x1p31L, 0x1p31L - 1},
    {DataType::s64, -0x1p63L, 0x1p63L - 1},
    {DataType::b1, 0, 1},
    {DataType::u2, 0, 3},
    {DataType::u4, 0, 15},
    {DataType::u8, 0, 255},
    {DataType::u16, 0, 65535},
    {DataType::u32, 0, 0x1p32L - 1},
    {DataType::u64, 0, 0x1p64L - 1},
};

const Facts& facts_of(DataType type) {
  thread_local const Facts* last = all_facts;
  if (last->type != type) last = std::ranges::find(all_facts, type, &Facts::type);
  return *last;
}

class Multiple {
 public:
  Multiple() { mpfr_init(value_); }
  ~Multiple() { mpfr_clear(value_); }
  Multiple(const Multiple&) = delete;
  Multiple& operator=(const Multiple&) = delete;

  mpfr_ptr with_precision(mpfr_prec_t bits) {
    mpfr_set_prec(value_, bits);
    return value_;
  }
  mpfr_ptr get() { return value_; }

 private:
  mpfr_t value_;
};

// Kept between calls, because there are millions.
Multiple exact, inner, outer, nearest, scratch;

// Floats round to their precision; their subnormals and integers round to a fixed unit.
Real round_exact(Multiple& result, const Facts& facts, bool is_subnormal, mpfr_rnd_t mode) {
  if (facts.precision > 0 && !is_subnormal) {
    mpfr_set(result.with_precision(facts.precision), exact.get(), mode);
  } else {
    const int unit = is_subnormal ? facts.min_exponent - facts.precision + 1 : 0;
    mpfr_mul_2si(result.with_precision(mpfr_get_prec(exact.get())), exact.get(), -unit, MPFR_RNDN);
    mpfr_rint(result.get(), result.get(), mode);
    mpfr_mul_2si(result.get(), result.get(), unit, MPFR_RNDN);
  }
  // mpfr_get_ld is several times slower.
  const bool fits_double = facts.precision > 0 && mpfr_get_exp(exact.get()) < 1000;
  return fits_double ? mpfr_get_d(result.get(), MPFR_RNDN) : mpfr_get_ld(result.get(), MPFR_RNDN);
}

Real fit_integer(const Facts& facts, Real value, bool saturate) {
  if (std::isnan(value)) return 0;
  if (saturate || std::isinf(value)) return std::clamp(value, facts.lowest, facts.highest) + 0;
  const Real modulus = facts.highest - facts.lowest + 1, residue = std::fmod(value, modulus);
  return residue + (residue > facts.highest ? -modulus : residue < facts.lowest ? modulus : 0);
}

}  // namespace

Real value_of(DataType type, std::uint64_t code) {
  const Facts& facts = facts_of(type);
  if (facts.precision == 0) return code > facts.highest ? code - (facts.highest - facts.lowest + 1) : Real(code);
  if (type == DataType::ue8m0) return code == 255 ? nan : std::ldexp(1.0, static_cast<int>(code) - 127);

  const std::uint64_t top_bit = std::uint64_t{1} << (bits_of(type) - 1),
                      leading_one = std::uint64_t{1} << (facts.precision - 1);
  const Real sign = facts.lowest < 0 && code >= top_bit ? -1 : 1;
  const std::uint64_t fields = code % top_bit >> (type == DataType::tf32 ? 13 : 0);
  const std::uint64_t mantissa = fields % leading_one;
  const auto exponent = static_cast<int>(fields / leading_one);
  const Real magnitude = std::ldexp(static_cast<double>(exponent == 0 ? mantissa : leading_one + mantissa),
                                    facts.min_exponent + std::max(exponent, 1) - facts.precision);
  if (magnitude <= facts.highest) return sign * magnitude;
  return mantissa == 0 ? sign * facts.overflow : nan;
}

Neighbours::Neighbours(Real value, DataType type) : type_(type) {
  if (static_cast<double>(value) == value)
    mpfr_set_d(exact.with_precision(64), static_cast<double>(value), MPFR_RNDN);
  else
    mpfr_set_ld(exact.with_precision(64), value, MPFR_RNDN);
  locate();
}

Neighbours::Neighbours(const std::string& decimal, DataType type) : type_(type) {
  // Far more bits than it takes to tell this many digits from a boundary.
  mpfr_set_str(exact.with_precision(4000 + 8 * std::ssize(decimal)), decimal.c_str(), 10, MPFR_RNDN);
  locate();
}

void Neighbours::locate() {
  const Facts& facts = facts_of(type_);
  if (mpfr_regular_p(exact.get()) == 0) {
    inner_ = outer_ = nearest_ = mpfr_get_ld(exact.get(), MPFR_RNDN);
    is_zero_ = inner_ == 0;
    is_special_ = !is_zero_;
    return;
  }
  is_subnormal_ = facts.precision > 0 && mpfr_get_exp(exact.get()) <= facts.min_exponent;
  inner_ = round_exact(inner, facts, is_subnormal_, MPFR_RNDZ);
  outer_ = round_exact(outer, facts, is_subnormal_, MPFR_RNDA);
  nearest_ = round_exact(nearest, facts, is_subnormal_, MPFR_RNDN);
  if (inner_ == outer_) return;
  mpfr_sub(scratch.with_precision(53), exact.get(), inner.get(), MPFR_RNDZ);
  mpfr_sub(outer.get(), outer.get(), inner.get(), MPFR_RNDN);
  mpfr_div(scratch.get(), scratch.get(), outer.get(), MPFR_RNDZ);
  share_ = mpfr_get_d(scratch.get(), MPFR_RNDZ);
}

Real Neighbours::round(const ConversionOptions& options, std::int64_t index) const {
  switch (*options.rounding) {
    case Rounding::nearest_even: return nearest_;
    case Rounding::toward_zero: return inner_;
    case Rounding::toward_positive: return outer_ > 0 ? outer_ : inner_;
    case Rounding::toward_negative: return outer_ < 0 ? outer_ : inner_;
    case Rounding::half_ulp_truncate: return share_ >= 0.5 ? outer_ : inner_;
    case Rounding::half_ulp_in_place: return share_ >= 0.5 && !is_subnormal_ ? outer_ : inner_;
    case Rounding::stochastic: return share_ * 0x1p32 >= rounding_draw(options.seed, index) + 1.0 ? outer_ : inner_;
  }
  return nan;
}

Real Neighbours::result(const ConversionOptions& options, std::int64_t index) const {
  const Facts& facts = facts_of(type_);
  const Real rounded = round(options, index);
  const bool saturate = *options.saturate;
  if (facts.precision == 0) return fit_integer(facts, rounded, saturate);
  if (std::isnan(rounded)) return facts.overflow == facts.highest ? facts.highest : nan;

  const bool negative = std::signbit(rounded);
  if (facts.lowest >= 0 && (negative || rounded < facts.lowest)) {
    const bool is_below_zero = negative && (facts.lowest == 0 ? rounded != 0 : !is_zero_);
    return is_below_zero && !saturate ? nan : facts.lowest;
  }
  if (std::abs(rounded) <= facts.highest) return rounded;
  const bool truncates = options.rounding == Rounding::toward_zero ||
                         options.rounding == (negative ? Rounding::toward_positive : Rounding::toward_negative);
  return std::copysign(saturate || (truncates && !is_special_) ? facts.highest : facts.overflow, rounded);
}

bool same(Real left, Real right) {
  return std::isnan(left) ? std::isnan(right) : left == right && std::signbit(left) == std::signbit(right);
}

}  // namespace stiletto::oracle
