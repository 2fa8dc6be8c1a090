// docs/support.md says what the planners say, and every cell that it calls served gives the right result.
#include "gemm/support_matrix.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <initializer_list>
#include <ostream>
#include <set>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "gemm/plan_kinds.h"
#include "gemm/support_page.h"
#include "gemm/sweep.h"
#include "gemm/trials.h"
#include "library/backend.h"
#include "runtime/files.h"
#include "support/backends.h"
#include "support/cards.h"

namespace stiletto {

// NOLINTNEXTLINE(misc-use-internal-linkage): GoogleTest looks for it in the namespace of the type.
void PrintTo(const MatrixColumn& column, std::ostream* stream) { *stream << column.name; }

namespace {

constexpr std::string_view support_page =
#include "support_page.inc"
    ;

TEST(SupportPage, IsCurrent) {
  constexpr std::string_view marker = "<!-- The rest is generated: see testing.md. -->\n\n";
  ASSERT_NE(support_page.find(marker), std::string_view::npos);
  const std::string current =
      std::string(support_page.substr(0, support_page.find(marker) + marker.size())) + support_table();
  if (const char* path = std::getenv("STILETTO_WRITE_PAGE")) return write_file_atomically(path, current);
  EXPECT_EQ(std::string(support_page), current)
      << "docs/support.md is stale. Write it anew, and read what changed:\n"
         "  STILETTO_WRITE_PAGE=docs/support.md build/tests/gemm_tests --gtest_filter='SupportPage.*'";
}

std::vector<Operation> offers_of(const RandomCase& cell, Backend backend) {
  PlanOptions options = cell.planning;
  options.backend = backend;
  return Manifest(cell.gemm.problem, options).operations();
}

RandomCase cell_named(std::string_view row, std::string_view column) {
  const auto rows = matrix_rows();
  const auto columns = matrix_columns();
  const auto found_row = std::ranges::find(rows, row, &MatrixRow::title);
  const auto found_column = std::ranges::find(columns, column, &MatrixColumn::name);
  if (found_row == rows.end() || found_column == columns.end()) throw std::out_of_range("there is no such cell");
  return cell_of(*found_row, *found_column);
}

class EveryCell : public testing::TestWithParam<MatrixColumn> {
 protected:
  // The page shows the refused cells, and so its test notices when one more is.
  static void expect_right_on(Backend backend) {
    Trials trials;
    for (const MatrixRow& row : matrix_rows()) {
      const RandomCase cell = cell_of(row, GetParam());
      std::set<std::string> engines;
      std::vector<Operation> best;
      for (const Operation& operation : offers_of(cell, backend))
        if (engines.insert(operation.kernel().engine).second) best.push_back(operation);
      if (!best.empty()) trials.add(cell.gemm, best);
    }
    trials.expect_right_and_repeatable();
  }
};
INSTANTIATE_TEST_SUITE_P(, EveryCell, testing::ValuesIn(matrix_columns().begin(), matrix_columns().end()),
                         testing::PrintToStringParamName());

TEST_P(EveryCell, IsRightOnTheCpu) { expect_right_on(Backend::cpu); }

TEST_P(EveryCell, IsRightOnEachGpuEngine) {
  SKIP_WITHOUT_GPU();
  expect_right_on(Backend::cuda);
}

// The cells run only each engine's best plan. Where features meet, every kind of plan has code of its own for that.
class Compositions : public OnEachBackend {
 protected:
  static void expect_every_kind_to_be_right(std::string_view column, std::initializer_list<std::string_view> rows,
                                            std::initializer_list<SplitK> splits) {
    Trials trials;
    for (const std::string_view row : rows) {
      RandomCase cell = cell_named(row, column);
      cell.gemm.numbers = Numbers::gaussian;
      cell.gemm.spacing = Spacing::padded;
      for (const SplitK split : splits) {
        cell.planning.split_k = split;
        trials.add(cell.gemm, of_every_kind(offers_of(cell, GetParam()), splits.size() > 1 ? 2 : 5));
      }
    }
    trials.expect_right_and_repeatable();
  }
};
RUN_ON_EACH_BACKEND(Compositions);

TEST_P(Compositions, GroupsWithNarrowWeightsAndAQuantizingEpilogue) {
  expect_every_kind_to_be_right("GroupsThatQuantize", {"BF16 × U4, with zero points", "BF16 × MXFP4"},
                                {SplitK::automatic});
}

TEST_P(Compositions, EverySplitOfKWithReductions) {
  expect_every_kind_to_be_right("SplitWithReductions", {"BF16", "FP8, in blocks of 128"},
                                {SplitK::serial, SplitK::parallel, SplitK::stream});
}

TEST_P(Compositions, AConvolutionOfFp8ThatGivesFp8AndItsLargestValue) {
  Trials trials;
  for (const std::string_view pass : {"Forward", "DataGradient", "WeightGradient"}) {
    RandomCase cell = cell_named("FP8, a scale per tensor", pass);
    cell.gemm.problem.epilogue = "y = relu(acc + bias); e4m3(y), amax(y)";
    cell.gemm.problem.inputs = {{"bias", DataType::bf16, InputShape::per_column}};
    cell.gemm.problem.d.type = DataType::e4m3;
    cell.gemm.alpha = 1.0 / 64;
    trials.add(cell.gemm, of_every_kind(offers_of(cell, GetParam()), 3));
  }
  trials.expect_right_and_repeatable();
}

TEST(EveryPairOfTypes, IsRightOnTheCpuAndHasPlansForGpus) {
  using enum DataType;
  constexpr DataType types[] = {f64, f32, tf32, f16,          bf16, e4m3, e5m2, e2m3, e3m2, e2m1,  ue8m0, ue4m3,
                                s8,  s4,  s2,   DataType::u8, u4,   u2,   b1,   cf64, cf32, ctf32, cf16,  cbf16};
  for (const DataType a : types) {
    for (const DataType b : types) {
      const GemmCase gemm = {
          {.m = 3, .n = 8, .k = 16, .a = {a}, .b = {b}, .d = {is_complex(a) || is_complex(b) ? cf64 : f64}}};
      SCOPED_TRACE(describe(gemm));
      const reference::Verdict verdict =
          GemmTensors(gemm, Device::host()).run_and_verify(Operation(gemm.problem, {.backend = Backend::cpu}));
      EXPECT_TRUE(verdict.passed) << verdict.summary;
      for (const GpuProperties* card : {&h100_properties(), &a100})
        EXPECT_FALSE(offers_on(*card, lower(gemm.problem), {}).plans.empty()) << card->name;
    }
  }
}

TEST(EveryCellsKernels, DISABLED_CompileForAnH100) {
  std::vector<KernelSource> sources;
  for (const MatrixRow& row : matrix_rows()) {
    for (const MatrixColumn& column : matrix_columns()) {
      const RandomCase cell = cell_of(row, column);
      if (offers_of(cell, Backend::cpu).empty()) continue;
      std::set<std::string> engines;
      for (const auto& plan : offers_for_h100(cell.gemm.problem, cell.planning))
        if (engines.insert(plan->describe().engine).second)
          for (const KernelSource& source : plan->sources()) sources.push_back(source);
    }
  }
  compile_ahead(sources);
}

}  // namespace
}  // namespace stiletto
