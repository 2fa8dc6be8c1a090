#include <gmock/gmock.h>

#include <sstream>

#include "stiletto/files.h"
#include "support/gpu.h"
#include "support/program.h"
#include "support/tensors.h"

namespace stiletto {
namespace {

using enum DataType;
using testing::HasSubstr;

// Each test runs in a folder of its own, with a = [[1, 2, 3], [4, 5, 6]] and the weights w = [[1, 0, -1], [2, 4, 0]].
class Command : public testing::Test {
 protected:
  void SetUp() override {
    std::filesystem::current_path(folder_.path());
    write_tensor("a.npy", tensor_of(f32, {2, 3}, {1, 2, 3, 4, 5, 6}));
    write_tensor("model.safetensors:w", tensor_of(bf16, {2, 3}, {1, 0, -1, 2, 4, 0}), {{"format", "pt"}});
    write_tensor("model.safetensors:bias", tensor_of(f32, {2}, {0.5, -20}));
    write_tensor("model.safetensors:steps", tensor_of(s64, {}, {1001}));
  }
  void TearDown() override { std::filesystem::current_path(start_); }

  static ProgramRun run(const std::string& line) {
    std::istringstream stream("stiletto " + line);
    return run_program({std::istream_iterator<std::string>(stream), {}});
  }

  static std::string output_of(const std::string& line) {
    const ProgramRun result = run(line);
    EXPECT_EQ(result.status, 0) << line << "\n" << result.transcript();
    return result.out;
  }

  const std::string linear = "run gemm --a=a.npy --b=model.safetensors:w --b-transposed ";

 private:
  ScratchFolder folder_;
  std::filesystem::path start_ = std::filesystem::current_path();
};

TEST_F(Command, ConvertShowsEachValueItsCodeAndItsError) {
  EXPECT_EQ(output_of("convert --to=e4m3 0.3 500 -1.5"),
            "value  fe4m3   code  error\n"
            "0.3    0.3125  0x2a  +0.0125\n"
            "500    448     0x7e  -52\n"
            "-1.5   -1.5    0xbc  +0\n");
  EXPECT_THAT(output_of("convert --to=e4m3 --rounding=toward_zero 0.3"), HasSubstr("0.28125  0x29"));
  EXPECT_THAT(output_of("convert --to=s8 --saturate=false 130"), HasSubstr("-126  0x82  -256"));
}

TEST_F(Command, StochasticRoundingFollowsTheSeedAndNotTheFileFormat) {
  write_tensor("halves.npy", tensor_of(f64, {1, 64}, std::vector(64, 0.5)));
  output_of("convert halves.npy --output=halves.csv");
  const std::string flags = " --to=s8 --rounding=stochastic --seed=";
  EXPECT_EQ(output_of("convert halves.npy" + flags + "7"), output_of("convert halves.csv" + flags + "7"));
  EXPECT_NE(output_of("convert halves.npy" + flags + "7"), output_of("convert halves.npy" + flags + "8"));
}

TEST_F(Command, ConvertChangesTypeLayoutAndFormat) {
  EXPECT_EQ(output_of("convert a.npy --to=e2m1 --transpose --layout=column --output=b.npy"),
            "b.npy: fe2m1[3, 2] from f32; largest error 1, relative RMS error 0.105\n");
  EXPECT_TRUE(holds(read_tensor("b.npy"), e2m1, {3, 2}, {1, 4, 2, 4, 3, 6}));
  EXPECT_THAT(read_file("b.npy"), HasSubstr("'fortran_order': True"));

  write_file_atomically("german.csv", "1.000;70.000\n");
  EXPECT_THAT(output_of("convert german.csv --decimal=comma --to=f16 --output=b.npy"),
              HasSubstr("1 changed to or from infinity"));

  output_of("convert model.safetensors:w --output=one.safetensors");
  EXPECT_TRUE(holds(read_tensor("one.safetensors:w"), bf16, {2, 3}, {1, 0, -1, 2, 4, 0}));
  EXPECT_EQ(read_metadata("one.safetensors"), (Metadata{{"format", "pt"}}));
}

TEST_F(Command, AWholeFileIsQuantizedAndConvertedBackInPlace) {
  EXPECT_THAT(output_of("quantize model.safetensors --to=mxfp4 --output=model.safetensors"),
              HasSubstr("bias: kept\nsteps: kept\nw: fe2m1[2, 3] from bf16, scales fue8m0[2, 1] for blocks of 1x32"));
  output_of("convert model.safetensors --to=f16 --output=model.safetensors");
  EXPECT_THAT(read_tensor_names("model.safetensors"), testing::ElementsAre("bias", "steps", "w"));
  EXPECT_TRUE(holds(read_tensor("model.safetensors:w"), f16, {2, 3}, {1, 0, -1, 2, 4, 0}));
  EXPECT_TRUE(holds(read_tensor("model.safetensors:steps"), s64, {}, {1001}));
  EXPECT_EQ(read_metadata("model.safetensors"), (Metadata{{"format", "pt"}}));
}

TEST_F(Command, QuantizeReportsItsError) {
  // The scale is 1, and 5 becomes 4: the error is 1 / sqrt(91) of the matrix.
  EXPECT_THAT(output_of("quantize a.npy --to=e2m1"), HasSubstr("largest error 1, relative RMS error 0.105"));
  output_of("quantize a.npy --to=s4 --block=1x2 --zero-points --scale-type=f16 --output=q.safetensors");
  const Quantized read = read_quantized("q.safetensors");
  EXPECT_EQ(read.block, (Block{1, 2}));
  EXPECT_EQ(read.scales->type, f16);
  EXPECT_TRUE(read.zero_points);
  output_of("quantize a.npy --to=nvfp4 --tensor-scale=false --output=plain.safetensors");
  EXPECT_FALSE(read_quantized("plain.safetensors").tensor_scale);
}

// The parameter is the back end.
class RunGemm : public Command, public testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    Command::SetUp();
    if (GetParam() != "cuda") return;
    SKIP_WITHOUT_GPU();
  }

  static std::string product(const std::string& line) { return output_of(line + " --backend=" + GetParam()); }
};
INSTANTIATE_TEST_SUITE_P(Backends, RunGemm, testing::Values("cpu", "reference", "cuda"));

TEST_P(RunGemm, TakesCAndTheEpiloguesInputs) {
  write_file_atomically("c.csv", "1,1\n2,2\n");
  EXPECT_EQ(product(linear), "-2,10\n-2,28\n");
  product(linear +
          "--c=c.csv --alpha=2 --beta=-1 --epilogue=maximum(acc+bias,least) --input=bias=model.safetensors:bias "
          "--input=least=-5 --output-type=f16 --output=d.npy");
  EXPECT_TRUE(holds(read_tensor("d.npy"), f16, {2, 2}, {-4.5, -1, -5, 34}));
}

TEST_P(RunGemm, TakesBatchesAndConvertsTypes) {
  write_tensor("batch.npy", tensor_of(f64, {2, 2, 1}, {1, 0, 0, 2}));
  product("run gemm --a=a.npy --a-transposed --a-type=e4m3 --b=batch.npy --b-type=e4m3 --output=d.npy");
  EXPECT_TRUE(holds(read_tensor("d.npy"), bf16, {2, 3, 1}, {1, 2, 3, 8, 10, 12}));
}

TEST_P(RunGemm, ScalesFollowTheMatrixAsTheFileHasIt) {
  write_tensor("model.safetensors:w_scale", tensor_of(bf16, {2}, {4, 0.5}));
  EXPECT_EQ(product(linear + "--a-scales=2 --b-scales=model.safetensors:w_scale --b-block=row"), "-16,10\n-16,28\n");
}

TEST_P(RunGemm, TakesWhatQuantizeWrote) {
  for (const std::string scheme :
       {"e4m3 --block=1x2 --power-of-two", "s8 --block=row --power-of-two", "u4 --power-of-two", "mxfp8", "mxfp6"}) {
    output_of("quantize a.npy --output=q.safetensors:a --to=" + scheme);
    output_of("quantize model.safetensors:w --output=q.safetensors --to=" + scheme);
    EXPECT_EQ(product("run gemm --a=q.safetensors:a --b=q.safetensors:w --b-transposed"), "-2,10\n-2,28\n") << scheme;
  }
}

TEST_P(RunGemm, TakesGroupsAndLeavesZerosInOtherRows) {
  write_tensor("experts.npy", tensor_of(f32, {2, 3, 1}, {1, 1, 1, 1, 0, 0}));
  write_file_atomically("ends.csv", "1,3\n");
  write_tensor("from.npy", tensor_of(s32, {3}, {1, 0, 1}));
  write_tensor("to.npy", tensor_of(s64, {3}, {3, 0, 1}));
  EXPECT_EQ(
      product(
          "run gemm --a=a.npy --b=experts.npy --groups=ends.csv --gather=from.npy --scatter=to.npy --scatter-rows=4"),
      "1\n4\n0\n15\n");
}

TEST_P(RunGemm, TakesIntegersComplexNumbersAndForms) {
  product(linear + "--a-type=s8 --b-type=s8 --output=d.npy");
  EXPECT_TRUE(holds(read_tensor("d.npy"), s32, {2, 2}, {-2, 10, -2, 28}));
  write_tensor("z.npy", tensor_of(cf32, {2, 1}, {1, 2, 0, 1}));
  const std::string square = "run gemm --a=z.npy --b=z.npy --b-transposed --b-form=conjugated --output=d.npy ";
  product(square + "--d-form=lower,hermitian");
  EXPECT_TRUE(holds(read_tensor("d.npy"), cf32, {2, 2}, {5, 0, 0, 0, 2, 1, 1, 0}));
  product(square + "--alpha=0+1i");
  EXPECT_TRUE(holds(read_tensor("d.npy"), cf32, {2, 2}, {0, 5, 1, 2, -1, 2, 0, 1}));
}

TEST_F(Command, BadUsageExitsWithTwoAndSaysWhatToDo) {
  write_tensor("longs.npy", tensor_of(s64, {1, 1}, {1}));
  const std::pair<std::string, std::string> cases[] = {
      {"convert --too=e4m3 1", "did you mean '--to'"},
      {"convert --to e4m3 1", "write --to=VALUE"},
      {"convert --to=e4m3 --to=e5m2 1", "twice"},
      {"convert --to=bf61 1", "did you mean 'bf16'"},
      {"convert --to=bf16 --rounding=stocastic 1", "did you mean 'stochastic'"},
      {"convert 1", "add --to=TYPE"},
      {"convert --to=e4m3 0,3", "'0,3' is neither a number"},
      {"convert --to=e4m3 --seed=1 1", "--rounding=stochastic"},
      {"convert --to=e4m3 1 --output=d.npy", "are for files"},
      {"convert a.npy d.npy", "--output=FILE"},
      {"convert a.npy --layout=column --output=d.csv", "only .npy"},
      {"convert missing.npy", "missing.npy: cannot be read"},
      {"convert model.safetensors --output=d.npy", "FILE:NAME"},
      {"quantize a.npy", "add --to=SCHEME"},
      {"quantize a.npy --to=nvfp5", "nvfp4"},
      {"quantize a.npy --to=e4m3 --block=128", "1x128"},
      {"quantize a.npy --to=e4m3 --output=d.npy", ".safetensors"},
      {"quantize a.npy --to=u4 --zero-points=false", "zero"},
      {"quantize a.npy --to=mxfp4 --power-of-two=false", "--scale-type"},
      {"run gem", "did you mean 'gemm'"},
      {"run gemm --a=a.npy", "add --b=FILE"},
      {"run gemm --a=a.npy --b=model.safetensors:w --output=d.npy", "add --b-transposed"},
      {"run gemm --a=a.npy --b=model.safetensors:bais", "did you mean 'bias'"},
      {"run gemm --a=longs.npy --b=longs.npy --output=d.npy", "--a-type"},
      {linear + "--d-form=lower", "a triangle and a structure"},
      {linear + "--grouping=row_counts", "groups is missing"},
      {linear + "--scatter-rows=3", "add --scatter=FILE"},
      {linear + "--a-scales=1e39", "would overflow f32"},
      {"convert a.npy --skip-rows=1", "are for CSV files"},
      {"convert --to=e4m3 --decimal=comma 1", "are for CSV files"},
      {"convert a.npy --from=bf16 --rounding=toward_zero", "add --to=TYPE"},
      {"quantize a.npy --to=s8 --skip-columns=1", "are for CSV files"},
      {linear + "--skip-rows=1", "are for CSV files"},
      {linear + "--c-type=f16", "add --c=FILE"},
      {linear + "--epilogue=acc*x --input=x=2 --input-type=f16", "add --input=NAME=FILE"},
      {linear + "--a-type=s16", "a has type s16"},
      {linear + "--c=a.npy", "add --beta=1"},
      {linear + "--b-scales=model.safetensors:bias", "--b-block=row"},
      {linear + "--b-scales=model.safetensors:bias --b-block=column", "1x3 blocks"},
      {linear + "--epilogue=acc+bias --output=d.npy", "unknown name 'bias'"}};
  for (const auto& [line, phrase] : cases) {
    const ProgramRun result = run(line);
    EXPECT_EQ(result.status, 2) << line;
    EXPECT_THAT(result.err, HasSubstr(phrase)) << line;
    EXPECT_EQ(result.out, "") << line;
  }
  EXPECT_FALSE(std::filesystem::exists("d.npy"));
  EXPECT_EQ(run("convert a.npy --output=missing/d.npy").status, 1);
}

TEST_F(Command, RunWritesOrPrintsEachOutput) {
  const std::string both = linear + "--epilogue=relu(acc),sum(acc,axis=-1) ";
  EXPECT_EQ(output_of(both), "0.0,10\n0,28\n\n8,26\n");
  output_of(both + "--output=y.safetensors:y --output=y.safetensors:sums --output-type=bf16");
  EXPECT_EQ(read_tensor("y.safetensors:y").view().type, bf16);
  EXPECT_EQ(read_tensor("y.safetensors:sums").view().shape, Extents{2});
  EXPECT_THAT(run(both + "--output=y.npy").transcript(), HasSubstr("has 2 outputs, but --output names 1"));
  EXPECT_THAT(run(both + "--output=y.npy --output=y.npy").transcript(), HasSubstr("two outputs would go to"));
  EXPECT_THAT(run(linear + "--epilogue=f16(acc) --output-type=bf16").transcript(), HasSubstr("has no effect"));
}

TEST_F(Command, RunStoresCodesBesideTheirScalesAsOneQuantizedTensor) {
  output_of(
      "run apply --epilogue=quantize(x,e4m3,block=(1,1)) --input=x=a.npy --output=q.safetensors:q "
      "--output=q.safetensors:q_scale");
  EXPECT_THAT(read_values(read_tensor("q.safetensors:q")),
              testing::Pointwise(testing::DoubleNear(1e-5), read_values(read_tensor("a.npy"))));
}

TEST_F(Command, RunWarnsOfFractionsThatIntegersWouldLose) {
  write_tensor("i.npy", tensor_of(s8, {1, 1}, {3}));
  const std::string product = "run gemm --a=i.npy --b=i.npy ";
  EXPECT_THAT(run(product + "--alpha=0.01").err, HasSubstr("add --output-type"));
  for (const char* flags : {"--alpha=2", "--alpha=0.01 --output-type=s32", "--alpha=0.01 --epilogue=s32(acc)"})
    EXPECT_EQ(run(product + flags).err, "") << flags;
}

TEST_F(Command, RunAppliesAnEpilogueWithoutAProduct) {
  write_tensor("i.npy", tensor_of(s32, {3}, {1, 1, 0}));
  EXPECT_EQ(output_of("run apply --epilogue=t[i]*g --input=t=a.npy --input=i=i.npy --input=g=2 --input-type=bf16"),
            "8,10,12\n8,10,12\n2,4,6\n");
  EXPECT_EQ(output_of("run apply --epilogue=sum(x) --input=x=a.npy"), "21\n");
  EXPECT_THAT(run("run apply --epilogue=x --a=a.npy").transcript(), HasSubstr("apply has no a"));
}

TEST_F(Command, RunConvolves) {
  write_tensor("x.npy", tensor_of(f32, {1, 1, 2, 3}, {1, 2, 3, 4, 5, 6}));
  write_tensor("w.npy", tensor_of(f32, {2, 1, 2, 2}, {1, 0, 0, 1, 1, 1, 1, 1}));
  const std::string forward = "run conv2d --a=x.npy --b=w.npy ";
  EXPECT_EQ(output_of(forward + "--epilogue=acc+b --input=b=model.safetensors:bias"), "6.5,-8\n8.5,-4\n");
  output_of(forward + "--stride=2 --padding=0,1 --output=y.npy");
  EXPECT_EQ(read_tensor("y.npy").view().shape, (Extents{1, 2, 1, 2}));
  EXPECT_EQ(read_values(read_tensor("y.npy")), (std::vector<double>{4, 8, 5, 16}));
  const std::string gradient = "run conv2d --kind=data_gradient --a=y.npy --b=w.npy --stride=2 --padding=0,1 ";
  EXPECT_EQ(output_of(gradient + "--size=2,3"), "5\n24\n16\n9\n16\n24\n");
  EXPECT_THAT(run(gradient).transcript(), HasSubstr("give them with --size"));

  // The same file as one row of two pixels with three channels, each a group.
  write_tensor("depthwise.npy", tensor_of(f32, {3, 1, 2, 1}, {1, 1, 1, -1, 0, 2}));
  output_of("run conv2d --a=x.npy --b=depthwise.npy --channels-last --groups=3 --output=z.npy");
  EXPECT_EQ(read_tensor("z.npy").view().shape, (Extents{1, 1, 1, 3}));
  EXPECT_EQ(read_values(read_tensor("z.npy")), (std::vector<double>{5, -3, 12}));

  EXPECT_THAT(run(forward + "--dilation=2").transcript(), HasSubstr("larger than the padded image"));
  EXPECT_THAT(run("run conv3d --a=x.npy --b=w.npy").transcript(), HasSubstr("needs 5 axes"));
  EXPECT_THAT(run(linear + "--stride=2").transcript(), HasSubstr("gemm has no window"));
}

TEST_F(Command, EachHasHelp) {
  for (const std::string name : {"convert", "quantize", "run"}) {
    EXPECT_THAT(output_of(name + " --help"),
                testing::AllOf(HasSubstr("Usage: stiletto " + name), HasSubstr("--output=")));
    EXPECT_THAT(output_of("--help"), HasSubstr("\n  " + name));
  }
  for (const std::string name : {"", "profile", "tune", "info", "run"})
    EXPECT_EQ(output_of(name + " -h"), output_of(name + " --help"));
  EXPECT_THAT(output_of("info"), HasSubstr("Files: .npy"));
}

}  // namespace
}  // namespace stiletto
