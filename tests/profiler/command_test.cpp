// The real program, through its flags, files and exit status.

#include <gmock/gmock.h>

#include <functional>
#include <map>
#include <nlohmann/json.hpp>

#include "support/commands.h"
#include "support/gpu.h"

namespace stiletto {
namespace {

using nlohmann::json;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

const std::string small_untyped = "--backend=cpu --operation=gemm --m=8 --n=16 --k=32 --profiling-iterations=1";
const std::string small = small_untyped + " --A=bf16";
const std::string main_command =
    "--operation=blockwise_gemm --A=fe4m3:row --B=fe4m3:column --D=bf16:row --m=256 --n=384 --k=640 "
    "--epilogue=gelu_tanh(acc~+~bias) --input=bias=bf16[n] --compare=cublas";
const std::string tile_columns =
    "op_class,accum,cta_m,cta_n,cta_k,cluster_m,cluster_n,cluster_k,cluster_m_fallback,cluster_n_fallback,"
    "cluster_k_fallback,stages,warps_m,warps_n,warps_k,inst_m,inst_n,inst_k,min_cc,max_cc";

class Profile : public CommandTest {
 protected:
  // Expects success, and returns the JSON file's results.
  json results(const std::string& flags) {
    run = command("stiletto profile " + flags + " --json=" + path("results.json"));
    EXPECT_EQ(run.status, 0) << run.transcript();
    return json::parse(read_file(path("results.json"))).at("results");
  }

  CsvRow csv_row(const std::string& name, int row) const { return csv_rows(name).at(row - 1); }
};

// One argument's value in each row.
Strings column(const json& rows, const std::string& argument) {
  Strings values;
  for (const json& row : rows) {
    const json& value = row.at("arguments").at(argument);
    values.push_back(value.is_string() ? value.get<std::string>() : value.dump());
  }
  return values;
}

TEST_F(Profile, TheMainCommandRunsOnTheCpuAndSaysThatCublasNeedsAGpu) {
  const json rows = results(main_command + " --backend=cpu");
  EXPECT_THAT(run.err, HasSubstr("cuBLAS needs a GPU"));
  EXPECT_THAT(run.out, HasSubstr("passed"));
  ASSERT_EQ(rows.size(), 1);
  EXPECT_EQ(rows[0]["disposition"], "passed");
  EXPECT_EQ(rows[0]["flops"], 2 * 256 * 384 * (640 + 1));
  EXPECT_GT(rows[0]["timing"]["seconds"], 0);
  EXPECT_TRUE(rows[0]["speedup"].is_null());
  EXPECT_EQ(json::parse(read_file(path("results.json")))["format_version"], 1);
}

TEST_F(Profile, TheCsvHasTheColumnsAndUnitsOfCutlassProfiler) {
  const json rows = results(
      "--backend=cpu --m=8 --n=16 --k=32 --beta=2.5 --profiling-iterations=3 --tags=who:me "
      "--output=" +
      path("out.csv"));
  const std::string lead = "who,Problem,Provider,OperationKind,Operation,Disposition,Status,gemm_kind,m,n,k,";
  const std::string tail = tile_columns + ",Bytes,Flops,Flops/Byte,Runtime,GB/s,GFLOPs";
  EXPECT_EQ(lines("out.gemm.csv").at(0),
            lead +
                "A,B,C,D,alpha,beta,split_k_mode,split_k_slices,batch_count,raster_order,runtime_input_datatype_a,"
                "runtime_input_datatype_b,use_pdl,enable_sm90_mixed_dtype_shuffle_test,swizzle_size," +
                tail);
  EXPECT_EQ(lines("out.blockwise_gemm.csv").at(0),
            lead +
                "scale_vec_size_m,scale_vec_size_n,scale_vec_size_k,A,B,C,D,alpha,beta,split_k_mode,split_k_slices,"
                "batch_count,runtime_input_datatype_a,runtime_input_datatype_b,raster_order,swizzle_size,use_pdl," +
                tail);
  EXPECT_THAT(lines("out.gemm.csv").at(1), StartsWith("me,1,stiletto,gemm,stiletto_gemm_bf16_bf16_"));
  EXPECT_THAT(lines("out.gemm.csv").at(1),
              HasSubstr(",passed,success,universal,8,16,32,bf16:row,bf16:column,bf16:row,bf16:row,1,2.5,serial,1,1,"));
  EXPECT_EQ(csv_row("out.blockwise_gemm.csv", 1)["OperationKind"], "gemm");

  auto row = csv_row("out.gemm.csv", 1);
  const double seconds = rows[0]["timing"]["seconds"];
  EXPECT_EQ(rows[0]["timing"]["launches"], 3);
  EXPECT_EQ(row["Bytes"], "2048");
  EXPECT_EQ(row["Flops"], "8448");
  EXPECT_EQ(row["Flops/Byte"], "4");
  EXPECT_NEAR(std::stod(row["Runtime"]) / (seconds * 1e3), 1, 1e-5);
  EXPECT_NEAR(std::stod(row["GB/s"]) / (2048 / 0x1p30 / seconds), 1, 1e-5);
  EXPECT_NEAR(std::stod(row["GFLOPs"]) / (8448 / 1e9 / seconds), 1, 1e-5);
}

TEST_F(Profile, ADryRunCountsWithoutAllocatingAndItsArgumentsCanBePastedBack) {
  results("--operation=Gemm --backend=cpu --mode=dry_run --A=f32 --m=3456,4000000 --n=4096 --k=4096 --output=" +
          path("a"));
  auto row = csv_row("a.gemm.csv", 1);
  EXPECT_EQ(row["Bytes"], "180355072");
  EXPECT_EQ(row["Flops"], "115992428544");
  EXPECT_EQ(csv_row("a.gemm.csv", 2)["Disposition"], "not_run");
  EXPECT_THAT(lines("a.gemm.csv").at(1), testing::EndsWith(",0,,"));

  std::string pasted = "--operation=gemm --backend=cpu --mode=dry_run --output=" + path("b");
  const Strings titles = pieces(lines("a.gemm.csv").at(0), ',');
  for (auto title = std::ranges::find(titles, "gemm_kind"); *title != "op_class"; ++title)
    pasted += " --" + *title + "=" + row[*title];
  results(pasted);
  EXPECT_EQ(lines("b.gemm.csv").at(1), lines("a.gemm.csv").at(1));
}

TEST_F(Profile, SweepsVaryTheFirstColumnFastest) {
  const json rows =
      results("--operation=gemm --A=f16 --mode=dry_run --backend=cpu --k=9:2:-4 --m=8 --problem-size::m=64:130:64");
  EXPECT_THAT(column(rows, "m"), ElementsAre("8", "64", "128", "8", "64", "128"));
  EXPECT_THAT(column(rows, "k"), ElementsAre("9", "9", "9", "5", "5", "5"));
  EXPECT_EQ(rows[5]["problem"], 6);
}

TEST_F(Profile, ShapesAreTakenAsListed) {
  const json rows = results("--operation=gemm --A=f16 --backend=cpu --shapes=1x2x3,40x50x60 --alpha=1,2 --rounds=2");
  EXPECT_THAT(column(rows, "m"), ElementsAre("1", "40", "1", "40"));
  EXPECT_THAT(column(rows, "k"), ElementsAre("3", "60", "3", "60"));
  EXPECT_THAT(column(rows, "alpha"), ElementsAre("1.0", "1.0", "2.0", "2.0"));
  EXPECT_EQ(rows[0]["timing"]["rounds"], 2);
}

TEST_F(Profile, ReportsShowTheSplitThatRanAndNotTheOneAskedFor) {
  const json row = results(small + " --split_k_mode=parallel --split_k_slices=4 --output=" + path("out")).at(0);
  EXPECT_EQ(row["tiling"]["split_k_mode"], "none");
  EXPECT_EQ(csv_row("out.gemm.csv", 1)["split_k_slices"], "1");
  EXPECT_THAT(
      results(small + " --batch_invariant --split_k_mode=serial --split_k_slices=1").at(0)["kernel"].get<std::string>(),
      HasSubstr("_invariant_"));
}

TEST_F(Profile, QuickVerificationSamplesTheRowsOfEveryTensor) {
  const json rows = results(
      "--backend=cpu --operation=blockwise_gemm --mode=trace --quick-verification --shapes=1000x9x130 --beta=1 "
      "--batch_count=2 "
      "--D=*:row,*:column --epilogue=acc*v+r+u --input=v=f32[m,1] --input=r=f16[m,n] --input=u=f16[n]");
  EXPECT_EQ(rows.size(), 2);
  for (const json& row : rows) EXPECT_THAT(row["verification"].get<std::string>(), HasSubstr("a sample of 143 rows"));
}

TEST_F(Profile, OmittedTypesAndLayoutsFollowThoseThatAreGiven) {
  const std::map<std::string, Strings> cases = {
      {"--alpha=2", {"bf16:row", "bf16:column", "void:row", "bf16:row"}},
      {"--A=F16:n --B=*:t", {"f16:column", "f16:row", "void:row", "f16:row"}},
      {"--B=e5m2", {"fe5m2:row", "fe5m2:column", "void:row", "bf16:row"}},
      {"--scales=tensor", {"fe4m3:row", "fe4m3:column", "void:row", "bf16:row"}},
      {"--C=f32:column", {"bf16:row", "bf16:column", "f32:column", "f32:column"}},
      {"--D=f32:col --beta=1", {"bf16:row", "bf16:column", "f32:column", "f32:column"}}};
  const std::string common = small_untyped + " ";
  for (const auto& [flags, expected] : cases) {
    const json arguments = results(common + flags).at(0).at("arguments");
    EXPECT_EQ((Strings{arguments["A"], arguments["B"], arguments["C"], arguments["D"]}), expected) << flags;
  }
}

TEST_F(Profile, EveryKindOfProblemPassesVerification) {
  for (const std::string flags :
       {"--operation=gemm --A=bf16 --m=0,5 --n=7 --k=0,33 --batch_count=0,2 --beta=0,-1.5 --D=f32:row,f16:column",
        "--scales=none,tensor,row_column --fast_accumulation --m=9 --n=10 --k=11 --dist=gaussian,stddev:2,scale:-1",
        "--scale_vec_size_m=1,64 --scale_vec_size_n=0,32 --m=70 --n=130 --k=200 --batch_count=2 --workspace-count=3",
        "--backend=reference --A=bf16,e4m3 --m=3 --n=5 --k=7 --epilogue=acc*s+u+v+r --input=s=f32[] --input=u=bf16[n] "
        "--input=v=f32[m,1] --input=r=f16[m,~n] --seed=7 --dist=uniform,min:-1,max:1"}) {
    const json rows = results("--backend=cpu --profiling-iterations=1 " + flags);
    EXPECT_GT(rows.size(), 1) << flags;
    for (const json& row : rows) {
      EXPECT_EQ(row["disposition"], "passed") << row;
      EXPECT_EQ(row["timing"].is_null(), row["flops"] == 0) << row;
    }
  }
}

TEST_F(Profile, ReportsTheTypeOfTheFirstOutputAndCountsTheBytesOfAll) {
  const json row = results(small + " --epilogue=e4m3(acc),relu(acc),sum(acc,axis=-1)").at(0);
  EXPECT_EQ(row["disposition"], "passed");
  EXPECT_EQ(row["arguments"]["D"], "fe4m3:row");
  EXPECT_EQ(row["bytes"], (8 + 16) * 32 * 2 + 8 * 16 * (1 + 2) + 8 * 4);
  EXPECT_THAT(row["verification"].get<std::string>(), HasSubstr("output 2 (f32)"));
}

// With whether a sample of its rows can be verified.
const std::pair<const char*, bool> epilogues_of_every_kind[] = {
    {"g,u=halves(acc);quantize(silu(g)*u*w,e4m3,block=(1,32)) --input=w=bf16[n/2]", true},
    {"g,u=halves(r);join_pairs(acc*g,acc*u),mask(acc>0),sum(acc*p,axis=-1) --input=r=f16[m,2n] --input=p=value", true},
    {"acc*tile(cos[at],acc)*keep --input=cos=f32[1000,8] --input=at=s32[m,1] --input=keep=b1[m,n]", true},
    {"dropout(acc,0.25,seed),e4m3(acc,rounding=stochastic,seed=s) --input=seed=value --input=s=s64[]", false},
    {"acc+row()", false},
    {"acc,sum(acc,axis=-2),amax(acc)", false},
    {"quantize(acc,e2m1,block=(16,16),scale_type=ue8m0)", false},
};

void expect_every_kind_to_pass(const std::string& backend, const std::function<json(const std::string&)>& results) {
  for (const auto& [epilogue, can_be_sampled] : epilogues_of_every_kind) {
    const std::string flags =
        backend + " --operation=gemm --A=bf16 --mode=trace --shapes=1000x48x16 --batch_count=2 --epilogue=" + epilogue;
    EXPECT_EQ(results(flags).at(0)["disposition"], "passed") << epilogue;
    const std::string summary = results(flags + " --quick-verification").at(0)["verification"];
    EXPECT_EQ(summary.find("in a sample") != std::string::npos, can_be_sampled) << epilogue;
  }
}

TEST_F(Profile, VerifiesEveryKindOfEpilogueAndSamplesRowsOnlyIfTheyStandAlone) {
  expect_every_kind_to_pass("--backend=cpu", [&](const std::string& flags) { return results(flags); });
}

TEST_F(Profile, VerifiesEveryKindOfEpilogueOnTheGpu) {
  SKIP_WITHOUT_GPU();
  expect_every_kind_to_pass("--backend=cuda", [&](const std::string& flags) { return results(flags); });
}

TEST_F(Profile, TimesAnEpilogueWithoutAProduct) {
  const json rows = results(
      "--backend=cpu --operation=apply --m=3,16 --n=200 --rounds=1 --input=x=bf16[m,n] --input=r=bf16[m,n] "
      "--input=w=bf16[n] --epilogue=h=x+r;h,quantize(h*rsqrt(mean(h*h,axis=-1)+1e-6)*w,e4m3,block=(1,128)) --output=" +
      path("out"));
  EXPECT_EQ(rows.at(1)["disposition"], "passed");
  EXPECT_FALSE(rows.at(1)["timing"].is_null());
  EXPECT_EQ(csv_row("out.apply.csv", 2).at("Bytes"), std::to_string(16 * 200 * (2 + 2 + 2 + 1) + 200 * 2 + 16 * 2 * 4));
}

TEST_F(Profile, VerificationTimingAndTheTableCanEachBeTurnedOff) {
  const json unverified = results(small + " --verification-enabled=false --verbose=0").at(0);
  EXPECT_EQ(run.out, "");
  EXPECT_EQ(unverified["disposition"], "not_verified");
  EXPECT_TRUE(unverified["timing"].is_object());
  for (const std::string flag : {" --profiling-enabled=false", " --mode=trace"}) {
    const json untimed = results(small + flag).at(0);
    EXPECT_EQ(untimed["disposition"], "passed");
    EXPECT_TRUE(untimed["timing"].is_null());
  }
}

TEST_F(Profile, FiltersMatchPiecesInOrder) {
  EXPECT_EQ(results(small + " --kernels=nothing,~gemm*bf16*tnt --ignore-kernels=e4m3").at(0)["disposition"], "passed");
  const std::string common = "stiletto profile " + small;
  for (const std::string flag : {" --kernels=tnt*gemm", " --kernels=* --ignore-kernels=bf16"})
    EXPECT_EQ(command(common + flag).status, 2) << flag;
}

TEST_F(Profile, AProblemTooLargeForMemoryCostsItsOwnRow) {
  run = command(
      "stiletto profile --backend=cpu --operation=gemm --A=f16 --m=1000000000000,4 --n=64 --k=64 --mode=trace --json=" +
      path("out.json"));
  EXPECT_EQ(run.status, 1);
  const json rows = json::parse(read_file(path("out.json")))["results"];
  EXPECT_EQ(rows.at(0)["disposition"], "out_of_memory");
  EXPECT_EQ(rows.at(1)["disposition"], "passed");
}

TEST_F(Profile, OneBadOutputPathLeavesTheOthersAlone) {
  write_file_atomically(path("old.gemm.csv"), "earlier results\n");
  for (const std::string name : {"old", "new"}) {
    run = command("stiletto profile " + small + " --output=" + path(name) + " --json=" + path("missing/out.json"));
    EXPECT_EQ(run.status, 2);
    EXPECT_THAT(run.transcript(), HasSubstr("cannot write to '" + path("missing/out.json")));
  }
  EXPECT_THAT(lines("old.gemm.csv"), ElementsAre("earlier results"));
  EXPECT_FALSE(std::filesystem::exists(path("new.gemm.csv")));
}

TEST_F(Profile, WhatCannotRunEndsInAClearErrorAndStatusTwo) {
  const std::pair<std::string, std::string> cases[] = {
      {"--kernels=no_such_kernel", "passes --kernels=no_such_kernel\n  can run: stiletto_gemm"},
      {"--A=s16", "a has type s16"},
      {"--A=f17", "'f17' is not a data type"},
      {"--A=f16 --scales=tensor", "scales need A or B in a type of at most 8 bits"},
      {"--A=f16:colum", "did you mean 'column'?"},
      {"--A=void", "only C"},
      {"--C=void --beta=1", "--C is void"},
      {"--profiling-iteration=5", "did you mean '--profiling-iterations'?"},
      {"--operation=gemn", "did you mean 'gemm'?"},
      {"--testlist-file=" + path("missing.csv"), "missing.csv"},
      {"--cluster_m_fallbak=2", "did you mean '--cluster_m_fallback'?"},
      {"--split-k-slice=2", "did you mean '--split-k-slices'?"},
      {"--op_class=tensor_op", "did you mean 'tensorop'?"},
      {"--raster_order=along_k", "is not one of heuristic"},
      {"--group_multiple=-1", "the least is 1"},
      {"--providers=cublas", "nothing would run"},
      {"--split_k_slices=-1", "-1 is too small"},
      {"--split_k_slices=4294967298", "use at most"},
      {"--split_k_mode=none --split_k_slices=2", "split_k is none"},
      {"--split_k_mode=stream --split_k_slices=2", "stream-K chooses its own shares"},
      {"--split_k_mode=stream --batch_invariant", "batch_invariant fixes the order"},
      {"--split_k_slices=2 --batch_invariant", "batch_invariant fixes the order"},
      {"--shapes=1x2", "write MxNxK"},
      {"--shapes=1x2x3 --n=4", "both give sizes"},
      {"--candidates=3", "a flag of 'stiletto tune'"},
      {"--save-kernels=out", "add --explain"},
      {"--explain --compare=cublas", "runs nothing"},
      {"--explain --kernels=no_such_kernel", "passes --kernels"},
      {"--rounds=0", "0 is too small"},
      {"--gemm_kind=batched", "'batched' is not one of universal"},
      {"--m 128", "--m: the value is missing"},
      {"or", "or: not a flag"},
      {"--m=4k", "'4k' is not a whole number"},
      {"--m=-1", "-1 is too small"},
      {"--m=8:1", "do not lead from 8 to 1"},
      {"--m=1:8:0", "do not lead from 1 to 8"},
      {"--m=0:9223372036854775807", "limit of 10000000"},
      {"--m=1:9999 --n=1:9999", "limit of 10000000"},
      {"--alpha=nan", "not a finite number"},
      {"--append=no", "'no' is not one of false, true"},
      {"--dist=uniform,min:3,max:1", "at least min"},
      {"--input=bias=bf16[k]", "'k' is not a size"},
      {"--input=bias=bf16[n]", "bias"},
      {"--epilogue=acc+v --input=v=f32[n/2]", "column 4"},
      {"--epilogue=relu(acc) --epilogue=abs(acc)", "already given"},
      {"--epilogue=acc~+~gleu(acc)", "column 7"},
      {"--m=1000000000000 --n=64 --k=64", "out of memory"},
      {"--m=4000000000 --n=4000000000 --k=4000000000", "check the sizes"},
      {"--output=" + path("missing/out"), "cannot write to"}};
  for (const auto& [flags, message] : cases) {
    run = command("stiletto profile --backend=cpu --operation=gemm " + flags);
    EXPECT_EQ(run.status, 2) << flags;
    EXPECT_THAT(run.err, HasSubstr(message)) << flags;
    EXPECT_THAT(run.out, Not(HasSubstr("passed"))) << flags;
  }
}

TEST_F(Profile, ExplainsAPlanForAnH100AndSavesItsKernel) {
  SKIP_WITHOUT_NVRTC();
  run = command(
      "stiletto profile --operation=gemm --shapes=16x512x512 --split_k_mode=none --explain=h100 "
      "--epilogue=relu(acc) --save-kernels=" +
      path("kernels"));
  ASSERT_EQ(run.status, 0) << run.transcript();
  for (const char* phrase :
       {"H100", "maximum(", "Predicted/us", "hopper_", "<- chosen\n", " registers, 0 bytes of local memory"})
    EXPECT_THAT(run.out, HasSubstr(phrase));
  std::map<std::string, std::string> saved;
  for (const auto& entry : std::filesystem::directory_iterator(path("kernels")))
    saved[entry.path().extension()] = read_file(entry);
  EXPECT_THAT(saved[".cu"], HasSubstr("#include"));
  EXPECT_THAT(saved[".ptx"], HasSubstr("wgmma.mma_async"));
  EXPECT_THAT(saved[".dot"], HasSubstr("digraph"));
}

TEST(Program, TheCudaBackEndWithoutAGpuSaysWhy) {
  const ScopedVariable hidden("CUDA_VISIBLE_DEVICES", "-1");
  const ProgramRun run = command("stiletto profile --backend=cuda");
  EXPECT_EQ(run.status, 2);
  EXPECT_THAT(run.err, testing::AnyOf(HasSubstr("driver"), HasSubstr("GPU")));
}

TEST(Program, DescribesItselfAndTheMachine) {
  EXPECT_THAT(command("stiletto --version").out, StartsWith("stiletto 0."));
  EXPECT_THAT(command("stiletto --help").out, HasSubstr("profile"));
  EXPECT_THAT(command("stiletto_profiler --help").out, HasSubstr("--scale_vec_size_m"));
  EXPECT_THAT(command("stiletto profile --operation=gemm --help").out, Not(HasSubstr("--scale_vec_size_m")));
  EXPECT_THAT(command("stiletto info").out, HasSubstr(gpu_count() > 0 ? "\nGPU 0: " : "\nNo GPU: "));
  const ProgramRun misspelled = command("stiletto profle");
  EXPECT_EQ(misspelled.status, 2);
  EXPECT_THAT(misspelled.err, HasSubstr("did you mean 'profile'?"));
}

}  // namespace
}  // namespace stiletto
