// Epilogues without a product, against the reference.
#include <cmath>
#include <limits>

#include "gemm/trials.h"
#include "numeric/types.h"
#include "support/applications.h"
#include "support/backends.h"

namespace stiletto {
namespace {

class Applying : public OnEachBackend {
 protected:
  void add(const GemmCase& application, int sm_limit = 0) {
    trials.add(application, {Operation(application.problem, {.backend = GetParam(), .sm_limit = sm_limit})});
  }

  // The reference is slow, and the CPU has no tiles that more rows would reach.
  static std::int64_t many_rows(std::int64_t columns) { return GetParam() == Backend::cpu || columns > 5000 ? 3 : 300; }

  static Application of_singles(const std::string& text, std::int64_t columns) {
    return {"", text, columns, 0, {{"x", DataType::f32, InputShape::full}}};
  }

  Trials trials;
};
RUN_ON_EACH_BACKEND(Applying);

TEST_P(Applying, EveryKindOfGraphOnPackedTensors) {
  for (const Application& application : applications())
    add({.problem = application.problem(many_rows(application.columns)), .numbers = Numbers::gaussian});
  trials.expect_right_and_repeatable();
}

TEST_P(Applying, EveryKindOfGraphOnOddBatchesAndFewSms) {
  std::uint64_t seed = 0;
  for (const Application& application : applications())
    add({.problem = application.problem(application.columns > 1000 ? 2 : 37, 3),
         .spacing = Spacing::odd,
         .shares_operands = true,
         .seed = ++seed},
        2);
  trials.expect_right_and_repeatable();
}

TEST_P(Applying, ReductionsOfLongRowsAndColumns) {
  add({of_singles("sum(x)", 60001).problem(1)});
  add({of_singles("sum(x, axis=-1)", 270001).problem(2)});
  add({of_singles("return sum(x, axis=-2), amax(x)", 3).problem(70001)});
  add({of_singles("sum(x, axis=-2)", 520).problem(512)});
  trials.expect_right_and_repeatable();
}

TEST_P(Applying, AReductionOfNothingIsItsIdentity) {
  const std::string text = "return sum(x, axis=-1), prod(x, axis=-2), max(x)";
  add({of_singles(text, 0).problem(5)});
  add({of_singles(text, 5).problem(0)});
  trials.expect_right_and_repeatable();
}

TEST_P(Applying, ColumnMajorTensors) {
  for (const std::string text : {"x + 1", "quantize(x, e4m3, block=(1, 32))", "x - mean(x, axis=-1)"}) {
    GemmProblem problem = of_singles(text, 1100).problem(70);
    problem.inputs.front().layout = problem.d.layout = Layout::column_major;
    if (text.starts_with("quantize")) problem.d.type = DataType::e4m3;
    add({.problem = problem, .numbers = Numbers::gaussian});
  }
  trials.expect_right_and_repeatable();
}

TEST_P(Applying, TheWeightedCombineOfExperts) {
  add({combine_by_lookups(8, 1100, 40).problem(19)});
  for (const std::int64_t experts : {2, 8, 13}) add({combine_down_columns(2052).problem(experts, 5)});
  add({combine_down_columns(100).problem(6, 5)});
  trials.expect_right_and_repeatable();
}

TEST_P(Applying, GroupsOfRows) {
  const std::vector<EpilogueInput> inputs = {{"x", DataType::bf16, InputShape::full},
                                             {"bias", DataType::f32, InputShape::per_column}};
  const Application cases[] = {
      {"", "return dropout(x + bias, 0.5, 3) + row(), bias * 2", 1030, 0, inputs},
      {"", "y = x + bias; return y - max(y, axis=-1), quantize(y, e4m3, block=(1, 32))", 520, 0, inputs},
      {"", "y = x * bias; return y - max(y, axis=-2), sum(y, axis=-2), amax(y), sum(y, axis=-1)", 72, 0, inputs}};
  const Groups kinds[] = {{.kind = Grouping::row_ends, .scatter = RowIndices{400}},
                          {.kind = Grouping::row_labels, .type = DataType::s64, .multiple = 6},
                          {.kind = Grouping::row_counts}};
  std::uint64_t seed = 0;
  const auto add_grouped = [&](const Application& application, const Groups& groups, std::int64_t rows,
                               std::int64_t count) {
    GemmCase grouped{.problem = beside_a_product(application, rows, count), .seed = ++seed};
    grouped.problem.groups = groups;
    grouped.has_hostile_indices = seed % 4 == 0;
    add(grouped, seed % 5 == 0 ? 2 : 0);
  };
  for (const Groups& groups : kinds) {
    const bool has_many = groups.kind != Grouping::row_counts;
    for (const Application& application : cases)
      add_grouped(application, groups, has_many ? many_rows(0) + 20 : 21, has_many ? 37 : 3);
    for (const std::int64_t rows : {0, 1, 9}) add_grouped(cases[2], groups, rows, 3);
  }
  add_grouped(cases[2], {}, 10 * many_rows(0), 2);
  trials.expect_right_and_repeatable();
}

TEST_P(Applying, AWrittenTriangle) {
  for (const Triangle triangle : {Triangle::lower, Triangle::upper}) {
    const std::int64_t side = triangle == Triangle::lower ? many_rows(0) + 14 : 37;
    GemmProblem problem = beside_a_product(of_singles("return x + row(), bf16(x)", side), side, 2);
    problem.d.form = {Structure::symmetric, triangle};
    add({.problem = problem, .spacing = triangle == Triangle::lower ? Spacing::padded : Spacing::odd});
  }
  trials.expect_right_and_repeatable();
}

TEST_P(Applying, GraphsInF64) {
  const char* const texts[] = {"return exp(x) + log(abs(x)), tanh(x) / 3, sigmoid(x), erf(x), gelu(x), rsqrt(x * x)",
                               "e = exp(x - max(x, axis=-1)); e / sum(e, axis=-1) * gain",
                               "return sum(x, axis=-2), min(x), mean(x, axis=-1, block=16)",
                               "return dropout(f32(x), 0.25, 7) + column(), quantize(x, e4m3, block=(1, 32))"};
  for (const std::string text : texts) {
    GemmProblem problem = Application{"", text, 600, 0, {{"x", DataType::f64, InputShape::full}}}.problem(many_rows(0));
    if (text.ends_with("gain")) problem.inputs.push_back({"gain"});
    problem.d.type = DataType::f64;
    add({.problem = problem, .numbers = Numbers::gaussian});
  }
  trials.expect_right_and_repeatable();
}

// By way of F32, a number just beside a tie would round twice.
TEST_P(Applying, AnF64GraphLoadsExactlyAndRoundsOnceAsConvertDoes) {
  using enum DataType;
  std::vector<double> numbers = {0, 1e300, 1e-300, std::numeric_limits<double>::infinity(), std::nan("")};
  for (int bits = 1; bits < 66; ++bits)
    for (const double nudge : {-0x1p-45, 0.0, 0x1p-45})
      for (const double number : {1 + std::ldexp(1, -bits) + nudge, (std::ldexp(1, bits) - 0.5) * (1 + nudge)})
        numbers.insert(numbers.end(), {number, -number});
  const Extents shape = {1, std::ssize(numbers)};
  const auto make = [&](DataType type) { return Tensor(type, shape, Layout::row_major, device()); };
  const TensorView given = packed_view(numbers.data(), f64, shape);
  const Tensor x = make(f64);
  copy(given, x);
  const auto expect_as_converted = [&](const Tensor& actual, DataType type, Rounding rounding) {
    const Tensor converted(type, shape);
    convert(given, converted, {.rounding = rounding});
    const std::vector<double> found = read_values(actual), expected = read_values(converted);
    for (std::size_t i = 0; i < numbers.size(); ++i)
      if (!std::isnan(found[i]) || !std::isnan(expected[i])) {
        ASSERT_EQ(found[i], expected[i]) << fmt::format("{:a} in {}, {}", numbers[i], name_of(type), name_of(rounding));
      }
  };
  for (const std::vector<DataType>& types :
       {std::vector{f32, bf16, f16, e4m3, s8}, std::vector{s32, u32, s64, u64, tf32}}) {
    std::string text = "return f64(x)";
    std::vector<Tensor> outputs = {make(f64)};
    for (const DataType type : types) {
      text += fmt::format(", {0}(x), f64({0}(x)), {0}(x, rounding=toward_zero)", identifier_of(type));
      outputs.insert(outputs.end(), {make(type), make(f64), make(type)});
    }
    apply(text, {{"x", x.view()}}, {outputs.begin(), outputs.end()});
    for (std::size_t i = 1; i < outputs.size(); ++i)
      expect_as_converted(outputs[i], types[(i - 1) / 3], i % 3 == 0 ? Rounding::toward_zero : Rounding::nearest_even);
  }
}

// Each call reads what the one before it wrote, which on a GPU is still running when it starts.
TEST_P(Applying, CallsInAChainSeeEachOthersResults) {
  const Tensor first(DataType::f32, {16, 7168}, Layout::row_major, device()),
      second(DataType::f32, {16, 7168}, Layout::row_major, device());
  fill(first, Distribution::constant(0));
  for (int i = 0; i < 50; ++i) {
    apply("max(x, axis=-1) + x * 0 + 1", {{"x", first.view()}}, {second.view()});
    apply("x + 1", {{"x", second.view()}}, {first.view()});
  }
  fill(second, Distribution::constant(100));
  EXPECT_TRUE(bytes_of(first.view()) == bytes_of(second.view()));
}

TEST_P(Applying, ARowsBitsDoNotDependOnTheOtherRowsOrOnItsAddress) {
  const auto row_at = [](const TensorView& view, std::int64_t offset, std::int64_t columns) {
    return packed_view(static_cast<float*>(view.data) + offset, view.type, {1, columns}, Layout::row_major,
                       view.device);
  };
  for (const std::int64_t columns : {100, 7168, 12000}) {
    const Tensor x(DataType::f32, {9, columns}, Layout::row_major, device()),
        shifted(DataType::f32, {1, columns + 1}, Layout::row_major, device());
    const Tensor all(DataType::f32, {9, 1}, Layout::row_major, device()),
        one(DataType::f32, {1, 1}, Layout::row_major, device());
    fill(x, Distribution::gaussian(0, 1));
    const TensorView row = row_at(shifted, 1, columns);
    copy(row_at(x, 4 * columns, columns), row);
    apply("sum(x, axis=-1)", {{"x", x.view()}}, {all.view()});
    apply("sum(x, axis=-1)", {{"x", row}}, {one.view()});
    EXPECT_EQ(bytes_of(one.view()), bytes_of(row_at(all, 4, 1))) << columns << " columns";
  }
}

}  // namespace
}  // namespace stiletto
