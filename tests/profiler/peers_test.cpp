// The peers. Most of what cuBLASLt is told can be checked without a GPU.

#include <gmock/gmock.h>

#include <cmath>
#include <cstddef>
#include <future>

#include "peers/cublaslt_translation.h"
#include "profiler/workload.h"
#include "reference/verify.h"
#include "support/commands.h"
#include "support/errors.h"
#include "support/gpu.h"
#include "support/signatures.h"

#if __has_include(<cublasLt.h>)
#include <cublasLt.h>
#endif

namespace stiletto::peers::cublaslt {
namespace {

using profiler::Workload;

const GemmProblem plain = {.m = 5, .n = 6, .k = 7, .a = {DataType::bf16}, .b = {DataType::bf16}, .d = {DataType::bf16}};

// Where cuBLASLt's manual says that the scale of an element lies, `row` being its place across K.
std::int64_t scale_offset(ScaleMode mode, std::int64_t row, std::int64_t rows, std::int64_t depth, std::int64_t k) {
  if (mode == ScaleMode::scalar) return 0;
  if (mode == ScaleMode::outer_vector) return row;
  if (mode == ScaleMode::vector_128) return depth / 128 * rows + row;
  return row / 128 * ((k + 511) / 512 * 4) + depth / 128;
}

// Does to the memory of F32 or FP8 arguments what that manual says a call does.
void emulate(const Translation& call, const GemmArguments& arguments, std::int64_t k) {
  const auto reader_of = [&](const Factor& factor, Transpose k_contiguous, std::int64_t rows) {
    const TensorView& view = (factor.is_our_a ? arguments.a : arguments.b).data;
    const auto memory = read_values(packed_view(view.data, view.type, {factor.stored.rows * factor.stored.columns}));
    const auto scales = factor.scale_mode ? arrange_scales(factor, arguments) : std::vector<float>();
    return [=](std::int64_t row, std::int64_t depth) {
      const std::int64_t stride = factor.stored.rows;
      return memory.at(factor.transpose == k_contiguous ? row * stride + depth : depth * stride + row) *
             (factor.scale_mode ? scales.at(scale_offset(*factor.scale_mode, row, rows, depth, k)) : 1);
    };
  };
  const auto first = reader_of(call.first, Transpose::yes, call.result.rows);
  const auto second = reader_of(call.second, Transpose::no, call.result.columns);
  std::vector<double> result;
  for (std::int64_t column = 0; column < call.result.columns; ++column) {
    for (std::int64_t row = 0; row < call.result.rows; ++row) {
      double& sum = result.emplace_back();
      for (std::int64_t depth = 0; depth < k; ++depth) sum += first(row, depth) * second(column, depth);
    }
  }
  write_values(result, packed_view(arguments.d.data, arguments.d.type, {std::ssize(result)}));
}

void expect_translated_faithfully(const GemmProblem& problem) {
  const Workload workload(problem, Device::host());
  emulate(translate(problem), workload.arguments(), problem.k);
  const auto verdict = reference::verify(problem, workload.arguments(), reference::Accumulation::f32);
  EXPECT_TRUE(verdict.passed) << verdict.summary;
}

TEST(CublasLt, EveryLayoutBecomesTheSameProduct) {
  for (int bits = 0; bits < 8; ++bits) {
    SCOPED_TRACE(bits);
    GemmProblem problem = plain;
    problem.a.layout = static_cast<Layout>(bits & 1);
    problem.b.layout = static_cast<Layout>(bits >> 1 & 1);
    problem.d.layout = static_cast<Layout>(bits >> 2);
    expect_translated_faithfully(problem);
  }
}

TEST(CublasLt, EveryKindOfScalesIsArrangedAsItReadsThem) {
  const std::pair<Block, Block> blocks[] = {{Block::per_tensor(), Block::per_tensor()},
                                            {Block::per_row(), Block::per_column()},
                                            {Block::per_tensor(), Block::per_column()},
                                            {{1, 128}, {128, 128}},
                                            {{128, 128}, {128, 32}},
                                            {{64, 128}, {128, 1}},
                                            {{128, 128}, {128, 256}}};
  for (const auto& [a, b] : blocks) {
    for (const bool wide : {false, true}) {
      const GemmProblem problem = {.m = wide ? 3 : 130,
                                   .n = wide ? 260 : 3,
                                   .k = 130,
                                   .a = {DataType::e4m3, Layout::row_major, {{a, Layout::column_major}}},
                                   .b = {DataType::e5m2, Layout::column_major, {{b}}},
                                   .d = {DataType::f32, wide ? Layout::row_major : Layout::column_major}};
      expect_translated_faithfully(problem);
      const Translation call = translate(problem);
      EXPECT_TRUE(call.first.transpose == Transpose::yes && call.second.transpose == Transpose::no);
      EXPECT_FALSE(call.first.scale_mode == ScaleMode::block_128x128 &&
                   call.second.scale_mode == call.first.scale_mode);
    }
  }
}

GemmProblem with_bias(const std::string& epilogue, InputShape shape = InputShape::per_column) {
  GemmProblem problem = plain;
  problem.epilogue = epilogue;
  problem.inputs = {{"b", DataType::bf16, shape}};
  return problem;
}

TEST(CublasLt, OnlyItsOwnEpiloguesAreFused) {
  EXPECT_EQ(translate(plain).epilogue, Epilogue::none);
  EXPECT_EQ(translate(with_bias("b + acc")).epilogue, Epilogue::bias);
  EXPECT_EQ(translate(with_bias("x = acc + b; relu(x)")).epilogue, Epilogue::relu_bias);
  EXPECT_EQ(translate(with_bias("gelu_tanh(acc+b)")).epilogue, Epilogue::gelu_bias);
  for (const GemmProblem& problem :
       {with_bias("gelu(acc + b)"), with_bias("relu(acc) + b"), with_bias("acc + b", InputShape::per_row)})
    EXPECT_TRUE(fails_with(Status::not_supported, {"cannot fuse"}, [&] { translate(problem); })) << problem.epilogue;
}

TEST(CublasLt, ItsGeluMayUseTheHardwaresTanhButNothingCoarser) {
  const GemmProblem computed = translate(with_bias("gelu_tanh(acc + b)")).computed;
  const Workload workload(computed, Device::host());
  const auto passes = [&](const std::string& epilogue) {
    reference::gemm(with_bias(epilogue), workload.arguments());
    return reference::verify(computed, workload.arguments(), reference::Accumulation::tensor_cores).passed;
  };
  EXPECT_TRUE(passes("gelu_tanh(acc + b)"));
  EXPECT_TRUE(passes("x = acc + b; gelu_tanh(x) + 0.5 * x * 0.00049"));
  EXPECT_FALSE(passes("x = acc + b; gelu_tanh(x) + 0.5 * x * 0.005"));
}

TEST(CublasLt, ItsArithmeticFollowsTheTypes) {
  using enum DataType;
  const struct {
    DataType operands, result;
    Math math;
    ComputeType compute;
    DataType factors;
  } cases[] = {{f32, f32, Math::three_tf32, ComputeType::f32, f32},
               {f32, f32, Math::tf32, ComputeType::tf32, f32},
               {ctf32, cf32, {}, ComputeType::tf32, cf32},
               {cf64, cf64, {}, ComputeType::f64, cf64},
               {f16, f16, Math::f16_sums, ComputeType::f16, f16},
               {f16, f16, {}, ComputeType::f32, f32},
               {s8, s32, {}, ComputeType::s32, s32},
               {s8, s8, {}, ComputeType::s32, f32}};
  for (const auto& [operands, result, math, compute, factors] : cases) {
    const GemmProblem problem = {.m = 4, .n = 4, .k = 4, .a = {operands}, .b = {operands}, .d = {result}, .math = math};
    EXPECT_FALSE(stand_in_for(problem)) << name_of(operands);
    EXPECT_EQ(translate(problem).compute_type, compute) << name_of(operands);
    EXPECT_EQ(translate(problem).factor_type, factors) << name_of(operands);
  }
}

TEST(CublasLt, ADenseProductStandsInForNarrowWeightsAndGroups) {
  GemmProblem dense = plain, experts = plain;
  dense.batch_count = experts.batch_count = 3;
  experts.m = 3 * dense.m;
  experts.b = {DataType::u4, dense.b.layout, {{{32, 1}}}, DataType::u4};
  experts.groups.emplace();
  EXPECT_EQ(stand_in_for(experts).value().problem, dense);
}

using Peers = CommandTest;

TEST_F(Peers, OpenBlasRunsEveryRoutineAndWidensNarrowTypes) {
  const std::string common = "--backend=cpu --compare=openblas --m=9 --n=10 --k=35 --profiling-iterations=1 ";
  rows_of("gemm", common + "--group_size=32");
  if (run.err.find("libopenblas.so.0 was not found; install OpenBLAS") != std::string::npos) GTEST_SKIP() << run.err;
  EXPECT_THAT(run.out, testing::HasSubstr("OpenBLAS multiplied the same values as plain matrices of f32"));
  const char* const cases[][2] = {
      {"gemm", "--A=f32,f64:column,e4m3 --B=*:row,*:column --D=*:row,*:column --beta=2 --m=1"},
      {"gemm", "--A=cf32,cf64:column --conjugate=none,both --alpha=2i --batch_count=2"},
      {"rank_k", "--A=cf32 --blas_mode=symmetric,hermitian --fill_mode=lower,upper --beta=2"},
      {"rank_2k", "--A=cf64 --blas_mode=symmetric,hermitian --C=*:column --alpha=2i"},
      {"trmm", "--A=f64 --side_mode=left,right --diag_type=unit,nonunit"},
      {"symm", "--A=cf32 --side_mode=left,right --blas_mode=symmetric,hermitian"}};
  for (const auto& [operation, flags] : cases) {
    const auto rows = rows_of(operation, common + flags);
    EXPECT_EQ(rows.at(1).at("Provider"), "OpenBLAS");
    for (const CsvRow& row : rows) EXPECT_EQ(row.at("Disposition"), "passed") << run.transcript();
  }
}

// Most of a process's time goes to starting CUDA, loading cuBLASLt and compiling, so they all run at once.
TEST_F(Peers, CublasIsComparedOnTheGpuInEveryTypeLayoutScaleModeAndEpilogue) {
  SKIP_WITHOUT_GPU();
  struct Comparison {
    std::string operation, flags;
    std::size_t problems;
    std::string suffix = {};  // Of the peer's kernel.
  };
  const std::string sizes = "--m=256 --n=384 --k=640 ", both_orders = " --D=bf16:row,bf16:column";
  const std::string biased = "--m=136 --n=264 --k=64 --input=bias=bf16[n] --epilogue=";
  std::vector<Comparison> comparisons = {
      {"gemm",
       "--m=136 --n=264 --k=200 --A=bf16:row,bf16:column --B=*:row,*:column --D=*:row,*:column --batch_count=1,3 "
       "--alpha=0.5 --beta=2",
       16},
      {"gemm", "--m=33 --n=65 --k=129 --A=f16,f32", 2},
      {"gemm", sizes + "--A=tf32,f64,s8,cf32,cf64", 5},
      {"gemm", sizes + "--group_size=128", 1, "_dense_bf16"},
      {"grouped_gemm", sizes + "--grouping=row_ends --size_distribution=zipf", 1, "_dense_bf16"},
      {"gemm", biased + "gelu_tanh(acc+bias)", 1},
      {"gemm", biased + "silu(acc+bias)", 1, "_without_epilogue"}};
  if (gpu_properties(0).compute_capability == 90) {
    comparisons.push_back(
        {"gemm", sizes + "--scales=none,tensor,row_column --A=e4m3 --fast_accumulation=false,true" + both_orders, 12});
    comparisons.push_back(
        {"blockwise_gemm", sizes + "--scale_vec_size_m=1,128 --scale_vec_size_n=1,128" + both_orders, 8});
  }

  const ScopedVariable fewer_threads("STILETTO_THREADS", "8");
  std::vector<std::future<ProgramRun>> runs(comparisons.size());
  for (std::size_t index = 0; index < runs.size(); ++index)
    runs[index] = std::async(std::launch::async, command,
                             "stiletto profile --compare=cublas --profiling-iterations=5 --sleep-duration=0 "
                             "--workspace-count=2 --operation=" +
                                 comparisons[index].operation + " " + comparisons[index].flags +
                                 " --output=" + path(std::to_string(index)));
  for (std::size_t index = 0; index < runs.size(); ++index) {
    const auto& [operation, flags, problems, suffix] = comparisons[index];
    run = runs[index].get();
    SCOPED_TRACE(flags + "\n" + run.transcript());
    EXPECT_EQ(run.status, 0);
    const std::vector<CsvRow> rows = csv_rows(std::to_string(index) + "." + operation + ".csv");
    EXPECT_EQ(rows.size(), 2 * problems);
    for (const CsvRow& row : rows) {
      EXPECT_EQ(row.at("Disposition"), "passed");
      EXPECT_NE(row.at("GFLOPs"), "");
      if (row.at("Provider") == "stiletto") continue;
      EXPECT_THAT(row.at("Operation"), testing::MatchesRegex("cublaslt_heuristic_[0-9]+" + suffix));
    }
  }
}

}  // namespace
}  // namespace stiletto::peers::cublaslt

#if CUBLAS_VERSION >= 120900

namespace stiletto {

using namespace peers::cublaslt;

template <>
inline constexpr bool stands_for<Descriptor, cublasLtMatmulDescOpaque_t> = true;
template <>
inline constexpr bool stands_for<MatrixLayout, cublasLtMatrixLayoutOpaque_t> = true;
template <>
inline constexpr bool stands_for<Preference, cublasLtMatmulPreferenceOpaque_t> = true;
template <>
inline constexpr bool stands_for<Algorithm, cublasLtMatmulAlgo_t> = true;
template <>
inline constexpr bool stands_for<Heuristic, cublasLtMatmulHeuristicResult_t> = true;

TEST(CublasLt, DeclarationsMatchItsHeader) {
#define SAME_CALL(ours, theirs) EXPECT_TRUE((is_called_alike<decltype(Api::ours), decltype(&(theirs))>)) << #theirs
#define SAME_VALUE(ours, theirs) EXPECT_EQ(static_cast<int>(ours), static_cast<int>(theirs))
  SAME_CALL(status_name, cublasLtGetStatusName);
  SAME_CALL(create, cublasLtCreate);
  SAME_CALL(destroy, cublasLtDestroy);
  SAME_CALL(create_descriptor, cublasLtMatmulDescCreate);
  SAME_CALL(set_descriptor, cublasLtMatmulDescSetAttribute);
  SAME_CALL(destroy_descriptor, cublasLtMatmulDescDestroy);
  SAME_CALL(create_layout, cublasLtMatrixLayoutCreate);
  SAME_CALL(set_layout, cublasLtMatrixLayoutSetAttribute);
  SAME_CALL(destroy_layout, cublasLtMatrixLayoutDestroy);
  SAME_CALL(create_preference, cublasLtMatmulPreferenceCreate);
  SAME_CALL(set_preference, cublasLtMatmulPreferenceSetAttribute);
  SAME_CALL(destroy_preference, cublasLtMatmulPreferenceDestroy);
  SAME_CALL(heuristics, cublasLtMatmulAlgoGetHeuristic);
  SAME_CALL(matmul, cublasLtMatmul);

  SAME_VALUE(Result::success, CUBLAS_STATUS_SUCCESS);
  SAME_VALUE(Result::invalid_value, CUBLAS_STATUS_INVALID_VALUE);
  SAME_VALUE(Result::architecture_mismatch, CUBLAS_STATUS_ARCH_MISMATCH);
  SAME_VALUE(Result::not_supported, CUBLAS_STATUS_NOT_SUPPORTED);
  SAME_VALUE(ElementType::f32, CUDA_R_32F);
  SAME_VALUE(ElementType::f64, CUDA_R_64F);
  SAME_VALUE(ElementType::s8, CUDA_R_8I);
  SAME_VALUE(ElementType::s32, CUDA_R_32I);
  SAME_VALUE(ElementType::cf32, CUDA_C_32F);
  SAME_VALUE(ElementType::cf64, CUDA_C_64F);
  SAME_VALUE(ElementType::f16, CUDA_R_16F);
  SAME_VALUE(ElementType::bf16, CUDA_R_16BF);
  SAME_VALUE(ElementType::e4m3, CUDA_R_8F_E4M3);
  SAME_VALUE(ElementType::e5m2, CUDA_R_8F_E5M2);
  SAME_VALUE(ComputeType::f32, CUBLAS_COMPUTE_32F);
  SAME_VALUE(ComputeType::f16, CUBLAS_COMPUTE_16F);
  SAME_VALUE(ComputeType::f64, CUBLAS_COMPUTE_64F);
  SAME_VALUE(ComputeType::s32, CUBLAS_COMPUTE_32I);
  SAME_VALUE(ComputeType::tf32, CUBLAS_COMPUTE_32F_FAST_TF32);
  SAME_VALUE(ReductionScheme::any, CUBLASLT_REDUCTION_SCHEME_MASK);
  SAME_VALUE(Transpose::conjugated, CUBLAS_OP_C);
  SAME_VALUE(Transpose::no, CUBLAS_OP_N);
  SAME_VALUE(Transpose::yes, CUBLAS_OP_T);
  SAME_VALUE(ScaleMode::scalar, CUBLASLT_MATMUL_MATRIX_SCALE_SCALAR_32F);
  SAME_VALUE(ScaleMode::outer_vector, CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F);
  SAME_VALUE(ScaleMode::vector_128, CUBLASLT_MATMUL_MATRIX_SCALE_VEC128_32F);
  SAME_VALUE(ScaleMode::block_128x128, CUBLASLT_MATMUL_MATRIX_SCALE_BLK128x128_32F);
  SAME_VALUE(Epilogue::none, CUBLASLT_EPILOGUE_DEFAULT);
  SAME_VALUE(Epilogue::relu, CUBLASLT_EPILOGUE_RELU);
  SAME_VALUE(Epilogue::bias, CUBLASLT_EPILOGUE_BIAS);
  SAME_VALUE(Epilogue::relu_bias, CUBLASLT_EPILOGUE_RELU_BIAS);
  SAME_VALUE(Epilogue::gelu, CUBLASLT_EPILOGUE_GELU);
  SAME_VALUE(Epilogue::gelu_bias, CUBLASLT_EPILOGUE_GELU_BIAS);
  SAME_VALUE(ReductionScheme::compute_type, CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE);
  SAME_VALUE(DescriptorAttribute::transpose_a, CUBLASLT_MATMUL_DESC_TRANSA);
  SAME_VALUE(DescriptorAttribute::transpose_b, CUBLASLT_MATMUL_DESC_TRANSB);
  SAME_VALUE(DescriptorAttribute::epilogue, CUBLASLT_MATMUL_DESC_EPILOGUE);
  SAME_VALUE(DescriptorAttribute::bias_pointer, CUBLASLT_MATMUL_DESC_BIAS_POINTER);
  SAME_VALUE(DescriptorAttribute::sm_count_target, CUBLASLT_MATMUL_DESC_SM_COUNT_TARGET);
  SAME_VALUE(DescriptorAttribute::a_scale_pointer, CUBLASLT_MATMUL_DESC_A_SCALE_POINTER);
  SAME_VALUE(DescriptorAttribute::b_scale_pointer, CUBLASLT_MATMUL_DESC_B_SCALE_POINTER);
  SAME_VALUE(DescriptorAttribute::fast_accumulation, CUBLASLT_MATMUL_DESC_FAST_ACCUM);
  SAME_VALUE(DescriptorAttribute::bias_type, CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE);
  SAME_VALUE(DescriptorAttribute::a_scale_mode, CUBLASLT_MATMUL_DESC_A_SCALE_MODE);
  SAME_VALUE(DescriptorAttribute::b_scale_mode, CUBLASLT_MATMUL_DESC_B_SCALE_MODE);
  SAME_VALUE(LayoutAttribute::batch_count, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT);
  SAME_VALUE(LayoutAttribute::batch_stride, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET);
  SAME_VALUE(PreferenceAttribute::max_workspace_bytes, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES);
  SAME_VALUE(PreferenceAttribute::reduction_schemes, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK);

  EXPECT_EQ(sizeof(Algorithm), sizeof(cublasLtMatmulAlgo_t));
  EXPECT_EQ(sizeof(Heuristic), sizeof(cublasLtMatmulHeuristicResult_t));
  EXPECT_EQ(offsetof(Heuristic, state), offsetof(cublasLtMatmulHeuristicResult_t, state));
}

// Descriptors need no GPU, and the library checks the size of each value that it is given.
TEST(CublasLt, TheLibraryTakesOurAttributes) {
  try {
    api();
  } catch (const Error& error) {
    ASSERT_THAT(error.what(), testing::HasSubstr("was not found"));
    GTEST_SKIP() << error.what();
  }
  Descriptor* descriptor = nullptr;
  ASSERT_EQ(api().create_descriptor(&descriptor, ComputeType::f32, ElementType::f32), Result::success);
  const auto takes = [&](DescriptorAttribute attribute, auto value) {
    return api().set_descriptor(descriptor, attribute, &value, sizeof value) == Result::success;
  };
  EXPECT_TRUE(takes(DescriptorAttribute::transpose_a, Transpose::yes));
  EXPECT_TRUE(takes(DescriptorAttribute::epilogue, Epilogue::gelu_bias));
  EXPECT_TRUE(takes(DescriptorAttribute::bias_type, ElementType::bf16));
  EXPECT_TRUE(takes(DescriptorAttribute::sm_count_target, std::int32_t{8}));
  EXPECT_TRUE(takes(DescriptorAttribute::b_scale_mode, ScaleMode::block_128x128));
  EXPECT_TRUE(takes(DescriptorAttribute::fast_accumulation, std::int8_t{1}));
  EXPECT_FALSE(takes(DescriptorAttribute::fast_accumulation, std::int32_t{1}));
  api().destroy_descriptor(descriptor);
}

}  // namespace stiletto

#else

TEST(CublasLt, DeclarationsMatchItsHeader) { GTEST_SKIP() << "cublasLt.h of CUDA 12.9 or later is not installed"; }

#endif
