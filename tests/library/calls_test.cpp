// The calls that are built on `gemm` and `apply`: lists, `combine` and the BLAS routines.
#include <gtest/gtest.h>

#include <array>
#include <cmath>
#include <complex>
#include <deque>
#include <limits>
#include <utility>
#include <vector>

#include "library/joint_choice.h"
#include "library/replay.h"
#include "stiletto/blas.h"
#include "stiletto/fill.h"
#include "support/backends.h"
#include "support/errors.h"

namespace stiletto {
namespace {

using enum DataType;
using namespace std::complex_literals;
using Values = std::vector<double>;

constexpr double nan = std::numeric_limits<double>::quiet_NaN();
constexpr Status invalid = Status::invalid_argument;

class Calls : public OnEachBackend {
 protected:
  TensorView tensor(DataType type, const Extents& shape, const Values& values) {
    const Tensor& made = kept_.emplace_back(type, shape, Layout::row_major, device());
    write_values(values, made);
    return made;
  }

  // Small whole numbers, whose sums are exact.
  TensorView pattern(DataType type, std::int64_t rows, std::int64_t columns) {
    Values values(rows * columns);
    for (double& value : values) value = static_cast<double>((state_ = state_ * 1103515245 + 12345) >> 29) - 3;
    return tensor(type, {rows, columns}, values);
  }

 private:
  std::deque<Tensor> kept_;
  std::uint32_t state_ = 1;
};
RUN_ON_EACH_BACKEND(Calls);

TEST_P(Calls, AListGivesWhatItsProductsGiveOneByOne) {
  std::vector<GemmArguments> products;
  for (const auto& [m, n, k] :
       {std::array{70, 40, 64}, {0, 8, 8}, {1, 136, 200}, {70, 40, 64}, {5, 8, 0}, {130, 264, 72}, {3, 5, 7}})
    products.push_back({.a = pattern(bf16, m, k),
                        .b = pattern(bf16, n, k).transposed(),
                        .d = pattern(f32, m, n),
                        .alpha = static_cast<double>(products.size() + 1),
                        .inputs = {{"bias", pattern(f32, 1, n)}}});
  products[3].b = products[0].b;
  gemm(products, {.epilogue = "acc + bias"});
  for (const GemmArguments& product : products) {
    const TensorView alone = pattern(f32, product.d.shape[0], product.d.shape[1]);
    gemm(product.a, product.b, alone,
         {.alpha = product.alpha, .epilogue = "acc + bias", .inputs = product.inputs, .backend = Backend::reference});
    EXPECT_EQ(read_values(product.d), read_values(alone)) << product.alpha;
  }
}

TEST_P(Calls, AnInputMayBeAWholeNumber) {
  const TensorView x = pattern(f32, 2, 3), w = pattern(f32, 4, 3), d = pattern(f32, 2, 4);
  gemm(x, w.transposed(), d, {.epilogue = "acc * 0 + cap", .inputs = {{"cap", 30}}});
  EXPECT_EQ(read_values(d), Values(8, 30));
  EXPECT_TRUE(fails_with(invalid, {"b has shape [4, 3]", "transposed()"}, [&] { gemm(x, w, d); }));
}

TEST_P(Calls, AListIsCheckedWholeBeforeAnyOfItRuns) {
  const TensorView x = pattern(f32, 2, 2), first = pattern(f32, 2, 2), second = pattern(f32, 2, 2);
  const Values before = read_values(first);
  const auto is_refused = [&](const GemmArguments& last, const char* phrase, const GemmOptions& options = {}) {
    return fails_with(invalid, {phrase}, [&] { gemm(std::vector<GemmArguments>{{x, x, {}, first}, last}, options); });
  };
  EXPECT_TRUE(is_refused({x, pattern(f32, 3, 2), {}, second}, "product 1: gemm: b has shape [3, 2]"));
  EXPECT_TRUE(is_refused({first, x, {}, second}, "d of product 0 overlaps a of product 1"));
  EXPECT_TRUE(is_refused({x, x, {}, first}, "overlaps d of product"));
  EXPECT_TRUE(is_refused({x, x, {}, second}, "options.alpha is set", {.alpha = 2}));
  EXPECT_EQ(read_values(first), before);
}

TEST_P(Calls, CombineAddsEachTokensRowsAndSkipsThoseThatDoNotExist) {
  const TensorView values = tensor(bf16, {4, 2}, {1, 2, 10, 20, 100, 200, 4, 8}), d = pattern(f32, 2, 2);
  combine(values, tensor(f32, {2, 3}, {2, nan, 1, 1, 0.5, 3}), tensor(s64, {2, 3}, {1, -1, 0, 4, 2, 1L << 32}), d);
  EXPECT_EQ(read_values(d), (Values{21, 42, 50, 100}));
  combine(values, tensor(f32, {2, 2}, {1, 2, 3, 4}), std::nullopt, d);
  EXPECT_EQ(read_values(d), (Values{21, 42, 316, 632}));
  combine(values, tensor(f32, {2, 0}, {}), tensor(s32, {2, 0}, {}), d);
  EXPECT_EQ(read_values(d), (Values{0, 0, 0, 0}));
  EXPECT_TRUE(
      fails_with(invalid, {"values has 4 rows"}, [&] { combine(values, pattern(f32, 2, 3), std::nullopt, d); }));
}

TEST_P(Calls, CombineKeepsTheOrderOfALongSumAndTheNansOfRealRows) {
  Values weights(50, 1);
  weights.front() = 0x1p24;  // In F32 and in order, every 1 after it is lost.
  weights.back() = -0x1p24;
  const TensorView d = pattern(f32, 1, 2);
  combine(tensor(f32, {1, 2}, {1, nan}), tensor(f32, {1, 50}, weights), tensor(s32, {1, 50}, Values(50, 0)), d);
  EXPECT_EQ(read_values(d)[0], 0);
  EXPECT_TRUE(std::isnan(read_values(d)[1]));
}

TEST_P(Calls, RankUpdatesWriteOneTriangleWithARealHermitianDiagonal) {
  const TensorView a = tensor(cf32, {2, 1}, {1, 2, 0, 1}), b = tensor(cf32, {2, 1}, {1, 0, 2, 0});
  const TensorView d = tensor(cf32, {2, 2}, {1, nan, 7, 7, 1, 1, 1, nan});
  herk(Triangle::lower, a, d, {.c = d, .beta = 2});
  EXPECT_EQ(read_values(d), (Values{7, 0, 7, 7, 4, 3, 3, 0}));
  her2k(Triangle::upper, a, b, d, {.alpha = 1i});
  EXPECT_EQ(read_values(d), (Values{-4, 0, -5, 2, 4, 3, -4, 0}));
  syrk(Triangle::lower, a, d);
  EXPECT_EQ(read_values(d), (Values{-3, 4, -5, 2, -2, 1, -1, 0}));
  syr2k(Triangle::upper, a, b, d);
  EXPECT_EQ(read_values(d), (Values{2, 4, 2, 5, -2, 1, 0, 4}));
  EXPECT_TRUE(
      fails_with(invalid, {"would not leave d hermitian"}, [&] { herk(Triangle::lower, a, d, {.alpha = 1i}); }));
}

TEST_P(Calls, AComplexOperandMayMeetARealOneWithScales) {
  const TensorView z = tensor(cf32, {1, 2}, {1, 2, 0, 1}), d = tensor(cf32, {1, 2}, {0, 0, 0, 0});
  OperandView w(tensor(s8, {2, 2}, {2, 4, 4, 1}), tensor(f32, {1, 2}, {2, 10}), Block::per_column());
  w.zero_points = tensor(s8, {1, 2}, {1, 2});
  for (const Backend backend : {GetParam(), Backend::reference}) {
    gemm(z, w, d, {.backend = backend});
    EXPECT_EQ(read_values(d), (Values{2, 10, 20, 30}));
  }
  gemm(w.transposed(), OperandView(z).transposed().conjugated(), d.transposed(), {.alpha = 1i});
  EXPECT_EQ(read_values(d), (Values{10, 2, 30, 20}));
}

TEST_P(Calls, StructuredOperandsStandOnEitherSide) {
  const TensorView a = tensor(f32, {2, 2}, {2, nan, 3, 4}), b = tensor(f32, {2, 2}, {1, 0, 10, 1}),
                   d = pattern(f32, 2, 2);
  symm(Side::left, Triangle::lower, a, b, d);
  EXPECT_EQ(read_values(d), (Values{32, 3, 43, 4}));
  hemm(Side::right, Triangle::lower, a, b, d);
  EXPECT_EQ(read_values(d), (Values{2, 3, 23, 34}));
  trmm(Side::left, Triangle::lower, false, a, b, d);
  EXPECT_EQ(read_values(d), (Values{2, 0, 43, 4}));
  trmm(Side::right, Triangle::upper, true, a.transposed(), b, d);
  EXPECT_EQ(read_values(d), (Values{1, 3, 10, 31}));
}

TEST_P(Calls, ATriangleMayMeetAReorderedOperand) {
  OperandView b = tensor(f32, {2, 2}, {10, 1, 1, 0});
  b.order = tensor(s32, {2, 1}, {1, 0});
  const TensorView d = pattern(f32, 2, 2);
  trmm(Side::left, Triangle::lower, false, tensor(f32, {2, 2}, {2, nan, 3, 4}), b, d);
  EXPECT_EQ(read_values(d), (Values{2, 0, 43, 4}));
}

TEST(Replay, LeavesAnAlphaThatNeedsAnotherPlanToItsOperation) {
  const Tensor x(f64, {1, 1}), d(f64, {1, 1});
  fill(x, Distribution::constant(3));
  const Replay replay(Operation({1, 1, 1, 1, {f64}, {f64}, {}, {f64}}, {.backend = Backend::cpu}), {x, x, {}, d});
  std::vector<Bindings::Input> contents = {{d.view().data}, {x.view().data}, {x.view().data}, {nullptr, 1}};
  EXPECT_TRUE(replay.try_run(contents, nullptr, {}));
  EXPECT_EQ(read_values(d), Values{9});
  contents.back().value = 2;
  EXPECT_FALSE(replay.try_run(contents, nullptr, {}));
}

TEST(JointChoice, GivesEachTypeOneKernelThatSuitsTheWholeList) {
  const auto chosen = [](std::int64_t count, const std::vector<GemmProblem>& problems) {
    std::vector<Candidate> candidates;
    candidates.reserve(problems.size());
    for (const GemmProblem& problem : problems)
      candidates.push_back(
          candidate_of(problem, count, count * std::ssize(problems), {.split_k = SplitK::none}, h100_properties()));
    return choose_jointly(candidates);
  };
  const auto product = [](std::int64_t m, std::int64_t n, std::int64_t k, DataType type = bf16) {
    return GemmProblem{m, n, k, 1, {type}, {type, Layout::column_major}, {}, {bf16}};
  };
  const auto plans =
      chosen(1, {product(700, 4096, 512), product(64, 64, 64, f16), product(3, 1024, 4096), product(0, 8, 8),
                 product(200, 72, 8, f16), product(2048, 200, 64), product(64, 64, 64, e4m3)});
  ASSERT_TRUE(plans[0] && plans[1] && plans[2] && plans[4] && plans[5]);
  EXPECT_TRUE(plans[0]->can_join(*plans[2]) && plans[0]->can_join(*plans[5]) && plans[1]->can_join(*plans[4]));
  EXPECT_TRUE(!plans[3] && !plans[6]);

  const auto tile_area = [&](std::int64_t count) {
    const auto [m, n, k] = chosen(count, {product(512, 512, 512)}).front()->describe().tile;
    return m * n;
  };
  EXPECT_LT(tile_area(2), tile_area(100));
}

}  // namespace
}  // namespace stiletto
