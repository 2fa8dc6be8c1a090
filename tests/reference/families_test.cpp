// The reference for groups, codes, complex numbers and structure: small cases worked out by hand, and the faults that
// its check must notice.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <functional>
#include <limits>
#include <vector>

#include "numeric/scalar.h"
#include "reference/verify.h"
#include "support/gemm_case.h"
#include "support/tensors.h"

namespace stiletto {
namespace {

using enum DataType;
using enum Grouping;
using reference::Accumulation;
using testing::HasSubstr;
using Values = std::vector<double>;

constexpr double unread = std::numeric_limits<double>::quiet_NaN(), untouched = -7;

// D starts out as `untouched`.
Values result_of(GemmProblem problem, GemmArguments arguments, const Extents& shape, DataType type = f32) {
  const Tensor d(type, shape);
  fill(d, Distribution::constant(untouched, type == cf32 ? untouched : 0));
  problem.a.type = arguments.a.data.type;
  problem.b.type = arguments.b.data.type;
  problem.d.type = type;
  arguments.d = d;
  reference::gemm(problem, arguments);
  return read_values(d);
}

TEST(ReferenceValues, OfGroupsOfRows) {
  const Tensor a = tensor_of(f32, {4, 1}, {1, 2, 3, 4}), b = tensor_of(f32, {3, 1, 1}, {10, 100, 1000});
  const auto grouped = [&](const Groups& groups, const Values& table, const Extents& shape, const char* epilogue = "") {
    const Tensor vector = tensor_of(s32, {std::ssize(table)}, table);
    const Tensor gather = tensor_of(s32, {4}, {3, 9, 0, 0}), scatter = tensor_of(s64, {4}, {4, 0, -1, 2});
    return result_of({.m = 4, .n = 1, .k = 1, .batch_count = 3, .epilogue = epilogue, .groups = groups},
                     {.a = a, .b = b, .groups = vector.view(), .gather = gather.view(), .scatter = scatter.view()},
                     shape);
  };
  EXPECT_EQ(grouped({}, {1, 1, 3}, {4, 1}), (Values{10, 2000, 3000, untouched}));
  EXPECT_EQ(grouped({}, {2, -1, 99}, {4, 1}), (Values{10, 20, 3000, 4000}));
  EXPECT_EQ(grouped({.multiple = 3}, {1, 4, 4}, {4, 1}), (Values{10, 20, 30, 400}));
  EXPECT_EQ(grouped({}, {1, 1, 3}, {3, 1}, "max(acc, axis=-2)"), (Values{10, -HUGE_VAL, 3000}));
  EXPECT_EQ(grouped({row_labels}, {2, 3, 0, 2}, {4, 1}), (Values{1000, untouched, 30, 4000}));
  EXPECT_EQ(grouped({row_labels}, {2, 3, 0, 2}, {3, 1}, "sum(acc, axis=-2)"), (Values{30, 0, 5000}));
  EXPECT_EQ(grouped({row_labels, s32, 2}, {1, 0, -1, 0}, {4, 1}), (Values{100, 200, untouched, untouched}));
  EXPECT_EQ(grouped({row_counts}, {1, 0, 9}, {3, 4, 1}),
            (Values{10, -7, -7, -7, -7, -7, -7, -7, 1000, 2000, 3000, 4000}));
  EXPECT_EQ(grouped({.gather = RowIndices{4}, .scatter = RowIndices{5, s64}}, {1, 3, 4}, {5, 1}, "acc + row()"),
            (Values{1, untouched, 1003, untouched, 40}));
}

TEST(ReferenceValues, OfGroupsAlongKWhoseScalesStartAnew) {
  const Tensor a = tensor_of(f32, {1, 6}, {1, 1, 1, 1, 1, unread}), b = tensor_of(f32, {6, 1}, {1, 2, 3, 4, 5, unread});
  const Tensor scales = tensor_of(f32, {1, 4}, {1, 10, 100, unread}), ends = tensor_of(s32, {3}, {3, 3, 5});
  EXPECT_EQ(result_of({.m = 1, .n = 1, .k = 6, .batch_count = 3, .groups = Groups{depth_ends}},
                      {.a = {a, scales, {1, 2}}, .b = b, .groups = ends.view()}, {3, 1, 1}),
            (Values{33, 0, 900}));
}

TEST(ReferenceValues, OfCodesWithZeroPointsAndAnOrder) {
  const Tensor a = tensor_of(f32, {1, 4}, {1, 10, 100, 1000}), codes = tensor_of(u4, {4, 1}, {9, 10, 0, 15});
  const Tensor scales = tensor_of(f16, {2, 1}, {1, 2}), zero_points = tensor_of(u4, {2, 1}, {8, 3});
  const Tensor order = tensor_of(s32, {4, 1}, {1, 2, 3, 0}), tensor_scale = tensor_of(f32, {1, 1}, {0.5});
  OperandView b = {codes, scales, {2, 1}};
  b.zero_points = zero_points.view();
  b.tensor_scale = tensor_scale.view();
  b.order = order.view();
  EXPECT_EQ(result_of({.m = 1, .n = 1, .k = 4}, {.a = a, .b = b}, {1, 1}), Values{(10 + 200 - 6000 + 24) / 2.0});
}

TEST(ReferenceValues, OfSparseOperands) {
  const Tensor b = tensor_of(f32, {6, 1}, {1, 10, 100, 1e3, 1e4, 1e5});
  const auto product = [&](const Tensor& kept, double nibbles) {
    const Tensor positions = tensor_of(DataType::u32, {1, 1}, {nibbles});
    OperandView a = kept;
    a.positions = positions.view();
    return result_of({.m = 1, .n = 1, .k = 6}, {.a = a, .b = b}, {1, 1});
  };
  EXPECT_EQ(product(tensor_of(f16, {1, 4}, {1, 2, 3, 4}), 0x4444444d), Values{432010});
  EXPECT_EQ(product(tensor_of(tf32, {1, 3}, {1, 2, 3}), 0x44444e4e), Values{300210});
}

TEST(ReferenceValues, OfBitsAndOfIntegersThatWrap) {
  const Tensor a = tensor_of(b1, {1, 5}, {1, 1, 0, 0, 1}), b = tensor_of(b1, {5, 1}, {1, 0, 1, 0, 0});
  EXPECT_EQ(result_of({.m = 1, .n = 1, .k = 5}, {.a = a, .b = b}, {1, 1}, s32), Values{1});
  EXPECT_EQ(result_of({.m = 1, .n = 1, .k = 5, .math = Math::xor_count}, {.a = a, .b = b}, {1, 1}, s32), Values{3});

  const Tensor largest = tensor_of(DataType::u8, {1, 1}, {255});
  const TensorView row = {largest.view().data, DataType::u8, {1, 40001}, {0, 0}};
  EXPECT_EQ(result_of({.m = 1, .n = 1, .k = 40001}, {.a = row, .b = row.transposed()}, {1, 1}, s32),
            Values{40001.0 * 255 * 255 - 0x1p32});
}

TEST(ReferenceValues, OfComplexAndStructuredMatrices) {
  const Tensor x = tensor_of(cf32, {1, 1}, {1, 2}), y = tensor_of(cf32, {1, 1}, {3, 4});
  const GemmProblem single = {.m = 1, .n = 1, .k = 1};
  EXPECT_EQ(result_of(single, {.a = x, .b = y}, {1, 1}, cf32), (Values{-5, 10}));
  EXPECT_EQ(result_of(single, {.a = OperandView(x).conjugated(), .b = y}, {1, 1}, cf32), (Values{11, -2}));
  EXPECT_EQ(
      result_of(single, {.a = x, .b = OperandView(y).conjugated(), .c = x.view(), .alpha = {0, 1}, .beta = {1, -1}},
                {1, 1}, cf32),
      (Values{1, 12}));

  const Tensor lower = tensor_of(cf32, {2, 2}, {1, 5, unread, unread, 2, 3, 4, 6});
  const Tensor identity = tensor_of(cf32, {2, 2}, {1, 0, 0, 0, 0, 0, 1, 0});
  for (const auto& [structure, whole] : {std::pair{Structure::symmetric, Values{1, 5, 2, 3, 2, 3, 4, 6}},
                                         {Structure::hermitian, {1, 0, 2, -3, 2, 3, 4, 0}},
                                         {Structure::triangular, {1, 5, 0, 0, 2, 3, 4, 6}},
                                         {Structure::unit_triangular, {1, 0, 0, 0, 2, 3, 1, 0}}}) {
    OperandView view = lower;
    view.form = {structure};
    EXPECT_EQ(result_of({.m = 2, .n = 2, .k = 2}, {.a = view, .b = identity}, {2, 2}, cf32), whole);
    EXPECT_EQ(result_of({.m = 2, .n = 2, .k = 2}, {.a = identity, .b = view}, {2, 2}, cf32), whole);
  }

  const Tensor p = tensor_of(cf32, {2, 2}, {1, 2, 3, 4, 5, 6, 7, 8});
  const auto with_transpose = [&](Form form) {
    return result_of({.m = 2, .n = 2, .k = 2, .d = {.form = form}, .adds_transpose = true},
                     {.a = p, .b = identity, .alpha = {0, 1}}, {2, 2}, cf32);
  };
  EXPECT_EQ(with_transpose({Structure::symmetric}), (Values{-4, 2, untouched, untouched, -10, 8, -16, 14}));
  EXPECT_EQ(with_transpose({Structure::hermitian, Triangle::upper}),
            (Values{-4, 0, -10, -2, untouched, untouched, -16, 0}));
}

using Fault = std::function<void(GemmProblem&, GemmArguments&)>;

// The reference plays an engine that misreads the call.
reference::Verdict verdict_on(const GemmCase& gemm, const Fault& fault,
                              Accumulation accumulation = Accumulation::tensor_cores) {
  GemmTensors tensors(gemm, Device::host());
  GemmProblem problem = gemm.problem;
  GemmArguments arguments = tensors.arguments();
  fault(problem, arguments);
  reference::gemm(problem, arguments);
  return tensors.verify(accumulation);
}

void expect_noticed(GemmCase gemm, const Fault& fault, const char* phrase = "wrong") {
  for (const Numbers numbers : {Numbers::whole, Numbers::gaussian}) {
    gemm.numbers = numbers;
    const reference::Verdict right = verdict_on(gemm, [](GemmProblem&, GemmArguments&) {}),
                             wrong = verdict_on(gemm, fault);
    EXPECT_TRUE(right.passed) << right.summary;
    EXPECT_FALSE(wrong.passed) << describe(gemm);
    EXPECT_THAT(wrong.summary, HasSubstr(phrase));
  }
}

TEST(VerifyFamilies, NoticesARowInTheWrongGroupOrInNone) {
  for (const Grouping kind : {row_ends, row_counts, depth_ends}) {
    const GemmCase gemm = {
        .problem =
            {.m = 40, .n = 9, .k = 40, .batch_count = 3, .a = {e4m3}, .b = {e4m3}, .d = {bf16}, .groups = Groups{kind}},
        .groups = {10, 25, 38}};
    const auto with_ends = [](const Values& ends) {
      return [table = tensor_of(s32, {3}, ends)](GemmProblem&, GemmArguments& arguments) {
        arguments.groups = table.view();
      };
    };
    expect_noticed(gemm, with_ends({10, 24, 38}));
    expect_noticed(gemm, with_ends({10, 25, 37}));
  }
  const Tensor too_long = tensor_of(s32, {1}, {8});
  expect_noticed(
      {.problem = {.m = 9, .n = 9, .k = 0, .groups = Groups{}}, .groups = {7}},
      [&](GemmProblem&, GemmArguments& arguments) { arguments.groups = too_long.view(); },
      "row 7, column 0) is not to be written");
}

TEST(VerifyFamilies, NoticesAnIgnoredGatherScatterOrOrder) {
  const GemmCase gemm = {.problem = {.m = 20,
                                     .n = 9,
                                     .k = 32,
                                     .batch_count = 2,
                                     .b = {.is_reordered = true},
                                     .groups = Groups{.gather = RowIndices{20}, .scatter = RowIndices{20}}},
                         .groups = {8, 20}};
  expect_noticed(gemm, [](GemmProblem& problem, GemmArguments&) { problem.groups->gather.reset(); });
  expect_noticed(gemm, [](GemmProblem& problem, GemmArguments&) { problem.groups->scatter.reset(); });
  expect_noticed(gemm, [](GemmProblem&, GemmArguments& arguments) { arguments.b.order.reset(); });
}

TEST(VerifyFamilies, NoticesOneZeroPointThatIsOffByOne) {
  const Operand weights = {u4, Layout::column_major, BlockScales{{128, 1}, Layout::row_major, f16}, u4};
  const Tensor changed(u4, {8, 8});
  expect_noticed(
      {.problem = {.m = 16, .n = 8, .k = 1024, .a = {f16}, .b = weights, .d = {bf16}}},
      [&](GemmProblem&, GemmArguments& arguments) {
        Values values = read_values(*arguments.b.zero_points);
        values[27] += values[27] > 0 ? -1 : 1;
        write_values(values, changed);
        arguments.b.zero_points = changed.view();
      },
      "columns 3-3");
}

TEST(VerifyFamilies, NoticesADroppedConjugation) {
  for (const Math math : {Math::standard, Math::three_products}) {
    const Operand conjugated = {.type = cf32, .form = {.conjugated = true}, .is_planar = true};
    const GemmCase gemm = {
        .problem = {.m = 7, .n = 9, .k = 200, .a = conjugated, .b = conjugated, .d = {cbf16}, .math = math},
        .imaginary_alpha = 0.5};
    expect_noticed(gemm, [](GemmProblem&, GemmArguments& arguments) { arguments.a.form.conjugated = false; });
    expect_noticed(gemm, [](GemmProblem&, GemmArguments& arguments) { arguments.b.form.conjugated = false; });
    expect_noticed(gemm, [](GemmProblem&, GemmArguments& arguments) { arguments.alpha = std::conj(arguments.alpha); });
  }
}

TEST(VerifyFamilies, NoticesTheWrongTriangle) {
  const Operand hermitian = {.type = cf32, .form = {Structure::hermitian}};
  const GemmCase operand = {.problem = {.m = 9, .n = 5, .k = 9, .a = hermitian, .b = {cf32}, .d = {cf32}}};
  expect_noticed(operand, [](GemmProblem&, GemmArguments& arguments) { arguments.a.form.triangle = Triangle::upper; });
  expect_noticed(operand,
                 [](GemmProblem&, GemmArguments& arguments) { arguments.a.form.structure = Structure::symmetric; });

  const GemmCase result = {.problem = {.m = 9, .n = 9, .k = 5, .d = {.form = {Structure::symmetric}}}};
  expect_noticed(result, [](GemmProblem& problem, GemmArguments&) { problem.d.form.triangle = Triangle::upper; });
  expect_noticed(
      result, [](GemmProblem& problem, GemmArguments&) { problem.d.form = {}; },
      "row 0, column 1) is not to be written");
  expect_noticed(result, [](GemmProblem& problem, GemmArguments&) { problem.adds_transpose = true; });
}

TEST(VerifyFamilies, AllowsEachMathItsOwnRoundingOfOperandsAndNoMore) {
  const auto passes = [](DataType type, Math math, DataType rounded_to, Numbers numbers) {
    const Tensor a(rounded_to, {12, 512}), b(rounded_to, {512, 12});
    const GemmCase gemm = {.problem = {.m = 12, .n = 12, .k = 512, .a = {type}, .b = {type}, .d = {type}, .math = math},
                           .numbers = numbers};
    return verdict_on(gemm,
                      [&](GemmProblem&, GemmArguments& arguments) {
                        convert(arguments.a.data, a);
                        convert(arguments.b.data, b);
                        arguments.a = a;
                        arguments.b = b;
                      })
        .passed;
  };
  for (const Numbers numbers : {Numbers::gaussian, Numbers::positive})
    EXPECT_TRUE(passes(f32, Math::tf32, tf32, numbers));
  EXPECT_FALSE(passes(f32, Math::tf32, e5m2, Numbers::gaussian));
  EXPECT_FALSE(passes(f32, Math::three_tf32, tf32, Numbers::gaussian));
  EXPECT_FALSE(passes(f32, Math::standard, tf32, Numbers::gaussian));
  EXPECT_FALSE(passes(f64, Math::standard, f32, Numbers::gaussian));
}

TEST(VerifyFamilies, AllowsSumsInF16OnlyOnRequest) {
  for (const Numbers numbers : {Numbers::gaussian, Numbers::positive, Numbers::positive_whole}) {
    GemmProblem problem = {
        .m = 6, .n = 6, .k = 2048, .a = {f16}, .b = {f16, Layout::column_major}, .math = Math::f16_sums};
    const GemmTensors tensors({.problem = problem, .numbers = numbers}, Device::host());
    const GemmArguments& arguments = tensors.arguments();
    const Values a = read_values(arguments.a.data), b = read_values(arguments.b.data.transposed());
    Values sums(36);
    for (std::int64_t place = 0; place < 36; ++place) {
      for (std::int64_t l = 0; l < problem.k; ++l) {
        sums[place] += a[place / 6 * problem.k + l] * b[place % 6 * problem.k + l];
        if (l % 16 == 15)
          sums[place] = convert(Scalar::of(sums[place]), f16, {.rounding = Rounding::toward_zero}).real();
      }
    }
    write_values(sums, arguments.d);
    const reference::Verdict verdict = reference::verify(problem, arguments, Accumulation::tensor_cores);
    EXPECT_TRUE(verdict.passed) << verdict.summary;
    problem.math = Math::standard;
    EXPECT_FALSE(reference::verify(problem, arguments, Accumulation::tensor_cores).passed);
  }
}

TEST(VerifyFamilies, DemandsEveryBitOfIntegerSumsBeyondF32) {
  const GemmProblem problem = {
      .m = 3, .n = 3, .k = 8192, .a = {DataType::u8}, .b = {DataType::u8}, .d = {s32}, .epilogue = "acc * 3 + 1"};
  GemmTensors tensors({problem}, Device::host());
  reference::gemm(problem, tensors.arguments());
  EXPECT_TRUE(tensors.verify(Accumulation::tensor_cores).passed);
  void* const d = tensors.arguments().d.data;
  ASSERT_GT(load_element(s32, d, 4), 0x1p28);
  store_element(s32, d, 4, load_element(s32, d, 4) + 1);
  EXPECT_THAT(tensors.verify(Accumulation::tensor_cores).summary, HasSubstr("1 of 9 elements are wrong"));
}

}  // namespace
}  // namespace stiletto
