#include "stiletto/compare.h"

#include <gmock/gmock.h>

#include <cmath>

#include "numeric/types.h"
#include "stiletto/error.h"
#include "stiletto/fill.h"
#include "support/gpu.h"
#include "tensor/window.h"

namespace stiletto {
namespace {

using enum DataType;
using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr double infinity = INFINITY;

// Two single elements, given as text.
void expect_verdict(DataType type, const char* x, const char* y, const Tolerance& tolerance, bool passes,
                    double error) {
  const Tensor actual(type, {}), expected(type, {});
  store_scalar(actual.view().data, 0, parse_scalar(x, type));
  store_scalar(expected.view().data, 0, parse_scalar(y, type));
  for (const Device device : devices()) {
    const Comparison comparison = compare(actual.to(device), expected, tolerance);
    SCOPED_TRACE(std::string(name_of(type)) + " " + x + " against " + y + " on " + to_string(device));
    EXPECT_EQ(comparison.passed(), passes);
    EXPECT_DOUBLE_EQ(comparison.worst->error, error);
  }
}

TEST(Compare, ExactIsByValueAndBitwiseByCodeOnHostAndGpu) {
  expect_verdict(f32, "0", "-0", Tolerance::exact(), true, 0);
  expect_verdict(f32, "0", "-0", Tolerance::bitwise(), false, 0);
  expect_verdict(e4m3, "nan", "nan", Tolerance::exact(), true, 0);
  expect_verdict(e4m3, "nan", "448", Tolerance::ulps(-1), false, infinity);
  expect_verdict(f16, "inf", "65504", Tolerance::ulps(9), false, infinity);
  expect_verdict(f16, "inf", "-inf", Tolerance::relative(2, 1), false, infinity);
  expect_verdict(s64, "9007199254740993", "9007199254740992", Tolerance::exact(), false, 1);
}

TEST(Compare, UlpsCountValuesAcrossBinadesAndZeroOnHostAndGpu) {
  expect_verdict(e2m1, "1.5", "4", Tolerance::ulps(3), true, 3);
  expect_verdict(e2m1, "-0.5", "1", Tolerance::ulps(2), false, 3);
  expect_verdict(tf32, "1", "1.0009765625", Tolerance::ulps(1), true, 1);
  expect_verdict(s4, "-8", "7", Tolerance::ulps(14), false, 15);
  expect_verdict(u64, "0", "18446744073709551615", Tolerance::ulps(9), false, 0x1p64);
  expect_verdict(cs8, "1+2i", "2+7i", Tolerance::ulps(4), false, 5);
}

TEST(Compare, RelativeHasAFloorOnHostAndGpu) {
  const Tolerance tolerance = Tolerance::relative(0.125, 0.25);
  expect_verdict(f32, "10", "12", tolerance, true, 2.0 / 22);
  expect_verdict(f32, "7", "9", tolerance, false, 0.125);
  expect_verdict(f32, "0.015625", "0.03125", tolerance, true, 0.0625);
  expect_verdict(f32, "0", "8", tolerance, false, 32);
  expect_verdict(f32, "0", "8", Tolerance::relative(9, 0), false, infinity);
  expect_verdict(f32, "3", "3", Tolerance::relative(0, 0), true, 0);
  expect_verdict(f64, "1.5e308", "1e308", tolerance, false, 0.2);
  expect_verdict(cf32, "3+4i", "4+3i", tolerance, false, std::sqrt(2) / 10);
  expect_verdict(cf32, "300+1i", "300-1i", tolerance, true, 1 / std::hypot(300, 1));
  expect_verdict(cs8, "3+4i", "-3-4i", tolerance, false, 1);
}

TEST(Compare, CountsMismatchesAndFindsTheFirstOfTheWorstOnHostAndGpu) {
  const Extents shape = {2, 190, 181};
  std::vector<double> values(element_count(shape), 1);
  values[5] = 2;
  values[190 * 181 + 7 * 181 + 180] = values[190 * 181 + 150 * 181] = -3;
  for (const Device device : devices()) {
    const Tensor actual(s4, shape, Layout::column_major, device),
        expected(s4, shape, Layout::row_interleaved_16, device);
    write_values(values, actual);
    fill(expected, Distribution::constant(1));
    EXPECT_EQ(to_string(compare(actual, expected)),
              "3 elements differ; the worst, at [1, 7, 180], is -3 for 1 (error 4)");
    EXPECT_EQ(compare(actual, expected, Tolerance::ulps(1)).mismatch_count, 2);
    EXPECT_EQ(to_string(compare(actual, expected, Tolerance::ulps(4))),
              "all elements match; the worst, at [1, 7, 180], is -3 for 1 (error 4)");
    EXPECT_EQ(to_string(compare(actual, actual)), "all elements match");
  }
}

TEST(Compare, ReportsTheSameOnTheGpu) {
  SKIP_WITHOUT_GPU();
  for (const TypeRow& row : type_rows) {
    const Tensor actual(row.type, {37, 29}), expected(row.type, {37, 29}, Layout::column_major);
    fill(actual, Distribution::gaussian(1, 2), 1);
    fill(expected, Distribution::gaussian(1, 2), 2);
    for (const Tolerance& tolerance : {Tolerance::bitwise(), Tolerance::ulps(3), Tolerance::relative(0.3, 0.01)}) {
      const Comparison host = compare(actual, expected, tolerance);
      const Comparison gpu = compare(actual.to(Device::cuda()), expected.to(Device::cuda()), tolerance);
      EXPECT_EQ(to_string(gpu), to_string(host)) << row.name;
      EXPECT_EQ(gpu.worst->error, host.worst->error) << row.name;
    }
  }
}

TEST(Compare, EmptyTensorsPassAndBadArgumentsAreNamedOnHostAndGpu) {
  const Tensor empty(f32, {0, 3}), other(f16, {0, 3});
  EXPECT_TRUE(compare(empty, empty).passed());
  EXPECT_FALSE(compare(empty, empty).worst);
  EXPECT_THAT([&] { compare(empty, other); }, ThrowsMessage<Error>(HasSubstr("f32[0, 3] but expected is f16[0, 3]")));
  EXPECT_THAT([&] { compare(empty, empty, Tolerance::relative(-1, 0)); },
              ThrowsMessage<Error>(HasSubstr("epsilon is -1")));
}

}  // namespace
}  // namespace stiletto
