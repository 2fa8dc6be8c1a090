// What a command line selects. Nothing is run: plans for an H100 are only described.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "library/backend.h"
#include "profiler/columns.h"
#include "profiler/planned_problem.h"
#include "stiletto/error.h"
#include "support/commands.h"
#include "support/gpu.h"

namespace stiletto::profiler {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;
using testing::StartsWith;

// A command line, with the words that its options point into.
class Asked {
 public:
  explicit Asked(Strings words)
      : words_(std::move(words)), options(parse_command_line({words_.begin(), words_.end()}, OmittedTypes::common)) {}
  explicit Asked(const std::string& line) : Asked(pieces("--backend=cpu " + line, ' ')) {}

  std::vector<PlannedProblem> planned() const {
    std::vector<PlannedProblem> all;
    for (const Sweep& sweep : options.sweeps())
      for (std::int64_t index = 0; index < sweep.size(); ++index)
        all.push_back(plan_problem(options, sweep, index, nullptr));
    return all;
  }

  // "operation:name", without the parts of the name that every kernel has.
  Strings kernels() const {
    constexpr std::size_t prefix = std::string_view("stiletto_").size();
    Strings names;
    for (const PlannedProblem& each : planned()) {
      const std::string& name = each.kernels.at(0).name;
      names.push_back(std::string(each.result.operation->name()) + ':' +
                      name.substr(prefix, name.find("_cpu") - prefix));
    }
    return names;
  }

  Strings values(std::string_view argument) const {
    const Sweep& sweep = options.sweeps().at(0);
    Strings all;
    for (std::int64_t index = 0; index < sweep.size(); ++index) all.push_back(to_string(sweep[index].value(argument)));
    return all;
  }

 private:
  Strings words_;

 public:
  const Options options;
};

std::string refusal_of(const std::string& line) {
  try {
    Asked(line).planned();
  } catch (const Error& error) {
    return error.what();
  }
  return "nothing was refused";
}

Row row_of_kernel(const OurKernel& kernel) { return {.kernel = kernel.name, .description = kernel.description}; }

TEST(Selection, AnOmittedTypeMeansTheCommonOnesWhichShareTheProblemsNumber) {
  const Asked asked("--operation=gemm --m=1,2 --accum=f16,f32 --beta=0,1");
  const Sweep& sweep = asked.options.sweeps().at(0);
  Strings seen;
  for (const PlannedProblem& each : asked.planned()) {
    Settings settings = each.result.settings;
    seen.push_back(fmt::format("{} {} {} {}", each.result.number, settings.integer("m"), each.problem.beta.real(),
                               name_of(each.problem.problem().a.type)));
  }
  ASSERT_EQ(sweep.size(), 4 + 4 * 4);
  EXPECT_THAT(Strings(seen.begin(), seen.begin() + 9),
              ElementsAre("1 1 0 f16", "2 2 0 f16", "3 1 1 f16", "4 2 1 f16", "5 1 0 bf16", "5 1 0 f16", "5 1 0 fe4m3",
                          "5 1 0 f32", "6 2 0 bf16"));
  EXPECT_EQ(seen.back(), "8 2 1 f32");

  EXPECT_THAT(Asked("--operation=gemm").values("A"), ElementsAre("bf16:*", "f16:*", "fe4m3:*", "s8:*", "f32:*"));
  for (const char* flags : {"--B=f16", "--scales=tensor", "--alpha=1i", "--D=s32", "--explain", "--math=tf32"})
    EXPECT_THAT(Asked(std::string("--operation=gemm ") + flags).kernels(), SizeIs(1)) << flags;
  EXPECT_EQ(parse_command_line({"--operation=gemm"}).sweeps().at(0).size(), 1);
}

TEST(Selection, UnnamedOperationsRunIfTheyFitTheArguments) {
  const auto operations = [](const std::string& line) {
    const Asked asked(line);
    Strings names;
    for (const Sweep& sweep : asked.options.sweeps()) names.emplace_back(sweep.operation().name());
    return names;
  };
  EXPECT_THAT(operations("--m=8 --k=8"), ElementsAre("gemm", "block_scaled_gemm", "blockwise_gemm", "spgemm"));
  EXPECT_THAT(operations("--m=8 --k=8 --A=f16"), ElementsAre("gemm", "spgemm"));
  EXPECT_THAT(operations("--gemm_kind=<Sparse>"), ElementsAre("spgemm"));
  EXPECT_THAT(operations("--diag_type=Unit"), ElementsAre("trmm"));
  EXPECT_THAT(operations("--kernels=*gemm* --num_groups=2"), ElementsAre("grouped_gemm"));
  EXPECT_THAT(operations("--kernels=wgrad,dtrmm --d=4"), ElementsAre("conv3d", "trmm"));
  EXPECT_THAT(operations("--function=BlockScaledGemm"), ElementsAre("block_scaled_gemm"));
}

TEST(Selection, RandomSizesKeepToTheirBoundsAndAreTheSameInEveryRun) {
  const std::string line = "--operation=gemm --A=f16 --m=rand:10:70:200:16,randlg2:1:1048576:200";
  const Strings sizes = Asked(line).values("m");
  ASSERT_EQ(sizes.size(), 400);
  EXPECT_EQ(sizes, Asked(line + " --seed=1").values("m"));
  EXPECT_THAT(std::set(sizes.begin(), sizes.begin() + 200), ElementsAre("16", "32", "48", "64"));
  EXPECT_NEAR(std::count_if(sizes.begin() + 200, sizes.end(), [](const auto& size) { return std::stoi(size) < 1024; }),
              100, 25);
  EXPECT_NE(Asked("--n=rand:1:9999:3").values("n"), Asked("--k=rand:1:9999:3").values("k"));
  EXPECT_THAT(refusal_of("--m=rand:1:7:3:8"), HasSubstr("no multiple of 8"));
  EXPECT_THAT(refusal_of("--m=rand:1:7:9999 --n=randlg2:1:7:9999"), HasSubstr("limit of 10000000"));
  EXPECT_THAT(refusal_of("--operation=gemm --m=1:3000000"), HasSubstr("limit of 10000000"));
}

TEST(Selection, WhatHasNoEffectGetsAWarning) {
  const std::pair<std::string, std::string> cases[] = {
      {"gemm --A=f16 --raster-order=<along_m>", "without --raster_order"},
      {"gemm --A=f16 --swizzle_size=1:2", "without --swizzle_size"},
      {"gemm --A=f16:row:4096", "without the strides of --A"},
      {"gemm --A=f16 --mode=dry_run --save-workspace=always", "without --save-workspace"},
      {"gemm --A=f16 --clock=1200", "--clock is obsolete"},
      {"gemm --A=f16 --warp-count::m=7", "no plan has --warps_m=7"},
      {"gemm --A=f16 --compute-capability=80", "no plan has --compute-capability=80"},
      {"gemm --A=f16 --cluster_m_fallback=2", "--cluster_m_fallback has no effect"},
      {"gemm --A=f16 --split_k_slices=2", "no such split of K"},
      {"spgemm --A=f16 --E=u16:nk2", "without --E"},
      {"symm --A=f32 --k=8", "symm has no argument --k"},
      {"conv2d --conv_kind=fprop --Filter=f16 --stride::w=2", "reading it as --stride_w"}};
  for (const auto& [flags, warning] : cases) {
    const Asked asked("--operation=" + flags);
    Strings all = asked.planned().at(0).warnings;
    all.insert(all.end(), asked.options.warnings.begin(), asked.options.warnings.end());
    EXPECT_THAT(all, ElementsAre(HasSubstr(warning))) << flags;
  }
  EXPECT_THAT(Asked("--A=f16 --raster_order=H --swizzle_size=1").options.warnings, IsEmpty());
}

TEST(Selection, RunTimeTypesGiveTheEncoding) {
  EXPECT_THAT(Asked("--operation=gemm --A=F8 --B=f4 --runtime-input-datatype::a=<e5m2>").kernels(),
              ElementsAre(StartsWith("gemm:gemm_e5m2_e2m1_")));
  EXPECT_THAT(refusal_of("--operation=gemm --A=f16 --runtime_input_datatype_a=e2m3"), HasSubstr("pass --A=f6"));
}

TEST(CutlassNames, AreReadForTheProblemThatTheyDescribe) {
  const std::pair<std::string, Strings> cases[] = {
      {"dgemm", {"gemm:gemm_f64_f64_f64_void_f64_tnt"}},
      {"cutlass_simt_sgemm_64x64_8x2_tn_align1", {"gemm:gemm_f32_f32_f32_f32_f32_tnn"}},
      {"cutlass_simt_cgemm_64x64_8x2_hn_align1", {"gemm:gemm_cf32_cf32_cf32_cf32_cf32_hnn"}},
      {"cutlass_tensorop_h1688gemm_128x64_32x2_*", {"gemm:gemm_f16_f16_f16_f16_f16_tnt_f16_sums"}},
      {"cutlass_tensorop_s*gemm_bf16_*_tt_align4", {"gemm:gemm_bf16_bf16_f32_f32_f32_ttn"}},
      {"cutlass_tensorop_f16_s16816gemm_s8_f16_128x128_64x4_tn_align16", {"gemm:gemm_s8_f16_f32_f16_f16_tnn"}},
      {"s16816gemm", {"gemm:gemm_bf16_bf16_f32_void_bf16_tnt", "gemm:gemm_f16_f16_f32_void_f16_tnt"}},
      {"cutlass_tensorop_s1688tf32gemm_128x128_16x3_nn_align4", {"gemm:gemm_f32_f32_f32_f32_f32_nnn_tf32"}},
      {"cutlass_tensorop_s1688gemm_128x128_16x3_nn_align4", {"gemm:gemm_f32_f32_f32_f32_f32_nnn_three_tf32"}},
      {"cutlass_tensorop_gz884gemm_32x32_8x4_nn", {"gemm:gemm_cf64_cf64_cf64_cf64_cf64_nnn_three_products"}},
      {"cutlass_tensorop_i168256xorgemm_b1_64x64_512x5_tn", {"gemm:gemm_b1_b1_s32_s32_s32_tnn_xor_count"}},
      {"cutlass_tensorop_s8_i8816gemm_s8_64x64_64x2_n32t32_align16", {"gemm:gemm_s8_s8_s32_s8_s8_nk32tk32nk32"}},
      {"cutlass_wmma_tensorop_s161616gemm_f16_64x64_32x2_nn", {"gemm:gemm_f16_f16_f32_f32_f32_nnn"}},
      {"s16816gemm_planar_complex_f16_64x64", {"gemm:gemm_cf16_cf16_cf32_void_cf16_tnt_a_planar_b_planar_d_planar"}},
      {"cutlass_tensorop_s16832spgemm_f16_64x128_64x6_tn_align8", {"spgemm:gemm_f16_f16_f32_void_f32_tnn_a_sparse"}},
      {"cutlass_tensorop_h16816gemm_grouped_64x64_32x4_tn", {"grouped_gemm:gemm_f16_f16_f16_f16_f16_tnn_f16_sums"}},
      {"cutlass_tensorop_f16_s16816dgrad_optimized_f16_64x64_32x5_nhwc_unity_stride_align8",
       {"conv2d:conv2d_dgrad_f16_f16_f32_void_f16_nhwc_nhwc_nhwc_optimized"}},
      {"s16816wgrad3d_analytic_bf16_64x64", {"conv3d:conv3d_wgrad_bf16_bf16_f32_void_bf16_ndhwc_ndhwc_ndhwc_analytic"}},
      {"cutlass3x_sm90_tensorop_fprop_f16nhwc_f16nhwc_f32_f32_f32nhwc_64x64x64",
       {"conv2d:conv2d_fprop_f16_f16_f32_void_f32_nhwc_nhwc_nhwc"}},
      {"cutlass_tensorop_z884herk_64x64_8x3_n_u_align1",
       {"rank_k:gemm_cf64_cf64_cf64_void_cf64_nhn_d_upper_hermitian"}},
      {"d884syr2k*_t_l_", {"rank_2k:gemm_f64_f64_f64_void_f64_tnt_d_lower_symmetric_plus_transpose"}},
      {"cutlass_tensorop_d884trmm_64x64_16x4_tn_rs_u_un_align1",
       {"trmm:gemm_f64_f64_f64_void_f64_ntn_b_upper_unit_triangular"}},
      {"zhemm*ls_l", {"symm:gemm_cf64_cf64_cf64_void_cf64_tnt_a_lower_hermitian"}},
      {"cutlass3x_sm90_tensorop_gemm_e4m3_e5m2_f32_void_f16_64x128x128_1x2x1_0_tnt_align16_stream_k_warpspecialized_"
       "cooperative_fp8_fastaccum_epi_tma",
       {"gemm:gemm_e4m3_e5m2_f32_void_f16_tnt_fastaccum"}},
      {"cutlass3x_sm90_tensorop_s64x128x16gemm_bf16_bf16_f32_f32_f32_*_ttn*", {"gemm:gemm_bf16_bf16_f32_f32_f32_ttn"}},
      {"sm90*gemm_f16_*_void_f32", {"gemm:gemm_f16_f16_f32_void_f32_tnt"}},
      {"gemm_e4m3_e4m3*f16_128x128x128*pingpong*epi", {"gemm:gemm_e4m3_e4m3_f32_void_f16_tnt"}},
      {"cutlass3x_sm90_tensorop_gemm_bf16_u4_f32_void_bf16_sclzr_shfl",
       {"gemm:gemm_bf16_1x128bf16xu4zu4_f32_void_bf16_tnt"}},
      {"cutlass3x_sm90_sptensorop_spgemm_s8_s8_s32", {"gemm:gemm_s8_s8_s32_void_s32_tnt_a_sparse"}},
      {"cutlass3x_sm120_bstensorop_gemm_ue4m3xe2m1_ue4m3xe2m1_f32_void_f16",
       {"block_scaled_gemm:gemm_1x16ue4m3xe2m1_1x16ue4m3xe2m1_f32_void_f16_tnt"}},
      {"gemm_64x128f32xe5m2_1x128f32xe4m3_f32",
       {"blockwise_gemm:gemm_64x128f32xe5m2_1x128f32xe4m3_f32_void_bf16_tnt"}}};
  for (const auto& [pattern, kernels] : cases) {
    const Asked asked("--kernels=" + pattern);
    EXPECT_EQ(asked.kernels(), kernels) << pattern;
    EXPECT_EQ(asked.planned().at(0).variant.asked_as, pattern);
    EXPECT_THAT(asked.options.warnings, ElementsAre(StartsWith("'" + pattern + "' is read as a CUTLASS name: --op")));
  }
  EXPECT_THAT(Asked("--kernels=tensorop*wgrad").kernels(), AllOf(SizeIs(3), Each(StartsWith("conv2d:conv2d_wgrad"))));
  for (const char* ours : {"*", "hopper_128", "gemm*128x256", "pingpong", "stiletto_gemm_f16", "cutlass_sgem"})
    EXPECT_TRUE(KernelPattern(ours).is_ours) << ours;
}

TEST(OurNames, AreEnoughToAskForTheirKernel) {
  for (const char* flags : {"--operation=conv2d --Activation=s8:nchw", "--operation=conv3d --Activation=f16",
                            "--operation=gemm --A=f32 --math=tf32,three_tf32", "--operation=block_scaled_gemm"}) {
    for (const PlannedProblem& planned : Asked(flags).planned()) {
      const std::string name = planned.kernels.at(0).name;
      for (const std::string& pattern : {name, "sgemm=>" + name}) {
        const std::vector<PlannedProblem> again = Asked("--kernels=" + pattern).planned();
        ASSERT_EQ(again.size(), 1) << pattern;
        EXPECT_EQ(again[0].kernels.at(0).name, name);
      }
    }
  }
}

TEST(Flops, OfADataGradientAreThoseOfItsImplicitGemmOverTheStrides) {
  const std::string gradient = "--operation=conv2d --Activation=f16 --conv_kind=dgrad ";
  EXPECT_EQ(Asked(gradient + "--pad_h=0 --pad_w=0").planned().at(0).result.flops, 2 * 256 * 64 * (576 + 1));
  EXPECT_EQ(Asked(gradient + "--h=7 --w=7 --stride_h=2 --stride_w=2").planned().at(0).result.flops,
            2 * 49 * 64 * (576 / 4 + 1));
}

TEST(CutlassNames, MustAgreeWithTheArgumentsAndNotBeIgnored) {
  EXPECT_THAT(Asked("--kernels=sgemm,dgemm --A=f64:column").kernels(),
              ElementsAre("gemm:gemm_f64_f64_f64_void_f64_nnt"));
  EXPECT_THAT(refusal_of("--kernels=sgemm --A=f16"), HasSubstr("'sgemm' asks for --A=f32"));
  EXPECT_THAT(refusal_of("--kernels=sgemm --operation=symm"), HasSubstr("names no kernel of symm"));
  EXPECT_THAT(refusal_of("--operation=gemm --A=f32 --ignore-kernels=sgemm"), HasSubstr("--ignore-kernels=sgemm"));
  EXPECT_THAT(refusal_of("--kernels=cutlass_simt_sgemm_64x64 --ignore-kernels=64x64"), HasSubstr("--ignore-kernels"));
  EXPECT_THAT(Asked("--kernels=sgemm --ignore-kernels=dgemm,cutlass_simt_sgemm_64x64").kernels(), SizeIs(1));
}

TEST(TileFlags, SelectAmongThePlansOfAnH100) {
  const auto passing = [](const std::string& flags, Warnings& warnings) {
    const Asked asked("--operation=gemm --A=f16 --shapes=512x512x512 " + flags);
    const Sweep& sweep = asked.options.sweeps().at(0);
    Settings settings = sweep[0];
    const Lowering lowering(asked.options.describe(sweep.operation(), settings).problem());
    std::vector<NamedPlan> plans;
    for (const auto& plan : offers_for(lowering, lowering.packed(), {}, &h100_properties()).plans)
      plans.push_back({plan->variant(), plan->describe()});
    Strings names;
    for (const std::size_t position :
         PlanRequest{asked.options.filter, sweep.operation(), sweep.variant(0), settings, warnings}.passing(plans))
      names.push_back(plans[position].name);
    return names;
  };
  Warnings warnings;
  EXPECT_THAT(passing("--cta_m=128 --cta_n=256 --cluster_m=2", warnings), Each(StartsWith("hopper_128x256x64_2x1")));
  EXPECT_THAT(passing("--compute-capability=80", warnings), Each(StartsWith("portable")));
  EXPECT_THAT(passing("--kernels=hopper_128x128x64_1x1", warnings), ElementsAre("hopper_128x128x64_1x1"));
  EXPECT_THAT(warnings.lines(), IsEmpty());
  EXPECT_EQ(passing("--cta_m=128 --cta_n=7", warnings), passing("--tuned", warnings));
  EXPECT_THAT(warnings.lines(), ElementsAre(HasSubstr("no plan has --cta_m=128 --cta_n=7")));
}

// Every kernel of every problem, by way of its own arguments.
void expect_rows_to_repeat(const std::string& line) {
  const Asked asked(pieces(line, ' '));
  for (const PlannedProblem& planned : asked.planned()) {
    for (const OurKernel& kernel : planned.kernels) {
      const Row row = row_of_kernel(kernel);
      const Strings flags = arguments_of(asked.options, planned.result, row);
      Strings words = flags;
      for (std::string& word : words) std::erase(word, '\'');
      SCOPED_TRACE(testing::PrintToString(flags));
      const Asked again(words);
      const std::vector<PlannedProblem> repeated = again.planned();
      ASSERT_EQ(repeated.size(), 1);
      ASSERT_EQ(repeated[0].kernels.size(), 1);
      EXPECT_EQ(repeated[0].kernels[0].name, kernel.name);
      EXPECT_TRUE(repeated[0].problem.products == planned.problem.products);
      EXPECT_EQ(repeated[0].problem.groups, planned.problem.groups);
      EXPECT_EQ(repeated[0].problem.beta, planned.problem.beta);
      EXPECT_THAT(again.options.warnings, IsEmpty());
      if (planned.warnings.empty()) {
        EXPECT_THAT(repeated[0].warnings, IsEmpty());
      }
    }
  }
}

void expect_every_operation_to_repeat(const std::string& backend) {
  for (const OperationKind& operation : all_operations())
    if (operation.has_product)
      expect_rows_to_repeat(fmt::format("{} --operation={} --beta=0,0.1", backend, operation.name()));
  for (const char* flags :
       {"--operation=apply --epilogue=x*2 --input=x=f16[m,n]",
        "--operation=gemm --A=f16 --epilogue=e4m3(acc),relu(acc)", "--operation=gemm --op_class=tensorop,sptensorop",
        "--operation=gemm --group_size=32 --zero_points --m=16", "--operation=gemm --conjugate=a --alpha=1-2i",
        "--operation=grouped_gemm --grouping=row_counts,list --size_distribution=zipf --m=9 --scales=blockwise",
        "--operation=conv2d --Filter=f16 --s=4 --q=16 --g=2", "--operation=spgemm --A=f16 --sparse_operand=b",
        "--kernels=s1688tf32gemm,zherk,gemm_bf16_s4_f32_void_bf16_scl,ue4m3xe2m1,tensorop*dgrad"})
    expect_rows_to_repeat(backend + ' ' + flags);
}

TEST(RowArguments, RepeatExactlyThatRow) { expect_every_operation_to_repeat("--backend=cpu"); }

TEST(RowArguments, RepeatExactlyThatRowOnTheGpuHoweverKIsSplit) {
  SKIP_WITHOUT_GPU();
  expect_every_operation_to_repeat("--backend=cuda");
  if (!uses_hopper_engine()) return;  // The rest names its tiles and splits.
  for (const char* flags : {"--shapes=2304x2048x8192 --kernels=128x128x64_1x1", "--m=16 --split_k_mode=stream",
                            "--k=128 --split_k_slices=5 --split_k_mode=serial,parallel"})
    expect_rows_to_repeat(std::string("--operation=gemm --A=f16 ") + flags);
}

TEST(RowArguments, AreSafeInAShellAndGiveStreamKNoSlices) {
  const Asked asked(Strings{"--backend=cpu", "--operation=gemm", "--A=f16", "--seed=5", "--json=out.json",
                            "--epilogue=acc * v  # it's $HOME", "--input=v=f32[m,1]"});
  const Row row = {.kernel = "some_kernel",
                   .description = KernelDescription{.split_k = SplitK::stream, .split_k_slices = 3}};
  const ProblemResult result = asked.planned().at(0).result;
  EXPECT_THAT(repeat_command(asked.options, result, row),
              AllOf(StartsWith("stiletto profile --gemm_kind=universal --m=1024 "),
                    HasSubstr(" --split_k_mode=stream --split_k_slices=0 "),
                    EndsWith(R"( --seed=5 --epilogue='acc * v  # it'\''s $HOME' --input='v=f32[m,1]' )"
                             "--operation=gemm --kernels=some_kernel --profiling-enabled=false")));
}

class ListFiles : public CommandTest {
 protected:
  std::string saved(std::string_view text) const {
    write_file_atomically(path("list.csv"), text);
    return path("list.csv");
  }
};

TEST_F(ListFiles, TestListsReadTheSameHoweverTheyWereSaved) {
  for (const char* text :
       {"kernel,m,k,beta,use_pdl\ncutlass_simt_dgemm_64x64,1024,8:16:8,0.5,false\nstiletto_gemm_f16_f16,3,,,\n",
        "\xef\xbb\xbfMy tests;;\r\n\r\nName;M;K;Beta;Use PDL\r\n\"cutlass_simt_dgemm_64x64\";1.024;8:16:8;0,5;FALSE\r\n"
        ";;;;\r\nstiletto_gemm_f16_f16;3,0\r\n",
        "m,name,k,beta\n1.024e3,cutlass_simt_dgemm_64x64,8:16:8,5e-1\n3,stiletto_gemm_f16_f16\n",
        "\t\tproblem-size::m\tk\tbeta\n\tcutlass_simt_dgemm_64x64\t1024.0\t8:16:8\t.5\n\tstiletto_gemm_f16_f16\t3\n"}) {
    const Asked asked("--testlist-file=" + saved(text));
    EXPECT_THAT(asked.values("m"), ElementsAre("1024", "1024", "3")) << text;
    EXPECT_THAT(asked.values("k"), ElementsAre("8", "16", "1024")) << text;
    EXPECT_THAT(asked.values("beta"), ElementsAre("0.5", "0.5", "0")) << text;
    EXPECT_THAT(asked.kernels(), ElementsAre(HasSubstr("_f64_"), HasSubstr("_f64_"), HasSubstr("gemm_f16_f16")));
  }
}

TEST_F(ListFiles, TestListsSayWhatTheyLeaveOutOrCannotRead) {
  const std::string flag = "--testlist-file=" + saved("kernel,n,c,C,alpah\nsgemm,8,,f32\nsfprop,2,4\n");
  const Asked asked(flag + " --m=5");
  EXPECT_THAT(asked.kernels(), ElementsAre(StartsWith("gemm:gemm_f32_f32_f32_f32"), StartsWith("conv2d:")));
  EXPECT_THAT(asked.options.warnings,
              AllOf(Contains(HasSubstr("did you mean 'alpha'")), Contains(HasSubstr("without --m"))));
  EXPECT_THAT(Asked(flag + " --operation=conv2d").values("c"), ElementsAre("4"));
  EXPECT_THAT(Asked(flag + " --ignore-kernels=fprop").kernels(), SizeIs(1));

  const std::pair<const char*, const char*> faults[] = {{"kernel,m\nsgemm,4k\n", "line 2 of"},
                                                        {"kernel;beta\nsgemm;1.500\n", "may be 1.500 or 1500"},
                                                        {"kernel,m\nsgemm,1,2\n", "no cell a list"},
                                                        {"kernel,m,M\nsgemm,1,2\n", "two columns give m"},
                                                        {"kernel,m\n,1\n", "name is missing"},
                                                        {"m,n\n1,2\n", "name is missing"},
                                                        {"kernel,m\n", "has no tests"},
                                                        {"\n", "is empty"}};
  for (const auto& [text, message] : faults)
    EXPECT_THAT(refusal_of("--testlist-file=" + saved(text)), HasSubstr(message));
}

TEST_F(ListFiles, ABlankLineAmongKernelsMatchesNothing) {
  EXPECT_THAT(Asked("--kernels=zgemm --kernels-file=" + saved("sgemm\r\n\r\n# Slow:\r\ndgemm\r\n")).kernels(),
              ElementsAre(HasSubstr("_cf64_"), HasSubstr("_f32_"), HasSubstr("_f64_")));
}

TEST_F(ListFiles, SizeFilesReadTheSameHoweverTheyWereSaved) {
  const std::string flags = "--operation=grouped_gemm --A=f16 --problem-sizes-file=";
  for (const char* text : {"1x2048x3\r\n\r\n0x5x6",
                           "Sizes\n\"1X2048X3\"\n0\xc3\x97"
                           "5\xc3\x97"
                           "6\n",
                           "1 x 2048 x 3\n0 x 5 x 6\n", "N;M;;K;Note\n2.048;1;;3;wide\n5;0;;6\n"}) {
    Settings settings = Asked(flags + saved(text)).planned().at(0).result.settings;
    EXPECT_EQ(to_string(settings.value("problem-sizes")), "[1x2048x3][0x5x6]") << text;
  }
  EXPECT_THAT(refusal_of(flags + saved("1x2x3\n4x5\n")), HasSubstr("line 2 of"));
  EXPECT_THAT(refusal_of(flags + saved("about 1,2,3\n4,5,6\n")), HasSubstr("line 1 of"));
}

// Through the real program, as a script that was written for cutlass_profiler calls it.
class Scripts : public CommandTest {};

TEST_F(Scripts, FindTheNameThatTheyAskedForAndItsSpeedOnStdout) {
  run = command(
      "stiletto_profiler --backend=cpu --operation=gemm --m=32 --n=32 --k=32 --profiling-iterations=1 "
      "--kernels=cutlass_tensorop_s8_i16832gemm_s8_128x64_64x3_*");
  ASSERT_EQ(run.status, 0) << run.transcript();
  EXPECT_THAT(run.err, HasSubstr("is read as a CUTLASS name: --operation=gemm --A=s8"));
  Strings found = pieces(run.out, '\n');
  std::erase_if(found, [](const std::string& line) {
    return line.find("gemm,cutlass_tensorop_s8_i16832gemm_s8_128x64_64x3_*=>stiletto_gemm_s8") == std::string::npos;
  });
  ASSERT_EQ(found.size(), 1) << run.out;
  EXPECT_GT(std::stod(pieces(found[0], ',').back()), 0);
}

TEST_F(Scripts, RunWithTheirOwnSpellingsAndLeftovers) {
  const std::pair<std::string, std::size_t> cases[] = {
      {"gemm --kernels=*gemm* --m=4:2:-2 --n=3 --k=5 --enable-best-kernel-for-fixed-shape", 10},
      {"gemm --opcode-class=tensorop --accumulator-type=F32 --problem-size::m=4 --epilogue::beta=2.5 --n=3 --k=5", 4},
      {"conv3d --Activation=f16:ndhwc --Output=f32 --input_d=2 --h=3 --w=3 --c=2 --filter_k=2 --dilation::w=1", 3},
      {"trmm --m=4 --n=3 --k=9,10 --allocations=1 --providers=cutlass", 3},
      {"spgemm --m=4 --n=4 --k=32 --A=bf16 --C=bf16 --D=bf16 --split-k-mode=<serial> --min_cc=80", 1}};
  for (const auto& [flags, count] : cases) {
    const std::size_t blank = flags.find(' ');
    const auto rows = rows_of(flags.substr(0, blank), "--backend=cpu --mode=trace" + flags.substr(blank));
    EXPECT_EQ(rows.size(), count) << flags;
    for (const CsvRow& row : rows) EXPECT_EQ(row.at("Disposition"), "passed") << run.transcript();
  }
}

}  // namespace
}  // namespace stiletto::profiler
