#include "stiletto/fill.h"

#include <gmock/gmock.h>

#include <cmath>
#include <map>

#include "numeric/types.h"
#include "stiletto/error.h"
#include "tensor/window.h"

namespace stiletto {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

std::vector<double> filled(DataType type, const Extents& shape, const Distribution& distribution, int seed = 0) {
  const Tensor tensor(type, shape);
  fill(tensor, distribution, seed);
  return read_values(tensor);
}

void expect_as_packed_on_host(DataType type, const Extents& shape, const Arrangement& arrangement,
                              const Distribution& distribution) {
  const Tensor packed(type, shape);
  fill(packed, distribution, 5);
  for (const Device device : devices()) {
    const Window window(type, shape, arrangement, device);
    fill(window.view(), distribution, 5);
    EXPECT_EQ(window.fault([&](i64 index) { return load_scalar(type, packed.view().data, index); }), "")
        << "kind " << static_cast<int>(distribution.kind) << " into " << name_of(type) << " " << arrangement.text()
        << " on " << to_string(device);
  }
}

TEST(Fill, DependsOnCoordinatesAloneOnHostAndGpu) {
  for (const TypeRow& row : type_rows)
    for (const Distribution& distribution :
         {Distribution::gaussian(0.1, 3, 0.7), Distribution::uniform(-0.3, 7), Distribution::whole_numbers(-4, 4),
          Distribution::constant(1), Distribution::sequential(-2, 0.1), Distribution::identity()})
      for (const Arrangement& arrangement :
           {Arrangement{Layout::column_major, 3, 2, 1}, Arrangement{Layout::row_interleaved_4}})
        expect_as_packed_on_host(row.type, {2, 5, 7}, arrangement, distribution);
  expect_as_packed_on_host(DataType::u32, {5, 7}, {Layout::column_interleaved_2},
                           Distribution::sparse_metadata(DataType::s8));
  for (const DataType type : {DataType::f64, DataType::e3m2})
    expect_as_packed_on_host(type, {261, 259}, {Layout::column_major}, Distribution::gaussian(0.1, 3));
}

TEST(Fill, FollowsItsDistribution) {
  constexpr int count = 100'000;
  std::vector<double> values;
  const auto share_below = [&](double limit) {
    return static_cast<double>(std::ranges::count_if(values, [&](double value) { return value < limit; })) / count;
  };
  values = filled(DataType::f64, {count}, Distribution::gaussian(3, 2), 1);
  for (const double z : {-3.0, -1.5, -0.5, 0.0, 1.0, 2.5})
    EXPECT_NEAR(share_below(3 + 2 * z), std::erfc(-z / std::sqrt(2)) / 2, 0.005) << z;
  values = filled(DataType::f64, {count}, Distribution::uniform(-1, 3), 2);
  EXPECT_EQ(share_below(-1), 0);
  EXPECT_NEAR(share_below(0), 0.25, 0.005);
  EXPECT_EQ(share_below(3), 1);
  values = filled(DataType::f64, {count}, Distribution::whole_numbers(-1, 1), 3);
  EXPECT_EQ(share_below(-0.999), share_below(0));
  EXPECT_NEAR(share_below(0), 0.25, 0.005);
}

TEST(Fill, ZeroesWholeElementsBeyondTheShareOfNonZeros) {
  constexpr int count = 20'000;
  const std::vector<double> dense = filled(DataType::cf32, {count}, Distribution::gaussian(0, 1));
  const std::vector<double> sparse = filled(DataType::cf32, {count}, Distribution::gaussian(0, 1, 0.3));
  double kept = 0;
  for (std::size_t i = 0; i < dense.size(); i += 2) {
    ASSERT_NE(dense[i], dense[i + 1]);
    const double factor = sparse[i] != 0 ? 1 : 0;
    ASSERT_TRUE(sparse[i] == factor * dense[i] && sparse[i + 1] == factor * dense[i + 1]) << i;
    kept += factor;
  }
  EXPECT_NEAR(kept / count, 0.3, 0.01);
}

TEST(Fill, PatternsAreAsDefined) {
  EXPECT_THAT(filled(DataType::s4, {2, 3}, Distribution::sequential(-2, 2)), ElementsAre(-2, 0, 2, 4, 6, 7));
  EXPECT_THAT(filled(DataType::cf16, {2}, Distribution::sequential(1, 0.5)), ElementsAre(1, 0, 1.5, 0));
  EXPECT_THAT(filled(DataType::cs8, {2}, Distribution::constant(3, -4)), ElementsAre(3, -4, 3, -4));
  EXPECT_THAT(filled(DataType::b1, {2, 3, 2}, Distribution::identity()),
              ElementsAre(1, 0, 0, 1, 0, 0, 1, 0, 0, 1, 0, 0));
  EXPECT_THAT(filled(DataType::cf32, {1, 2}, Distribution::identity()), ElementsAre(1, 0, 0, 0));
}

TEST(Fill, SparseMetadataUsesEachValidCodeEquallyOften) {
  constexpr int nibbles = 16'000;
  for (const auto& [operand, codes] : std::map<DataType, std::vector<double>>{
           {DataType::f16, {0x4, 0x8, 0x9, 0xc, 0xd, 0xe}}, {DataType::tf32, {0x4, 0xe}}})
    for (const DataType type : {DataType::u4, DataType::u16, DataType::u32, DataType::u64}) {
      const Tensor metadata(type, {nibbles * 4 / bits_of(type)});
      fill(metadata, Distribution::sparse_metadata(operand));
      const std::vector<double> found = read_values(packed_view(metadata.view().data, DataType::u4, {nibbles}));
      std::int64_t valid = 0;
      for (const double code : codes) {
        const std::int64_t count = std::ranges::count(found, code);
        EXPECT_NEAR(1.0 * count / nibbles, 1.0 / codes.size(), 0.015) << name_of(type);
        valid += count;
      }
      EXPECT_EQ(valid, nibbles) << name_of(type);
    }
}

TEST(Fill, BadArgumentsAreNamed) {
  const auto expect_says = [](const Distribution& distribution, const char* text) {
    EXPECT_THAT([&] { filled(DataType::f32, {2}, distribution); }, ThrowsMessage<Error>(HasSubstr(text)));
  };
  expect_says(Distribution::uniform(2, 1), "2 to 1");
  expect_says(Distribution::gaussian(0, -1), "deviation -1");
  expect_says(Distribution::gaussian(0, 1, 1.5), "nonzero_share is 1.5");
  expect_says({.nonzero_share = 0.5}, "only uniform and Gaussian");
  expect_says(Distribution::constant(1, 2), "imaginary part 2");
  expect_says(Distribution::sequential(0, NAN), "step nan");
  expect_says(Distribution::identity(), "no diagonal");
  expect_says(Distribution::sparse_metadata(DataType::f16), "f32, which cannot hold");
  EXPECT_THAT([] { Distribution::sparse_metadata(DataType::f64); }, ThrowsMessage<Error>(HasSubstr("no sparse form")));
}

}  // namespace
}  // namespace stiletto
