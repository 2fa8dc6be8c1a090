#include "numeric/bulk.h"

#include "runtime/vector_targets.h"
// Highway must see that choice of targets first.
#include <gmock/gmock.h>
#include <hwy/targets.h>

#include <bit>
#include <cmath>
#include <cstring>

#include "codes.h"
#include "numeric/conversion.h"
#include "numeric/tf32.cuh"

namespace stiletto {
namespace {

// Runs each test on every instruction set that this CPU has.
class Bulk : public testing::TestWithParam<std::int64_t> {
  void SetUp() override { hwy::SetSupportedTargetsForTest(GetParam()); }
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }
};

INSTANTIATE_TEST_SUITE_P(Targets, Bulk, testing::ValuesIn(hwy::SupportedAndGeneratedTargets()),
                         [](const auto& target) { return hwy::TargetName(target.param); });

// Converts elements [first, first + count) to the elements from `to_first` on, in memory that starts on an odd address.
void expect_scalar_results(DataType from, const Codes& codes, DataType to, const ConversionOptions& options, i64 first,
                           i64 count, i64 to_first) {
  constexpr i64 first_index = 5, margin = 40;
  std::vector<u8> source = pack(from, codes);
  source.insert(source.begin(), 0);
  std::vector<u8> actual(1 + bytes_of(to, to_first + count + margin), 0xa5), expected = actual;
  for (i64 i = 0; i < count; ++i)
    store_scalar(&expected[1], to_first + i,
                 convert(load_scalar(from, &source[1], first + i), to, options, first_index + i));
  convert_run(plan_conversion(from, to, options), &source[1], first, &actual[1], to_first, count, first_index);
  if (actual == expected) return;

  for (i64 i = 0; i < count; ++i)
    ASSERT_EQ(load_scalar(to, &actual[1], to_first + i), load_scalar(to, &expected[1], to_first + i))
        << describe(from, to, options) << ", element " << i << ": "
        << to_string(load_scalar(from, &source[1], first + i));
  FAIL() << describe(from, to, options) << " wrote beside the run of " << count << " from " << to_first;
}

void expect_scalar_results(DataType from, const Codes& codes, DataType to, const ConversionOptions& options) {
  expect_scalar_results(from, codes, to, options, 0, std::ssize(codes) / (is_complex(from) ? 2 : 1), 3);
}

TEST_P(Bulk, EveryPairOfTypesAgreesWithScalars) {
  for (const TypeRow& from : type_rows) {
    const Codes codes = telling_codes(from.type, 64);
    for (const TypeRow& to : type_rows)
      if (is_complex(to.type) || !is_complex(from.type)) expect_scalar_results(from.type, codes, to.type, {});
  }
}

TEST_P(Bulk, EveryCodeWidensLikeAScalar) {
  for (const DataType type : real_types())
    if (bits_of(type) <= 16) expect_scalar_results(type, every_code(type), DataType::f32, {});
}

TEST_P(Bulk, EveryBoundaryNarrowsLikeAScalar) {
  for (const DataType type : real_types())
    for (const bool saturate : {false, true}) {
      const Codes codes =
          bits_of(type) <= 8 ? boundary_codes(DataType::f32, type) : telling_codes(DataType::f32, 10'000);
      expect_scalar_results(DataType::f32, codes, type, {.saturate = saturate});
    }
}

TEST(BulkRun, OptionsAgreeWithScalars) {
  std::vector<ConversionOptions> cases = every_rule();
  cases.push_back({.conjugate = true});
  cases.push_back({.min = -1.5, .max = 100});
  for (const DataType from :
       {DataType::f64, DataType::f32, DataType::bf16, DataType::s32, DataType::cf16, DataType::cs4})
    for (const TypeRow& to : type_rows)
      for (const ConversionOptions& options : cases)
        if (is_complex(to.type) || !is_complex(from))
          expect_scalar_results(from, telling_codes(from, 48), to.type, options);
}

TEST_P(Bulk, PackedRunsStartAndEndAnywhere) {
  for (const DataType type : {DataType::b1, DataType::s2, DataType::e2m1, DataType::e3m2}) {
    Codes codes(1100);
    for (std::size_t i = 0; i < codes.size(); ++i) codes[i] = random_bits(3, i) & low_bits(bits_of(type));
    for (i64 first = 0; first < 9; ++first)
      for (const i64 count : {0, 1, 7, 8, 9, 70, 1090}) {
        expect_scalar_results(type, codes, type, {}, first, count, first * 3 % 10);
        expect_scalar_results(type, codes, DataType::s4, {}, first, count, first * 5 % 11);
      }
  }
}

// Results of this size are stored past the cache.
TEST_P(Bulk, LongRunsWidenLikeShortOnes) {
  constexpr i64 count = 5'000'003, piece = 100'000;
  std::vector<u8> codes(count + 1);
  for (i64 i = 0; i < count / 8; ++i) store_word(codes.data(), i, random_bits(4, i));
  std::vector<float> whole(count + 2), pieces(count + 2);
  for (const DataType type : {DataType::e4m3, DataType::e2m1}) {
    widen(type, codes.data(), 1, count, &whole[1]);
    for (i64 i = 0; i < count; i += piece) widen(type, codes.data(), 1 + i, std::min(piece, count - i), &pieces[1 + i]);
    EXPECT_EQ(std::memcmp(whole.data(), pieces.data(), whole.size() * sizeof(float)), 0) << name_of(type);
  }
}

TEST_P(Bulk, TailsSaturateLikeVectors) {
  const std::int32_t values[] = {130, -300, 127, -129, 1000};
  const std::int8_t saturated[] = {127, -128, 127, -128, 127};
  const ConversionPlan plan = plan_conversion(DataType::s32, DataType::s8, {.saturate = true});
  for (int offset = 0; offset < 4; ++offset)
    for (int count = 1; count <= 40; ++count) {
      std::vector<u8> from(offset + 4 * count);
      std::vector<std::int8_t> to(offset + count + 1), expected = to;
      for (int i = 0; i < count; ++i) {
        store_word(&from[offset], i, values[i % 5]);
        expected[offset + i] = saturated[i % 5];
      }
      convert_run(plan, &from[offset], 0, &to[offset], 0, count);
      ASSERT_EQ(to, expected) << count << " values at offset " << offset;
    }
}

TEST_P(Bulk, WidenAndNarrowRoundLikeEncode) {
  const std::vector<float> values = {0.3F, -1.25F, 5.5F, 1e5F, -0.0F, 2.5F, 1e-3F};
  const auto count = std::ssize(values);
  for (const DataType type : real_types()) {
    std::vector<u8> bytes(bytes_of(type, count + 3));
    std::vector<float> widened(count);
    narrow(values.data(), count, type, bytes.data(), 3);
    widen(type, bytes.data(), 3, count, widened.data());
    for (i64 i = 0; i < count; ++i) {
      EXPECT_EQ(load_scalar(type, bytes.data(), 3 + i).code, encode(type, values[i])) << name_of(type);
      EXPECT_EQ(std::bit_cast<u32>(widened[i]), encode(DataType::f32, decode(type, encode(type, values[i]))))
          << name_of(type);
    }
  }
}

TEST_P(Bulk, BooleansPackFromTheLowestBit) {
  constexpr int count = 100;
  bool flags[count], unpacked[count];
  for (int i = 0; i < count; ++i) flags[i] = i % 3 == 0;
  u8 bytes[14] = {0x01};
  convert_run(plan_conversion(DataType::u8, DataType::b1), flags, 0, bytes, 2, count);
  EXPECT_EQ(bytes[0], 0b0010'0101);
  EXPECT_EQ(bytes[1], 0b0100'1001);
  convert_run(plan_conversion(DataType::b1, DataType::u8), bytes, 2, unpacked, 0, count);
  EXPECT_THAT(unpacked, testing::ElementsAreArray(flags));
}

TEST_P(Bulk, Tf32PartsSumToNearlyTheValue) {
  std::vector<float> values;
  for (const u64 code : telling_codes(DataType::f32, 2001))
    values.push_back(std::bit_cast<float>(static_cast<u32>(code)));
  std::vector<float> large(values.size()), small(values.size());
  large_tf32_parts(values.data(), std::ssize(values), large.data());
  small_tf32_parts(values.data(), std::ssize(values), small.data());
  for (std::size_t i = 0; i < values.size(); ++i) {
    const Tf32Parts parts = split_tf32(values[i]);
    ASSERT_EQ(std::bit_cast<u64>(Tf32Parts{large[i], small[i]}), std::bit_cast<u64>(parts)) << values[i];
    ASSERT_EQ(std::bit_cast<u64>(parts) & 0x1fff'00001fff, 0) << values[i];
    if (std::isfinite(values[i]))
      ASSERT_NEAR(double{parts.large} + parts.small, values[i], std::max(std::abs(values[i]) * 0x1p-22, 0x1p-137));
    else
      ASSERT_TRUE(parts.small == 0 && std::fpclassify(parts.large) == std::fpclassify(values[i])) << values[i];
  }
}

}  // namespace
}  // namespace stiletto
