#include <fmt/core.h>
#include <gmock/gmock.h>

#include <sstream>

#include "codes.h"
#include "numeric/names.h"
#include "oracle.h"
#include "stiletto/error.h"

namespace stiletto {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

TEST(Names, EveryTypeParsesAndPrints) {
  std::istringstream names(
      "f16 bf16 tf32 f32 f64 fe4m3 fe5m2 fe2m3 fe3m2 fe2m1 fue8m0 fue4m3 b1 u2 u4 u8 u16 u32 u64 s2 s4 s8 s16 s32 s64 "
      "cf16 cbf16 ctf32 cf32 cf64 cu2 cu4 cu8 cu16 cu32 cu64 cs2 cs4 cs8 cs16 cs32 cs64");
  std::size_t count = 0;
  for (std::string name; names >> name; ++count) {
    const DataType type = parse_data_type(name);
    EXPECT_EQ(name_of(type), name);
    EXPECT_EQ(parse_data_type(identifier_of(type)), type);
    for (char& letter : name) letter = static_cast<char>(std::toupper(letter));
    EXPECT_EQ(parse_data_type(name), type);
  }
  EXPECT_EQ(count, std::size(type_rows));
  EXPECT_EQ(parse_data_type("<e2m1>"), DataType::e2m1);
  EXPECT_THAT([] { parse_data_type("fp16"); }, ThrowsMessage<Error>(HasSubstr("'fp16' is not a data type")));
  EXPECT_THAT([] { parse_data_type("f8"); }, ThrowsMessage<Error>(testing::EndsWith("use one of fe4m3, fe5m2")));
  EXPECT_THAT([] { parse_data_type("void"); }, ThrowsMessage<Error>(HasSubstr("not a data type")));
}

TEST(Names, SelectorsStandForSetsOfTypes) {
  const auto members = [](std::string_view name) {
    const TypeSelector selector = TypeSelector::parse(name);
    std::string text = fmt::format("{}:{}", selector.name(), selector.matches(std::nullopt) ? " absent" : "");
    for (const TypeRow& row : type_rows)
      if (selector.matches(row.type)) text += fmt::format(" {}", row.name);
    return text;
  };
  EXPECT_EQ(members("F8"), "f8: fe4m3 fe5m2");
  EXPECT_EQ(members("f6"), "f6: fe2m3 fe3m2");
  EXPECT_EQ(members("f4"), "f4: fe2m1");
  EXPECT_EQ(members("Void"), "void: absent");
  EXPECT_EQ(members("e4m3"), "fe4m3: fe4m3");
  for (const char* any : {"unknown", "*", "<unknown>", "<unknown/enumerate all>"})
    EXPECT_THAT(members(any), testing::StartsWith("unknown: absent f64 f32"));
}

TEST(Names, EveryModeParsesAndPrints) {
  for (const ConversionOptions& rule : every_rule()) EXPECT_EQ(parse_rounding(name_of(*rule.rounding)), rule.rounding);
  EXPECT_EQ(parse_rounding("toward_negative"), Rounding::toward_negative);
  EXPECT_THAT([] { parse_rounding("up"); }, ThrowsMessage<Error>(HasSubstr("toward_positive")));
}

TEST(Sizes, RoundUpToWholeBytes) {
  EXPECT_EQ(bytes_of(DataType::b1, 9), 2);
  EXPECT_EQ(bytes_of(DataType::e2m3, 3), 3);
  EXPECT_EQ(bytes_of(DataType::e2m3, 4), 3);
  EXPECT_EQ(bytes_of(DataType::cs2, 3), 2);
  EXPECT_EQ(bytes_of(DataType::cf64, 3), 48);
  EXPECT_THROW(bytes_of(DataType::f64, std::int64_t{1} << 60), Error);
  EXPECT_THAT(pack(DataType::e3m2, {0x01, 0x3f, 0x00, 0x21}), testing::ElementsAre(0xc1, 0x0f, 0x84));
}

// The exact digits of the value, and of values a hair to each side of it.
std::vector<std::string> decimals_around(oracle::Real value, int digits) {
  const std::string text = fmt::format("{:.{}e}", value, digits);
  const std::size_t end = text.find('e'), last = text.find_last_not_of("0.", end - 1);
  if (value == 0) return {text};
  std::string above = text, below = text;
  above[end - 1] = '1';
  --below[last];
  std::replace(below.begin() + static_cast<std::ptrdiff_t>(last) + 1, below.begin() + static_cast<std::ptrdiff_t>(end),
               '0', '9');
  return {text, above, below};
}

void expect_result_of_oracle(const std::string& text, DataType type) {
  const oracle::Neighbours place(text, type);
  for (const ConversionOptions& rule : every_rule()) {
    if (!format_of(type).is_float() && !*rule.saturate && std::abs(std::strtold(text.c_str(), nullptr)) >= 0x1p64L)
      continue;
    ASSERT_TRUE(oracle::same(oracle::value_of(type, parse_scalar(text, type, rule, 4).code), place.result(rule, 4)))
        << describe(type, type, rule) << ": " << text;
  }
}

TEST(Text, RoundsTheExactDecimalOnce) {
  for (const DataType type : real_types()) {
    for (const char* text :
         {"0.3", "-1e-5", "+123456789.125", ".5", "7.", "-0", "00.00e99", "1E400", "-1e-400", "4.9e-324", "1e999",
          "18446744073709551614.5", "-9223372036854775807.5", "9007199254740993", "-Inf", "NaN"})
      expect_result_of_oracle(text, type);
    const Codes codes = telling_codes(type, 30);
    for (std::size_t i = 0; i < codes.size(); i += 1 + codes.size() / 32) {
      const u64 next = (codes[i] + (u64{1} << format_of(type).padding_bits)) & low_bits(bits_of(type));
      const oracle::Real value = oracle::value_of(type, codes[i]), middle = (value + oracle::value_of(type, next)) / 2;
      if (!std::isfinite(middle)) continue;
      for (const oracle::Real boundary : {value, middle})
        for (const std::string& text : decimals_around(boundary, type == DataType::f64 ? 850 : 130))
          expect_result_of_oracle(text, type);
    }
  }
}

TEST(Text, ReadsBackWhatItPrints) {
  for (const TypeRow& row : type_rows) {
    const Codes codes = telling_codes(row.type, 500);
    for (std::size_t i = 0; i < codes.size(); ++i) {
      const Scalar value{row.type, codes[i], is_complex(row.type) ? codes[codes.size() - 1 - i] : 0};
      const Scalar read = parse_scalar(to_string(value), row.type, {.saturate = false});
      for (const auto part : {&Scalar::code, &Scalar::imaginary_code})
        ASSERT_TRUE(
            oracle::same(oracle::value_of(row.part_type, read.*part), oracle::value_of(row.part_type, value.*part)))
            << row.name << " " << to_string(value);
    }
  }
}

TEST(Text, PrintsPlainNumbers) {
  const auto reprint = [](const char* text, DataType type) { return to_string(parse_scalar(text, type)); };
  EXPECT_EQ(reprint("65", DataType::s8), "65");
  EXPECT_EQ(reprint("18446744073709551615", DataType::u64), "18446744073709551615");
  EXPECT_EQ(reprint("0.3", DataType::f32), "0.3");
  EXPECT_EQ(reprint("0.3", DataType::e4m3), "0.3125");
  EXPECT_EQ(reprint("500", DataType::e4m3), "448");
  EXPECT_EQ(reprint("-infinity", DataType::f16), "-inf");
  EXPECT_EQ(reprint("1e99999999999999999999999", DataType::f64), "inf");
  EXPECT_EQ(reprint("(1.5-2e1j)", DataType::cf32), "1.5-20i");
  EXPECT_EQ(reprint("-infi", DataType::cbf16), "0-infi");
}

TEST(Text, RefusesWhatIsNotANumber) {
  for (const char* text :
       {"", " 1", "1 ", "-", ".", "1e", "1e+", "--1", "+-1", "1,5", "0x10", "4k", "1.2.3", "1+2", "i", "(1"})
    EXPECT_THAT([&] { parse_scalar(text, DataType::cf32); }, ThrowsMessage<Error>(HasSubstr("is not a number")))
        << text;
  EXPECT_THAT([] { parse_scalar("1+2i", DataType::f32); }, ThrowsMessage<Error>(HasSubstr("complex type")));
  EXPECT_THAT([] { parse_scalar("1e40", DataType::s8, {.saturate = false}); }, ThrowsMessage<Error>(HasSubstr("wrap")));
}

}  // namespace
}  // namespace stiletto
