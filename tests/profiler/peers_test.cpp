// The peers. Most of what cuBLASLt is told can be checked without a GPU.

#include <gmock/gmock.h>

#include <cmath>
#include <cstddef>
#include <future>

#include "peers/cublaslt_translation.h"
#include "peers/cudnn_api.h"
#include "profiler/workload.h"
#include "reference/verify.h"
#include "support/commands.h"
#include "support/errors.h"
#include "support/gpu.h"
#include "support/signatures.h"

#if __has_include(<cublasLt.h>)
#include <cublasLt.h>
#endif
#if __has_include(<cudnn_graph.h>)
#include <cudnn_graph.h>
#endif

#define SAME_CALL(ours, theirs) EXPECT_TRUE((is_called_alike<decltype(Api::ours), decltype(&(theirs))>)) << #theirs
#define SAME_VALUE(ours, theirs) EXPECT_EQ(static_cast<int>(ours), static_cast<int>(theirs))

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
      {"symm", "--A=cf32 --side_mode=left,right --blas_mode=symmetric,hermitian"},
      {"grouped_gemm", "--A=f32,bf16 --num_groups=9 --size_distribution=zipf --beta=2 --workspace-count=2"}};
  for (const auto& [operation, flags] : cases) {
    const auto rows = rows_of(operation, common + flags);
    EXPECT_EQ(rows.at(1).at("Provider"), "OpenBLAS");
    for (const CsvRow& row : rows) EXPECT_EQ(row.at("Disposition"), "passed") << run.transcript();
  }
}

TEST_F(Peers, CudnnIsComparedOnTheGpuInAllThreeKinds) {
  SKIP_WITHOUT_GPU();
  const auto rows = rows_of("conv2d",
                            "--compare=cudnn --Activation=f16 --n=2 --h=9 --w=12 --stride_h=2 --profiling-iterations=2 "
                            "--sleep-duration=0 --workspace-count=2");
  if (run.err.find("libcudnn.so.9 was not found") != std::string::npos) GTEST_SKIP() << run.err;
  EXPECT_EQ(rows.size(), 2 * 3);
  for (const CsvRow& row : rows) EXPECT_EQ(row.at("Disposition"), "passed") << run.transcript();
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
  const std::string biased = "--A=bf16 --m=136 --n=264 --k=64 --input=bias=bf16[n] --epilogue=";
  std::vector<Comparison> comparisons = {
      {"gemm",
       "--m=136 --n=264 --k=200 --A=bf16:row,bf16:column --B=*:row,*:column --D=*:row,*:column --batch_count=1,3 "
       "--alpha=0.5 --beta=2",
       16},
      {"gemm", "--m=33 --n=65 --k=129 --A=f16,f32", 2},
      {"gemm", sizes + "--A=tf32,f64,s8,cf32,cf64", 5},
      {"gemm", sizes + "--group_size=128", 1, "_dense_bf16"},
      {"grouped_gemm", sizes + "--A=bf16 --grouping=row_ends --size_distribution=zipf", 1, "_dense_bf16"},
      {"grouped_gemm", "--A=bf16 --problem-sizes=[64x128x256][0x8x8][136x72x64]", 1, "_list"},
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

#ifdef CUDNN_GRAPH_H_

namespace stiletto::peers::cudnn9 {

TEST(Cudnn, DeclarationsMatchItsHeader) {
  SAME_CALL(status_name, cudnnGetErrorString);
  SAME_CALL(create, cudnnCreate);
  SAME_CALL(destroy, cudnnDestroy);
  SAME_CALL(set_stream, cudnnSetStream);
  SAME_CALL(create_descriptor, cudnnBackendCreateDescriptor);
  SAME_CALL(destroy_descriptor, cudnnBackendDestroyDescriptor);
  SAME_CALL(set, cudnnBackendSetAttribute);
  SAME_CALL(get, cudnnBackendGetAttribute);
  SAME_CALL(finalize, cudnnBackendFinalize);
  SAME_CALL(execute, cudnnBackendExecute);

  SAME_VALUE(Result::success, CUDNN_STATUS_SUCCESS);
  SAME_VALUE(Result::bad_parameter, CUDNN_STATUS_BAD_PARAM);
  SAME_VALUE(Result::not_supported, CUDNN_STATUS_NOT_SUPPORTED);
  SAME_VALUE(Result::internal_error, CUDNN_STATUS_INTERNAL_ERROR);
  SAME_VALUE(ElementType::f32, CUDNN_DATA_FLOAT);
  SAME_VALUE(ElementType::f64, CUDNN_DATA_DOUBLE);
  SAME_VALUE(ElementType::f16, CUDNN_DATA_HALF);
  SAME_VALUE(ElementType::bf16, CUDNN_DATA_BFLOAT16);
  SAME_VALUE(Mode::convolution, CUDNN_CONVOLUTION);
  SAME_VALUE(Mode::cross_correlation, CUDNN_CROSS_CORRELATION);
  SAME_VALUE(Heuristics::fallback, CUDNN_HEUR_MODE_FALLBACK);
  SAME_VALUE(Heuristics::fast, CUDNN_HEUR_MODE_A);
  SAME_VALUE(Note::tensor_cores, CUDNN_NUMERICAL_NOTE_TENSOR_CORE);
  SAME_VALUE(Note::narrows_inputs, CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS);
  SAME_VALUE(Note::fft, CUDNN_NUMERICAL_NOTE_FFT);
  SAME_VALUE(Note::winograd, CUDNN_NUMERICAL_NOTE_WINOGRAD);
  SAME_VALUE(Kind::convolution, CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR);
  SAME_VALUE(Kind::engine, CUDNN_BACKEND_ENGINE_DESCRIPTOR);
  SAME_VALUE(Kind::configuration, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
  SAME_VALUE(Kind::heuristics, CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
  SAME_VALUE(Kind::plan, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
  SAME_VALUE(Kind::forward, CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR);
  SAME_VALUE(Kind::weight_gradient, CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR);
  SAME_VALUE(Kind::data_gradient, CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR);
  SAME_VALUE(Kind::graph, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
  SAME_VALUE(Kind::addresses, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
  SAME_VALUE(Kind::tensor, CUDNN_BACKEND_TENSOR_DESCRIPTOR);
  SAME_VALUE(ValueType::handle, CUDNN_TYPE_HANDLE);
  SAME_VALUE(ValueType::element_type, CUDNN_TYPE_DATA_TYPE);
  SAME_VALUE(ValueType::integer, CUDNN_TYPE_INT64);
  SAME_VALUE(ValueType::f32, CUDNN_TYPE_FLOAT);
  SAME_VALUE(ValueType::f64, CUDNN_TYPE_DOUBLE);
  SAME_VALUE(ValueType::address, CUDNN_TYPE_VOID_PTR);
  SAME_VALUE(ValueType::mode, CUDNN_TYPE_CONVOLUTION_MODE);
  SAME_VALUE(ValueType::heuristics, CUDNN_TYPE_HEUR_MODE);
  SAME_VALUE(ValueType::note, CUDNN_TYPE_NUMERICAL_NOTE);
  SAME_VALUE(ValueType::descriptor, CUDNN_TYPE_BACKEND_DESCRIPTOR);
  SAME_VALUE(Attribute::sum_type, CUDNN_ATTR_CONVOLUTION_COMP_TYPE);
  SAME_VALUE(Attribute::mode, CUDNN_ATTR_CONVOLUTION_CONV_MODE);
  SAME_VALUE(Attribute::dilations, CUDNN_ATTR_CONVOLUTION_DILATIONS);
  SAME_VALUE(Attribute::steps, CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES);
  SAME_VALUE(Attribute::padding_after, CUDNN_ATTR_CONVOLUTION_POST_PADDINGS);
  SAME_VALUE(Attribute::padding_before, CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS);
  SAME_VALUE(Attribute::spatial_axes, CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS);
  SAME_VALUE(Attribute::heuristics_mode, CUDNN_ATTR_ENGINEHEUR_MODE);
  SAME_VALUE(Attribute::heuristics_graph, CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH);
  SAME_VALUE(Attribute::heuristics_results, CUDNN_ATTR_ENGINEHEUR_RESULTS);
  SAME_VALUE(Attribute::configuration_engine, CUDNN_ATTR_ENGINECFG_ENGINE);
  SAME_VALUE(Attribute::plan_handle, CUDNN_ATTR_EXECUTION_PLAN_HANDLE);
  SAME_VALUE(Attribute::plan_configuration, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG);
  SAME_VALUE(Attribute::plan_workspace_bytes, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE);
  SAME_VALUE(Attribute::forward_alpha, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA);
  SAME_VALUE(Attribute::data_gradient_alpha, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA);
  SAME_VALUE(Attribute::weight_gradient_alpha, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA);
  SAME_VALUE(Attribute::graph_handle, CUDNN_ATTR_OPERATIONGRAPH_HANDLE);
  SAME_VALUE(Attribute::graph_operations, CUDNN_ATTR_OPERATIONGRAPH_OPS);
  SAME_VALUE(Attribute::tensor_alignment, CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT);
  SAME_VALUE(Attribute::tensor_type, CUDNN_ATTR_TENSOR_DATA_TYPE);
  SAME_VALUE(Attribute::tensor_shape, CUDNN_ATTR_TENSOR_DIMENSIONS);
  SAME_VALUE(Attribute::tensor_strides, CUDNN_ATTR_TENSOR_STRIDES);
  SAME_VALUE(Attribute::tensor_name, CUDNN_ATTR_TENSOR_UNIQUE_ID);
  SAME_VALUE(Attribute::names, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
  SAME_VALUE(Attribute::addresses, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS);
  SAME_VALUE(Attribute::workspace, CUDNN_ATTR_VARIANT_PACK_WORKSPACE);
  SAME_VALUE(Attribute::engine_notes, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE);
}

}  // namespace stiletto::peers::cudnn9

#else

TEST(Cudnn, DeclarationsMatchItsHeader) { GTEST_SKIP() << "cudnn_graph.h of cuDNN 9 is not installed"; }

#endif
