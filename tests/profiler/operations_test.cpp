// Each operation of the profiler, through the real program.

#include <gmock/gmock.h>

#include <numeric>

#include "support/commands.h"

namespace stiletto {
namespace {

using testing::HasSubstr;

class Operations : public CommandTest {
 protected:
  CsvRow planned(const std::string& operation, const std::string& flags) {
    return rows_of(operation, "--backend=cpu --mode=dry_run " + flags).at(0);
  }
};

struct Family {
  const char *operation, *flags;
  std::size_t problems;
};

const Family families[] = {
    {"gemm", "--A=tf32,f32,f64,s8,u8,s4,u4,b1,cf16,cbf16,ctf32,cf32,cf64 --beta=2", 13},
    {"gemm", "--math=tf32,three_tf32,f16_sums,three_products,xor_count", 5},
    {"gemm", "--conjugate=a,b --alpha=1.5-2i --beta=1i --gemm_kind=gemm,planar_complex,planar_complex_array", 6},
    {"gemm", "--pointer_arrays --batch_count=3 --A=bf16,s8:nk32 --D=*,*:tk4 --beta=1 --workspace-count=2", 4},
    {"gemm", "--A=bf16,e4m3 --B=s4,u2 --group_size=32 --zero_points=0,1 --activation_order=0,1", 16},
    {"gemm", "--A=s8,bf16 --B=s8 --scales=tensor,row_column,blockwise,block_scaled", 8},
    {"block_scaled_gemm", "--scale_type=ue8m0,ue4m3 --B=*,e2m3", 4},
    {"spgemm", "--A=bf16,e4m3,s8,tf32 --sparse_operand=a,b --batch_count=2", 8},
    {"rank_k", "--A=bf16,cf64:column --fill_mode=lower,upper --beta=1", 4},
    {"rank_2k", "--A=cf32 --blas_mode=symmetric,hermitian --alpha=1i", 2},
    {"trmm", "--A=bf16 --side_mode=left,right --fill_mode=lower,upper --diag_type=unit,nonunit", 8},
    {"symm", "--A=cf32 --side_mode=left,right --blas_mode=symmetric,hermitian --beta=1", 4},
    {"grouped_gemm",
     "--A=e4m3 --num_groups=9 --grouping=list,row_ends,row_labels,row_counts,depth_ends --size_distribution=zipf "
     "--scales=none,blockwise --epilogue=relu(acc+v) --input=v=f32[m,1]",
     10},
    {"grouped_gemm", "--grouping=row_ends --gather --scatter --group_multiple=8 --group_size=32", 1},
};

TEST_F(Operations, EveryFamilyPassesVerification) {
  for (const auto& [operation, flags, problems] : families) {
    const auto rows = rows_of(operation, std::string("--backend=cpu --mode=trace --m=10 --n=14 --k=70 ") + flags);
    EXPECT_EQ(rows.size(), problems) << flags << '\n' << run.transcript();
    for (const CsvRow& row : rows) EXPECT_EQ(row.at("Disposition"), "passed") << run.transcript();
  }
}

TEST_F(Operations, ConvolutionsPassVerificationInAllThreeKinds) {
  const Family convolutions[] = {
      {"conv2d", "--Activation=f16,cf32,s8:nchw --stride_h=2 --dilation_w=2 --beta=1", 9},
      {"conv2d", "--Filter=s4", 3},
      {"conv2d", "--Filter=bf16 --g=2,4 --conv_mode=conv --s=4 --pad_w=2 --q=6 --conv_kind=unknown", 6},
      {"conv2d", "--Filter=bf16 --iterator_algorithm=analytic,optimized,fixed_channels,few_channels --conv_kind=fprop",
       4},
      {"conv2d", "--Filter=bf16 --epilogue=relu(acc+b+r),sum(acc,axis=-2) --input=b=f32[n] --input=r=bf16[m,n]", 3},
      {"conv3d", "--d=4 --stride_d=2 --Filter=bf16:ncdhw", 3},
      {"eq_gemm", "--g=2", 9}};
  for (const auto& [operation, flags, problems] : convolutions) {
    const auto rows =
        rows_of(operation, std::string("--backend=cpu --mode=trace --n=2 --h=5 --w=6 --c=4 --k=8 ") + flags);
    EXPECT_EQ(rows.size(), problems) << flags << '\n' << run.transcript();
    for (const CsvRow& row : rows) EXPECT_EQ(row.at("Disposition"), "passed") << run.transcript();
  }
}

TEST_F(Operations, AConvolutionCountsAsItsImplicitGemm) {
  const std::string layer = "--backend=cpu --mode=dry_run --Activation=f32 --n=8 --h=224 --w=224 --c=128 --k=128";
  for (const char* operation : {"conv2d", "eq_gemm"}) {
    const CsvRow forward = rows_of(operation, layer).at(0);
    EXPECT_EQ(forward.at("Bytes"), "2055798784");
    EXPECT_EQ(forward.at("Flops"), "118482796544");
  }
  const std::vector<CsvRow> strided = rows_of("conv2d", layer + " --stride_h=2 --stride_w=2");
  constexpr std::int64_t pixels = std::int64_t{8} * 224 * 224, taps_and_channels = std::int64_t{9} * 128;
  EXPECT_EQ(strided.at(1).at("Flops"), std::to_string(2 * pixels * 128 * (taps_and_channels / 4 + 1)));
  EXPECT_EQ(strided.at(2).at("Flops"), std::to_string(2 * taps_and_channels * 128 * (pixels / 4 + 1)));
  EXPECT_EQ(strided.at(2).at("p"), "112");
  EXPECT_EQ(strided.at(2).at("cluster_m"), "");

  std::string pasted = "--tuned";
  const Strings titles = pieces(lines("out.conv2d.csv").at(0), ',');
  for (auto title = std::ranges::find(titles, "conv_kind"); *title != "op_class"; ++title)
    pasted += " --" + *title + "=" + strided.at(0).at(*title);
  EXPECT_EQ(planned("conv2d", pasted), strided.at(0));
}

TEST_F(Operations, ArgumentsReachTheKernelsName) {
  const char* const cases[][3] = {
      {"gemm", "--A=s8", "gemm_s8_s8_s32_void_s32_tnt"},
      {"gemm", "--accum=f16", "gemm_f16_f16_f16_void_f16_tnt_f16_sums"},
      {"gemm", "--math=three_tf32", "gemm_f32_f32_f32_void_f32_tnt_three_tf32"},
      {"gemm", "--conjugate=b --gemm_kind=planar_complex_array", "cf32_tct_a_planar_array_b_planar_array_d_planar"},
      {"gemm", "--group_size=128 --zero_points", "gemm_bf16_1x128bf16xu4zu4_f32_void_bf16"},
      {"gemm", "--group_size=32 --B=e2m1", "gemm_bf16_1x32ue8m0xe2m1_"},
      {"block_scaled_gemm", "--scale_type=ue4m3", "gemm_1x16ue4m3xe2m1_1x16ue4m3xe2m1_"},
      {"spgemm", "--sparse_operand=b", "tnt_b_sparse"},
      {"rank_k", "--blas_mode=hermitian --fill_mode=upper", "cf32_tct_d_upper_hermitian"},
      {"rank_2k", "--B=*:column", "ttt_d_lower_symmetric_plus_transpose"},
      {"trmm", "--side_mode=right --diag_type=unit --A=*:column", "tnt_b_lower_unit_triangular"},
      {"grouped_gemm", "--grouping=row_labels --gather", "grouped_row_labels_gather"}};
  for (const auto& [operation, flags, part] : cases)
    EXPECT_THAT(planned(operation, flags).at("Operation"), HasSubstr(part)) << flags;
}

// The columns and formulas are cutlass_profiler's, but for its complex rank_k and right-side trmm, which miscount.
TEST_F(Operations, HaveTheColumnsBytesAndFlopsOfCutlassProfiler) {
  constexpr std::int64_t m = 96, n = 160, k = 352, triangle = n * (n + 1) / 2;
  const struct {
    std::string operation, flags, columns;
    std::int64_t bytes, flops;
  } cases[] = {
      {"block_scaled_gemm", "--A=e2m1",
       "gemm_kind,m,n,k,A,B,C,D,alpha,beta,split_k_mode,split_k_slices,batch_count,runtime_input_datatype_a,"
       "runtime_input_datatype_b,raster_order,swizzle_size,use_pdl",
       (m + n) * k / 2 + 2 * m * n + std::int64_t{128 + 256} * 12, 2 * m * n * (k + 1)},
      {"spgemm", "--A=f16 --C=f32 --beta=1", "gemm_kind,m,n,k,A,B,C,E,alpha,beta,split_k_slices,batch_count",
       m * k + 2 * n * k + 8 * m * n + m * k / 8, 2 * m * n * (k + 1)},
      {"rank_k", "--A=cf32 --batch_count=3",
       "rank_k_kind,n,k,A,C,fill_mode,blas_mode,alpha,beta,split_k_slices,batch_count", 3 * (16 * n * k + 8 * triangle),
       3 * n * (n + 1) * (k + 1) * 4},
      {"rank_2k", "--A=f32 --beta=1", "rank_k_kind,n,k,A,B,C,fill_mode,blas_mode,alpha,beta,split_k_slices,batch_count",
       16 * n * k + 8 * triangle, n * (n + 1) * (2 * k + 1)},
      {"trmm", "--A=f64 --side_mode=right",
       "trmm_kind,m,n,A,side_mode,fill_mode,diag_type,B,D,alpha,beta,split_k_slices,batch_count",
       8 * triangle + 16 * m * n, n * (n + 1) * m},
      {"symm", "--A=f32", "symm_kind,m,n,A,B,C,side_mode,fill_mode,blas_mode,alpha,beta,split_k_slices,batch_count",
       2 * m * (m + 1) + 8 * m * n, 2 * m * n * (m + 1)},
      {"grouped_gemm", "--num_groups=5 --scales=blockwise",
       "gemm_kind,m,n,k,num_groups,A,B,C,D,alpha,beta,runtime_input_datatype_a,runtime_input_datatype_b,raster_order,"
       "swizzle_size,use_pdl,problem-sizes,problem-sizes-file",
       5 * ((m + n) * k + 2 * m * n), 10 * m * n * (k + 1)}};
  for (const auto& [operation, flags, columns, bytes, flops] : cases) {
    SCOPED_TRACE(operation);
    const CsvRow row = planned(operation, "--m=96 --n=160 --k=352 " + flags);
    EXPECT_THAT(lines("out." + operation + ".csv").at(0), HasSubstr(",Status," + columns + ",op_class,"));
    EXPECT_EQ(row.at("Bytes"), std::to_string(bytes));
    EXPECT_EQ(row.at("Flops"), std::to_string(flops));

    std::string pasted = operation == "grouped_gemm" ? "--scales=blockwise" : "--tuned";
    for (const std::string& title : pieces(columns, ','))
      if (!row.at(title).empty()) pasted += " --" + title + "=" + row.at(title);
    EXPECT_EQ(planned(operation, pasted), row) << pasted;
  }
}

TEST_F(Operations, GroupsGetTheirSizesFromOneSource) {
  const auto sizes = [&](const std::string& flags) { return planned("grouped_gemm", flags).at("problem-sizes"); };
  EXPECT_THAT(sizes("--alpha=1"), testing::StartsWith("'[16x32x64][32x64x128]"));
  EXPECT_EQ(sizes("--m=3 --n=4 --k=5 --num_groups=2 --group_multiple=2"), "'[4x4x5][4x4x5]'");
  write_file_atomically(path("sizes"), "1x2x3\r\n\r\n0x5x6\r\n");
  EXPECT_EQ(sizes("--problem-sizes-file=" + path("sizes")), "'[1x2x3][0x5x6]'");
  EXPECT_EQ(planned("grouped_gemm", "--problem-sizes=[1x2x3][0x5x6]").at("Bytes"), std::to_string(2 * (3 + 6 + 2)));
  EXPECT_EQ(
      rows_of("grouped_gemm", "--backend=cpu --A=f16 --mode=trace --problem-sizes=[8x8x8],[16x8x16][3x3x3]").size(), 2);

  std::vector<int> rows;
  for (const std::string& size : pieces(sizes("--m=100 --num_groups=16 --size_distribution=zipf"), '['))
    if (size != "'") rows.push_back(std::stoi(size));
  EXPECT_EQ(std::accumulate(rows.begin(), rows.end(), 0), 1600);
  std::ranges::sort(rows, std::greater());
  EXPECT_NEAR(rows.at(0), 4 * rows.at(3), 4);
  EXPECT_EQ(std::ranges::count(rows, 0), 2);
}

TEST_F(Operations, QuickVerificationSamplesTheRowsOfGroupsSparseMatricesAndImages) {
  for (const std::string flags :
       {"grouped_gemm --m=125 --grouping=row_ends --size_distribution=zipf --scales=blockwise",
        "grouped_gemm --m=1000 --grouping=row_counts --size_distribution=random", "spgemm --m=1000",
        "conv2d --h=3 --w=3 --c=2 --beta=1"}) {
    run =
        command("stiletto profile --backend=cpu --mode=trace --quick-verification --n=9 --k=33 --json=" + path("out") +
                " --operation=" + flags);
    EXPECT_EQ(run.status, 0) << run.transcript();
    EXPECT_THAT(read_file(path("out")), HasSubstr("in a sample of")) << flags;
  }
}

TEST_F(Operations, ArgumentsThatContradictEachOtherAreRefused) {
  const std::pair<std::string, std::string> cases[] = {
      {"gemm --A=f32 --alpha=1i", "needs complex operands"},
      {"gemm --A=f32 --conjugate=a", "needs complex operands"},
      {"gemm --A=bf16 --accum=f16", "are summed in f32"},
      {"gemm --B=f16 --group_size=32", "at most 8 bits"},
      {"gemm --scale_type=f16", "needs --group_size"},
      {"gemm --B=s4 --zero_points", "no scales"},
      {"gemm --gemm_kind=grouped", "this operation's is universal"},
      {"block_scaled_gemm --scale_type=f32", "fue8m0 or fue4m3"},
      {"symm --A=f32 --blas_mode=hermitian", "needs complex operands"},
      {"rank_k --fill_mode=lower/upper", "not one of lower, upper"},
      {"trmm --shapes=1x2x3", "trmm has not all of them"},
      {"conv2d --g=3", "does not divide --c=64"},
      {"conv2d --stride_h=0", "the least is 1"},
      {"conv2d --p=2", "would need negative padding"},
      {"conv2d --r=19", "larger"},
      {"grouped_gemm --m=4 --problem-sizes=[1x1x1]", "given twice"},
      {"grouped_gemm --problem-sizes=[1x1x1", "write [MxNxK]"},
      {"grouped_gemm --problem-sizes-file=" + path("missing"), "missing"},
      {"grouped_gemm --num_groups=0", "the least is 1"},
      {"grouped_gemm --grouping=row_ends --problem-sizes=[1x1x1][1x2x1]", "may differ only in m"},
      {"grouped_gemm --gather", "need --grouping"},
      {"grouped_gemm --explain", "takes no list"}};
  for (const auto& [flags, message] : cases) {
    run = command("stiletto profile --backend=cpu --operation=" + flags);
    EXPECT_EQ(run.status, 2) << flags;
    EXPECT_THAT(run.err, HasSubstr(message)) << flags;
  }
}

}  // namespace
}  // namespace stiletto
