#include <fmt/core.h>
#include <gmock/gmock.h>

#include <bit>
#include <cmath>

#include "codes.h"
#include "numeric/bulk.h"
#include "numeric/conversion.h"
#include "oracle.h"
#include "stiletto/error.h"

namespace stiletto {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr double infinity = std::numeric_limits<double>::infinity();

void expect_results_of_oracle(DataType from, const Codes& codes, DataType to,
                              const std::vector<ConversionOptions>& rules) {
  std::vector<oracle::Neighbours> places;
  for (const u64 code : codes) places.emplace_back(oracle::value_of(from, code), to);
  std::vector<oracle::Real> values;  // Of each code, where there are fewer of them than results.
  if (bits_of(to) <= 16 && codes.size() >> bits_of(to) != 0)
    for (const u64 code : every_code(to)) values.push_back(oracle::value_of(to, code));

  const i64 count = std::ssize(codes);
  const int bits = bits_of(to);
  const std::vector<u8> source = pack(from, codes);
  std::vector<u8> results(bytes_of(to, count));
  for (const ConversionOptions& rule : rules) {
    convert_run(plan_conversion(from, to, rule), source.data(), 0, results.data(), 0, count);
    const bool has_table = !values.empty();
    for (i64 i = 0; i < count; ++i) {
      const u64 code = load_code(bits, results.data(), i);
      const oracle::Real actual = has_table ? values[code] : oracle::value_of(to, code),
                         expected = places[i].result(rule, i);
      if (!oracle::same(actual, expected))
        FAIL() << fmt::format("{}: code {:#x} ({}) gave {}, not {}", describe(from, to, rule), codes[i],
                              oracle::value_of(from, codes[i]), actual, expected);
    }
  }
}

TEST(Rounding, EveryCodeHasItsTextbookValue) {
  for (const DataType type : real_types())
    for (const u64 code : bits_of(type) <= 16 ? every_code(type) : Codes{})
      ASSERT_TRUE(oracle::same(decode(type, code), oracle::value_of(type, code))) << name_of(type) << " " << code;
}

// The boundaries include the value of every code.
TEST(Rounding, EveryBoundaryAndItsNeighboursAgreeWithMpfr) {
  for (const DataType type : real_types()) {
    if (bits_of(type) <= 16)
      expect_results_of_oracle(DataType::f64, boundary_codes(DataType::f64, type), type, every_rule());
    if (bits_of(type) <= 8)
      expect_results_of_oracle(DataType::f32, boundary_codes(DataType::f32, type), type, every_rule());
  }
}

TEST(Rounding, EveryBoundaryOfF16AndBf16InF32AgreesWithMpfr) {
  for (const DataType type : {DataType::f16, DataType::bf16})
    expect_results_of_oracle(DataType::f32, boundary_codes(DataType::f32, type), type,
                             {{Rounding::nearest_even, false}, {Rounding::nearest_even, true}});
}

TEST(Rounding, EveryPairOfTypesAgreesWithMpfr) {
  for (const DataType from : real_types())
    for (const DataType to : real_types()) expect_results_of_oracle(from, telling_codes(from, 300), to, every_rule());
}

TEST(Rounding, WideIntegersRoundOnce) {
  // As a double this is a tie of BF16, which would go down to the even neighbour.
  const Scalar above_tie{DataType::u64, (u64{1} << 63) + (u64{1} << 55) + 1};
  EXPECT_EQ(convert(above_tie, DataType::bf16).real(), 0x1p63 + 0x1p56);
}

TEST(Rounding, DefaultsFollowThePair) {
  EXPECT_EQ(convert(Scalar::of(500), DataType::e4m3).real(), 448);
  EXPECT_EQ(convert(Scalar::of(-300), DataType::s8).real(), -128);
  EXPECT_EQ(convert(Scalar::of(2.5), DataType::s8).real(), 2);
  EXPECT_EQ(convert(Scalar::of(1e6), DataType::f16).real(), infinity);
  EXPECT_EQ(convert(Scalar::of(1.01), DataType::ue8m0).real(), 2);
  EXPECT_EQ(convert({DataType::e5m2, 0x7c}, DataType::e5m2).real(), infinity);
}

TEST(Rounding, NanBecomesAllOnesUnlessCopied) {
  const Scalar nan{DataType::f32, 0xffc00123};
  EXPECT_EQ(convert(nan, DataType::f32), nan);
  EXPECT_EQ(convert(nan, DataType::bf16).code, 0x7fff);
  EXPECT_EQ(convert(nan, DataType::e5m2).code, 0x7f);
  EXPECT_EQ(convert(nan, DataType::tf32).code, 0x7fffe000);
  EXPECT_EQ(convert(nan, DataType::ue8m0).code, 0xff);
}

TEST(Rounding, Tf32InPlaceIsTheF32SumWithHalfAnUlp) {
  for (const u64 code : telling_codes(DataType::f32, 5000)) {
    const auto value = std::bit_cast<float>(static_cast<u32>(code));
    if (!std::isfinite(value)) continue;
    const float sum = value + std::bit_cast<float>(static_cast<u32>(code) & 0xff800000) / 2048;
    ASSERT_EQ(convert({DataType::f32, code}, DataType::tf32, {Rounding::half_ulp_in_place}).code,
              std::bit_cast<u32>(sum))
        << value;
  }
}

TEST(Rounding, StochasticIsUnbiasedAndFollowsItsSeed) {
  constexpr int count = 20'000;
  double sum = 0;
  int differences = 0;
  for (int i = 0; i < count; ++i) {
    const Scalar result = convert(Scalar::of(-4.6), DataType::e2m1, {Rounding::stochastic, true, 1}, i);
    sum += result.real();
    differences += result != convert(Scalar::of(-4.6), DataType::e2m1, {Rounding::stochastic, true, 2}, i) ? 1 : 0;
  }
  EXPECT_NEAR(sum / count, -4.6, 0.025);
  EXPECT_NEAR(1.0 * differences / count, 2 * 0.3 * 0.7, 0.015);
}

TEST(Conversion, ClampsTheExactValue) {
  const Codes codes = telling_codes(DataType::f64, 60);
  for (const u64 low : codes)
    for (const u64 code : codes) {
      const auto min = std::bit_cast<double>(low), value = std::bit_cast<double>(code);
      const double max = std::abs(min);
      if (std::isnan(min)) continue;
      const double result = convert(Scalar::of(value), DataType::f64, {.min = min, .max = max}).real();
      ASSERT_TRUE(oracle::same(result, std::clamp(value, min, max))) << value << " within " << min;
    }
  EXPECT_EQ(convert({DataType::s64, (u64{1} << 60) + 1}, DataType::s64, {.max = 0x1p60}).code, u64{1} << 60);
  EXPECT_EQ(convert(Scalar::of(-200), DataType::s8, {.min = -127}).real(), -127);
}

TEST(Conversion, ConjugatesBeforeRounding) {
  const auto conjugate = [](const char* text, DataType from, DataType to, std::optional<Rounding> rounding = {}) {
    return to_string(convert(parse_scalar(text, from), to, {.rounding = rounding, .conjugate = true}));
  };
  EXPECT_EQ(conjugate("1.5+2.5i", DataType::cf32, DataType::cs8, Rounding::toward_positive), "2-2i");
  EXPECT_EQ(conjugate("-128-128i", DataType::cs8, DataType::cs8), "-128+127i");
  EXPECT_EQ(conjugate("1+0i", DataType::cf16, DataType::cf16), "1-0i");
  EXPECT_EQ(conjugate("1+0i", DataType::cs4, DataType::cf16), "1+0i");
  EXPECT_EQ(conjugate("3", DataType::f32, DataType::cf64), "3+0i");
}

TEST(Conversion, BadArgumentsAreNamed) {
  EXPECT_THAT([] { convert({DataType::cf32}, DataType::f32); }, ThrowsMessage<Error>(HasSubstr("imaginary part")));
  EXPECT_THAT([] { convert({DataType::s4, 16}, DataType::f32); },
              ThrowsMessage<Error>(HasSubstr("0x10 is not a code of s4")));
  EXPECT_THAT([] { convert({}, DataType::f32, {.min = 2, .max = 1}); }, ThrowsMessage<Error>(HasSubstr("min is 2")));
  EXPECT_THAT([] { convert({}, DataType::f32, {Rounding{9}}); }, ThrowsMessage<Error>(HasSubstr("9 is not")));
  EXPECT_THAT([] { convert({}, DataType{99}); }, ThrowsMessage<Error>(HasSubstr("99 is not")));
  EXPECT_THAT([] { decode(DataType::cf16, 0); }, ThrowsMessage<Error>(HasSubstr("view its parts as f16")));
}

}  // namespace
}  // namespace stiletto
