#include <gmock/gmock.h>
#include <sys/resource.h>

#include <cmath>

#include "stiletto/checkpoint.h"
#include "stiletto/compare.h"
#include "support/models.h"
#include "support/program.h"

namespace stiletto {
namespace {

namespace fs = std::filesystem;
using enum DataType;
using testing::HasSubstr;
using testing::Not;

class QuantizeModel : public testing::Test {
 protected:
  void SetUp() override {
    model.add("model.embed_tokens.weight", bf16, {8, 4}, {1, 2, 3}, "a.safetensors");
    model.add(up, bf16, {300, 130}, {0.3, -7, 11, 0.01, 5, 2, -0.7}, "a.safetensors");
    for (const std::string name : {"1.mlp.gate_proj", "1.mlp.gate", "10.mlp.gate_proj", "1.q_norm"})
      model.add("model.layers." + name + ".weight", f32, {4, 4}, {1}, "b.safetensors");
    model.add("model.layers.1.mlp.A_log", f32, {4, 4}, {1}, "b.safetensors");
    model.add("model.layers.1.mlp.experts.down_proj", bf16, {2, 4, 4}, {1}, "b.safetensors");
    model.add("proj.weight", bf16, {4, 4}, {1}, "b.safetensors");
    model.add("cls.predictions.bias", bf16, {8}, {1}, "b.safetensors");
  }

  ProgramRun run(std::vector<std::string> flags = {}) const {
    flags.insert(flags.begin(), {"stiletto", "quantize", model.path(), output});
    return run_program(flags);
  }

  std::vector<std::string> converted() const {
    const Checkpoint result(output.string());
    std::vector<std::string> names = result.names();
    std::erase_if(names, [&](const std::string& name) { return !result.read(name).scales; });
    return names;
  }

  void expect_refusal(const ProgramRun& result, int status, const std::string& phrase) const {
    EXPECT_EQ(result.status, status) << result.transcript();
    EXPECT_THAT(result.err, HasSubstr(phrase));
    EXPECT_TRUE(fs::is_empty(scratch.path()));
  }

  const std::string up = "model.layers.0.mlp.up_proj.weight";
  const ModelFolder model{R"({"hidden_size": 4})"};
  const ScratchFolder scratch;
  const fs::path output = scratch.path() / "fp8";
};

TEST_F(QuantizeModel, BandsGiveTheBitsOfTheWholeWeight) {
  const Checkpoint source(model.path().string());
  for (const Block block : {Block{128, 128}, Block{48, 32}, Block{1, 128}, Block{512, 512}}) {
    const ProgramRun result = run({"--block=" + std::to_string(block.rows) + "x" + std::to_string(block.columns)});
    ASSERT_EQ(result.status, 0) << result.transcript();
    const CheckpointTensor written = Checkpoint(output.string()).read(up);
    const Quantized expected = quantize(source.read(up).data, {.block = block});
    EXPECT_EQ(written.block, block);
    EXPECT_TRUE(compare(written.data, expected.data, Tolerance::bitwise()).passed());
    EXPECT_TRUE(compare(*written.scales, *expected.scales, Tolerance::bitwise()).passed());
    fs::remove_all(output);
  }
}

TEST_F(QuantizeModel, ConvertsOnlyLinearLayersAndTellsTheOthersInTheConfig) {
  model.write("tokenizer.json", "words");
  model.write("pytorch_model.bin", "weights");
  const ProgramRun result = run();
  ASSERT_EQ(result.status, 0) << result.transcript();
  EXPECT_EQ(result.err, "");
  EXPECT_THAT(converted(),
              testing::ElementsAre(up, "model.layers.1.mlp.gate_proj.weight", "model.layers.10.mlp.gate_proj.weight"));
  const Checkpoint written(output.string());
  EXPECT_EQ(written.names(), Checkpoint(model.path().string()).names());
  EXPECT_EQ(read_values(written.read("model.embed_tokens.weight").data)[31], 2);
  std::string config = written.config();
  std::erase_if(config, [](char letter) { return letter == ' ' || letter == '\n'; });
  EXPECT_EQ(config, R"({"hidden_size":4,"quantization_config":{"activation_scheme":"dynamic","fmt":"e4m3",)"
                    R"("modules_to_not_convert":["^proj","cls.predictions","lm_head","model.embed_tokens",)"
                    R"("model.layers.1.mlp.experts","model.layers.1.mlp.gate","model.layers.1.q_norm"],)"
                    R"("quant_method":"fp8","weight_block_size":[128,128]}})");
  EXPECT_THAT(read_file(output / "model.safetensors.index.json"), HasSubstr(up + R"(_scale_inv": "a.safetensors")"));
  EXPECT_EQ(read_file(output / "tokenizer.json"), "words");
  EXPECT_FALSE(fs::exists(output / "pytorch_model.bin"));
  EXPECT_THAT(result.out, HasSubstr("Left out 'pytorch_model.bin'"));
  EXPECT_THAT(result.out, HasSubstr("model.layers.1.mlp.gate.weight: kept, a router"));

  const std::string file = (model.path() / "a.safetensors:").string() + up;
  const std::string alone = run_program({"stiletto", "quantize", file, "--to=e4m3", "--block=128x128"}).out;
  EXPECT_THAT(result.out, HasSubstr(up + ": " + alone.substr(alone.find("largest error"))));
}

TEST_F(QuantizeModel, SkipsWholePartsOfNames) {
  expect_refusal(run({"--skip=gate_pro"}), 2, "no tensor matches 'gate_pro'");
  ASSERT_EQ(run({"--skip=layers.1", "--skip=up_*"}).status, 0);
  EXPECT_THAT(converted(), testing::ElementsAre("model.layers.10.mlp.gate_proj.weight"));
  EXPECT_THAT(read_file(output / "config.json"), HasSubstr("\"model.layers.0.mlp.up_proj\""));
}

TEST_F(QuantizeModel, TellsConv1DFromLinearLayersOfTheSameName) {
  model.add("h.0.attn.c_proj.weight", f32, {4, 4});
  model.add("h.0.attn.c_attn.weight", f32, {4, 12});
  EXPECT_THAT(run().out, HasSubstr("c_proj.weight: kept, a Conv1D"));
  EXPECT_THAT(converted(), Not(testing::Contains(HasSubstr("attn"))));
  fs::remove_all(output);
  model.add("h.0.attn.c_attn.weight", f32, {12, 4});
  EXPECT_THAT(run().out, HasSubstr("c_proj.weight: largest error"));
}

TEST_F(QuantizeModel, NeverOverwrites) {
  fs::create_directory(output);
  ASSERT_EQ(run().status, 0);
  const ProgramRun again = run({"--block=2x2"});
  EXPECT_EQ(again.status, 2);
  EXPECT_THAT(again.err, HasSubstr("never overwritten"));
  EXPECT_EQ(Checkpoint(output.string()).read(up).block, (Block{128, 128}));
  EXPECT_THAT(run_program({"stiletto", "quantize", output, scratch.path() / "twice"}).err,
              HasSubstr("quantized already"));
}

TEST_F(QuantizeModel, AFailureLeavesNothing) {
  expect_refusal(run({"--to=nvfp4"}), 2, "--to=nvfp4 is for files");
  expect_refusal(run({"--block=row"}), 2, "two sizes");

  rlimit usual = {};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit full_disk = {20'000, usual.rlim_max};
  setrlimit(RLIMIT_FSIZE, &full_disk);
  const ProgramRun cut_short = run();
  setrlimit(RLIMIT_FSIZE, &usual);
  expect_refusal(cut_short, 1, "a.safetensors': File too large");

  model.add("model.layers.9.fc.weight", f32, {2, 2}, {1, INFINITY});
  expect_refusal(run(), 2, "'model.layers.9.fc.weight' holds NaN or infinity");
}

}  // namespace
}  // namespace stiletto
