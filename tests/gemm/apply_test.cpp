// Epilogues without a product, against the reference.
#include "gemm/trials.h"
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
