// Copies of one operand: aligned, decoded, gathered, reordered or decompressed.
#include <cmath>

#include "numeric/rounding.cuh"
#include "prepare/preparing.h"
#include "stiletto/sparse.h"
#include "support/errors.h"

namespace stiletto::prepare {
namespace {

void expect_aligned(const Storage& storage, bool lines_along_k) {
  EXPECT_EQ(storage.alignment, 16);
  EXPECT_EQ(lines_along_k ? storage.column_stride : storage.row_stride, 1);
  EXPECT_EQ((lines_along_k ? storage.row_stride : storage.column_stride) * bits_of(storage.type) % 128, 0);
  EXPECT_EQ(storage.batch_stride * bits_of(storage.type) % 128, 0);
}

TEST_P(Preparing, AligningKeepsTheElementsOfEveryWidth) {
  for (const DataType type : {b1, s4, e2m3, e4m3, bf16, f32, f64}) {
    for (const bool turns : {false, true}) {
      for (const Layout layout : {along_k, across_k}) {
        if (type != e4m3 && type != bf16 && turns != (layout == across_k)) continue;  // Each would take a kernel.
        SCOPED_TRACE(testing::Message() << name_of(type) << " " << name_of(layout) << " turns " << turns);
        const int64_t length = type == e4m3 ? 531 : 275, lines = type == e4m3 && turns ? 131 : 35;
        start(layout == along_k ? 2 : 1, layout == along_k ? lines : length, 1, layout == along_k ? length : lines);
        sm_limit = layout == along_k ? 0 : 2;
        set(Which::a, type, layout);
        Preparation preparation = prepared();
        preparation.align(Which::a, Part::elements, (layout == along_k) != turns);
        expect_aligned(preparation.contraction().a.storage, (layout == along_k) != turns);
        EXPECT_TRUE(preparation.rewrites(Which::a) && !preparation.rewrites(Which::b));
        expect_same_a(preparation);
      }
    }
  }
}

TEST_P(Preparing, AligningServesScalesZeroPointsAndPositions) {
  start(2, 21, 1, 100);
  set(Which::a, u4);
  set_scales(Which::a, f16, {2, 32}, u4);
  Preparation preparation = prepared();
  preparation.align(Which::a, Part::scales, true);
  preparation.align(Which::a, Part::zero_points, false);
  expect_aligned(preparation.contraction().a.scales->storage, true);
  expect_aligned(preparation.contraction().a.zero_points->storage, false);
  expect_same_a(preparation);

  start(2, 21, 1, 100);
  set_sparse(Which::a, f16);
  preparation = prepared();
  preparation.align(Which::a, Part::positions, true);
  preparation.align(Which::a, Part::elements, false);
  expect_aligned(*preparation.contraction().a.positions, true);
  expect_same_a(preparation);
}

TEST_P(Preparing, ARequestForWhatIsSoDoesNothing) {
  spacing = Spacing::padded;
  start(2, 9, 1, 20);
  set(Which::a, bf16, across_k);
  Preparation preparation = prepared();
  preparation.decode(Which::a, bf16);
  preparation.align(Which::a, Part::elements, false);
  preparation.align(Which::a, Part::scales, true);
  preparation.decompress(Which::a);
  preparation.gather_rows();
  EXPECT_TRUE(preparation.contraction() == contraction);
  EXPECT_EQ(preparation.microseconds(), 0);
  const auto product = std::make_shared<Probe>();
  EXPECT_EQ(preparation.around(product), product);
  EXPECT_EQ(preparation.around(product, "_more")->variant(), "probe_more");
}

TEST_P(Preparing, DecodingGivesTheValues) {
  struct Case {
    DataType codes, to;
    std::optional<DataType> scales = {}, zero_points = {};
    Block block = {1, 32};
  };
  const Case cases[] = {{s4, s8},
                        {s2, e4m3},
                        {b1, DataType::u8},
                        {e5m2, tf32},
                        {f32, f64},
                        {e2m1, bf16, ue8m0},
                        {e3m2, bf16, ue8m0, {}, {3, 20}},
                        {e2m1, f16, ue4m3, {}, {1, 16}},
                        {u4, f16, f32, u4},
                        {DataType::u8, f32, bf16, DataType::u8, {Block::whole, 8}},
                        {e4m3, f64, f16, {}, {8, Block::whole}}};
  for (const Case& tried : cases) {
    for (const bool is_tidy : {true, false}) {
      SCOPED_TRACE(testing::Message() << name_of(tried.codes) << " to " << name_of(tried.to) << " tidy " << is_tidy);
      spacing = is_tidy ? Spacing::padded : Spacing::odd;
      start(2, 35, 1, is_tidy ? 288 : 70);
      set(Which::a, tried.codes, is_tidy ? along_k : across_k);
      if (tried.scales) set_scales(Which::a, *tried.scales, tried.block, tried.zero_points);
      Preparation preparation = prepared();
      preparation.decode(Which::a, tried.to);
      const Source& decoded = preparation.contraction().a;
      EXPECT_EQ(decoded.storage.type, tried.to);
      EXPECT_EQ(decoded.scales.has_value(), tried.scales == f32);
      EXPECT_FALSE(decoded.zero_points);
      expect_aligned(decoded.storage, is_tidy || bits_of(tried.to) != 16);
      expect_same_a(preparation);
    }
  }
}

TEST_P(Preparing, ScaleBlocksStartAnewWithEachGroupAlongK) {
  for (const int64_t multiple : {1, 4, 16}) {
    start(5, 6, 1, 90);
    set_groups(Grouping::depth_ends, {13, 13, 7, 50, 1000}, multiple);
    set(Which::a, e4m3);
    set_scales(Which::a, f32, {1, 16});
    Preparation preparation = prepared();
    preparation.decode(Which::a, f32, true);
    EXPECT_FALSE(preparation.contraction().a.scales);
    expect_same_a(preparation);
  }
}

TEST_P(Preparing, GatheredRowsBringTheirScalesAndMissingOnesAreZero) {
  for (const DataType type : {bf16, u4, ue8m0}) {
    for (const int64_t stored_rows : {11, 0}) {
      SCOPED_TRACE(testing::Message() << name_of(type) << " of " << stored_rows);
      start(1, 40, 1, 304);
      set_gather(type == bf16 ? s64 : s32, stored_rows);
      set(Which::a, type);
      if (type == u4) set_scales(Which::a, ue8m0, {4, 64}, u4);
      Preparation preparation = prepared();
      preparation.gather_rows();
      EXPECT_FALSE(preparation.contraction().gather);
      expect_same_a(preparation);
      preparation.decode(Which::a, type == bf16 ? f16 : bf16);
      expect_same_a(preparation);
    }
  }
}

TEST_P(Preparing, RequestsForOneOperandBecomeOneCopy) {
  spacing = Spacing::padded;
  start(1, 40, 1, 64);
  set_gather(s32, 20);
  set(Which::a, e4m3);
  Preparation preparation(contraction, {Device::cuda(), 90});
  const Preparation untouched = preparation;
  preparation.align(Which::a, Part::elements, false);
  preparation.gather_rows();
  preparation.decode(Which::a, f16);
  preparation.align(Which::a, Part::elements, false);
  EXPECT_EQ(copies_of(preparation), 1);
  EXPECT_EQ(preparation.around(std::make_shared<Probe>())->workspace_bytes(), 64 * 40 * 2);
  EXPECT_EQ(copies_of(untouched), 0);

  preparation = prepared();
  preparation.gather_rows();
  preparation.decode(Which::a, f16);
  expect_same_a(preparation);
}

TEST_P(Preparing, TheOtherOperandFollowsAnOrder) {
  for (const Which which : {Which::b, Which::a}) {
    const Which other = which == Which::a ? Which::b : Which::a;
    for (const int64_t depth : {int64_t{16}, Block::whole}) {
      start(2, 5, 6, 70);
      set(which, u4);
      set_scales(which, f16, {1, 32}, u4);
      set_order(which, depth == 16 ? 1 : 2);
      set(other, e4m3);
      set_scales(other, f32, {2, depth});
      EXPECT_FALSE(prepared().rewrites(which));
      EXPECT_EQ(prepared().contraction().a.scales.has_value(), which == Which::a || depth != 16);
      expect_same_sums();
      set_order(other);
      expect_same_sums();
    }
  }
}

TEST_P(Preparing, AStructuredOrComplexOperandFollowsAnOrderToo) {
  for (const auto& [type, structure] : {std::pair(bf16, Structure::triangular), {cf32, Structure::hermitian}}) {
    start(1, 9, 4, 9);
    set(Which::a, type);
    contraction.a.form = {structure, Triangle::upper, type == cf32};
    set(Which::b, s4);
    set_scales(Which::b, f16, {1, 4});
    set_order(Which::b);
    expect_same_sums();
  }
}

TEST_P(Preparing, EachGroupOfRowsMayHaveItsOwnOrder) {
  start(3, 20, 4, 33);
  set_groups(Grouping::row_ends, {5, 5, 17}, 2);
  set_gather(s32, 9);
  set(Which::a, bf16);
  set(Which::b, s4);
  set_order(Which::b, 3);
  EXPECT_EQ(prepared().contraction().a.storage.batch_stride, 0);
  expect_same_sums();
}

TEST_P(Preparing, CompressionIsUndoneByDecompression) {
  for (const DataType type : {bf16, s8, tf32, f32}) {
    for (const int64_t k : {1, 2, 67, 128}) {
      SCOPED_TRACE(testing::Message() << name_of(type) << " over " << k);
      start(2, 5, 1, k);
      const Tensor pruned = set_sparse(Which::a, type);
      EXPECT_TRUE(same(given().operand(Which::a), given().read(pruned.view().data, storage_of(pruned), 5, k)));
      Preparation preparation = prepared();
      preparation.decompress(Which::a);
      EXPECT_FALSE(preparation.contraction().a.positions);
      expect_same_a(preparation);

      const Tensor on_host = pruned.to(Device::host());
      const Sparse sparse = compress(pruned);
      EXPECT_EQ(read_values(sparse.decompress().to(Device::host())), read_values(on_host));
      EXPECT_EQ(read_values(sparse.transposed().decompress().to(Device::host())),
                read_values(on_host.view().transposed()));
      expect_aligned(storage_of(sparse.data), true);
      expect_aligned(storage_of(*sparse.positions), false);
    }
  }
}

TEST_P(Preparing, TheSparseFormatIsVersionOne) {
  const auto on_device = [](DataType type, const std::vector<double>& row) {
    return tensor_of(type, {1, std::ssize(row)}, row).to(device());
  };
  const Tensor pruned = prune(on_device(f16, {1, -3, 2, 2, 5, 5, 5, 5, 0, 0, 0, 4, 0, 0, -9}));
  EXPECT_TRUE(holds(pruned, f16, {1, 15}, {0, -3, 2, 0, 5, 5, 0, 0, 0, 0, 0, 4, 0, 0, -9}));
  const Sparse halves = compress(pruned), singles = compress(on_device(tf32, {0, 7, 3, 0, -0.0}));
  EXPECT_TRUE(holds(halves.data, f16, {1, 8}, {-3, 2, 5, 5, 0, 4, 0, -9}));
  EXPECT_TRUE(holds(*halves.positions, DataType::u32, {1, 1}, {0x44448c49}));
  EXPECT_TRUE(holds(singles.data, tf32, {1, 3}, {7, 3, 0}));
  EXPECT_TRUE(holds(*singles.positions, DataType::u32, {1, 1}, {0x4444444e}));
  EXPECT_TRUE(holds(prune(on_device(s8, {127, -128, 3, -127})), s8, {1, 4}, {127, -128, 0, 0}));
}

TEST_P(Preparing, CompressionNamesTheFirstValueTooMany) {
  std::vector<double> values(2 * 300 * 70);
  for (const int i : {68, 69}) values[i] = 1;
  for (const int i : {40, 42, 43}) values[(300 + 7) * 70 + i] = nan;
  std::fill(values.begin() + (300 + 8) * 70, values.end(), 1);
  EXPECT_TRUE(fails_with(Status::invalid_argument, {"2:4", "[1, 7, 43]", "columns 40 to 43", "prune"},
                         [&] { compress(make(bf16, {2, 300, 70}, across_k, values)); }));
  EXPECT_TRUE(fails_with(Status::invalid_argument, {"1:2", "[0, 0, 69]"},
                         [&] { compress(make(tf32, {2, 300, 70}, along_k, values)); }));
  EXPECT_TRUE(fails_with(Status::invalid_argument, {"f64", "8 to 32 bits"}, [&] { prune(make(f64, {1, 4, 4})); }));
  EXPECT_TRUE(fails_with(Status::invalid_argument, {"no matrix"}, [] { Sparse().decompress(); }));
}

// Every code, less every zero point, times every scale.
TEST(DecodesExactly, IsTrueOnlyWhereNoValueIsRounded) {
  const auto values_of = [](std::optional<DataType> type, double otherwise) {
    std::vector<double> values;
    for (unsigned code = 0; type && code < 1U << bits_of(*type); ++code)
      values.push_back(decode(format_of(*type), code));
    return type ? values : std::vector{otherwise};
  };
  using Optional = std::optional<DataType>;
  for (const DataType codes : {b1, s2, s4, u4, s8, DataType::u8, e2m1, e3m2, e4m3, e5m2}) {
    for (const auto& [scales, zero_points] : {std::pair<Optional, Optional>(), {{}, u4}, {ue4m3, {}}}) {
      if (scales && bits_of(codes) > 4) continue;
      Source source = {{codes}};
      if (scales) source.scales = {{*scales}};
      if (zero_points) source.zero_points = {{*zero_points}};
      const std::vector<double> factors = values_of(scales, 1), offsets = values_of(zero_points, 0);
      for (const DataType type : {s8, DataType::u8, e4m3, f16, bf16, tf32}) {
        bool is_exact = true;
        for (const double code : values_of(codes, 0))
          for (std::size_t i = 0; is_exact && i < factors.size() * offsets.size(); ++i) {
            const double value = (code - offsets[i % offsets.size()]) * factors[i % factors.size()];
            const double stored = decode(format_of(type), encode(format_of(type), value));
            is_exact = stored == value || (std::isnan(stored) && std::isnan(value));
          }
        const bool bounds_are_tight = !zero_points || !format_of(codes).is_float();
        EXPECT_TRUE(decodes_exactly(source, type) ? is_exact : !is_exact || !bounds_are_tight)
            << name_of(codes) << " to " << name_of(type) << " is " << (is_exact ? "" : "not ") << "exact, with scales "
            << scales.has_value() << " and zero points " << zero_points.has_value();
      }
    }
  }
  EXPECT_TRUE(decodes_exactly({{e2m1}, Scales{{ue8m0}}}, bf16));
  EXPECT_FALSE(decodes_exactly({{e2m1}, Scales{{ue8m0}}}, f16));
  EXPECT_TRUE(decodes_exactly({{s4}, Scales{{f32}}}, s8));
  EXPECT_TRUE(decodes_exactly({{f16}}, tf32));
  EXPECT_FALSE(decodes_exactly({{f32}}, tf32));
}

}  // namespace
}  // namespace stiletto::prepare
