#include "stiletto/checkpoint.h"

#include <gmock/gmock.h>

#include "support/errors.h"
#include "support/gpu.h"
#include "support/models.h"

namespace stiletto {
namespace {

namespace fs = std::filesystem;
using enum DataType;
using testing::ElementsAre;

std::string quantized_by(const std::string& settings) { return R"({"quantization_config": {)" + settings + "}}"; }

const std::string block_fp8 = quantized_by(R"("quant_method": "fp8", "weight_block_size": [2, 2])");

std::string compressed_tensors(const std::vector<std::string>& groups, const std::string& format = "float-quantized") {
  std::string text;
  for (const std::string& weights : groups)
    text += (text.empty() ? "\"a" : ", \"b") + (R"(": {"weights": {"type": "float", "num_bits": 8, )" + weights + "}}");
  return quantized_by(R"("quant_method": "compressed-tensors", "format": ")" + format + R"(", "config_groups": {)" +
                      text + "}");
}

Checkpoint open(const ModelFolder& model) { return Checkpoint(model.path().string()); }

std::vector<double> values_of(const CheckpointTensor& tensor) {
  const Tensor values(f32, tensor.data.shape, Layout::row_major, tensor.data.device);
  dequantize(tensor, values);
  return read_values(values);
}

testing::AssertionResult is_refused(const ModelFolder& model, std::initializer_list<std::string_view> phrases,
                                    Status status = Status::invalid_argument) {
  return fails_with(status, phrases, [&] { open(model); });
}

TEST(Checkpoint, BlockScalesMultiplyAndCoverThePartialBlocks) {
  for (const DataType type : {f32, bf16, ue8m0}) {
    for (const std::string name : {"up.weight_scale_inv", "up.scale"}) {
      const ModelFolder model(block_fp8);
      model.add("up.weight", e4m3, {3, 3}, {1, 1, -3});
      model.add(name, type, {2, 2}, {1, 2, 4, 8});
      model.add("norm.weight", bf16, {3});
      model.add("norm.scale", bf16, {3});
      EXPECT_THAT(open(model).names(), ElementsAre("norm.scale", "norm.weight", "up.weight"));
      const CheckpointTensor weight = open(model).read("up.weight");
      EXPECT_EQ(weight.scales->type, f32);
      EXPECT_THAT(values_of(weight), ElementsAre(1, 1, -6, 1, 1, -6, 4, 4, -24));
      EXPECT_FALSE(open(model).read("norm.weight").scales);
    }
  }
}

TEST(Checkpoint, ScalesInBytesAreExponentsOnlyIfTheConfigSaysSo) {
  const ModelFolder model(block_fp8);
  model.add("up.weight", e4m3, {1, 3});
  model.add("up.weight_scale_inv", u8, {1, 2}, {126, 130});
  EXPECT_TRUE(is_refused(model, {"'up.weight_scale_inv'", "'U8'"}, Status::not_supported));
  model.write("config.json",
              quantized_by(R"("quant_method": "fp8", "weight_block_size": [2, 2], "scale_fmt": "ue8m0")"));
  EXPECT_THAT(values_of(open(model).read("up.weight")), ElementsAre(0.5, 0.5, 8));
}

TEST(Checkpoint, StackedExpertsHaveScalesOfTheirOwn) {
  const ModelFolder model(block_fp8);
  model.add("experts.down_proj", e4m3, {2, 1, 2});
  model.add("experts.down_proj_scale_inv", f32, {2, 1, 1}, {3, 5});
  EXPECT_THAT(values_of(open(model).read("experts.down_proj")), ElementsAre(3, 3, 5, 5));
}

TEST(Checkpoint, CompressedTensorsHaveEachStrategyAndKeepTheirInputScales) {
  struct Case {
    std::string weights;
    Extents scales;
    std::vector<double> values;
  };
  for (const auto& [weights, scales, values] :
       {Case{R"("strategy": "tensor")", {1}, {2, 2, 2, 2}}, Case{R"("strategy": "tensor")", {}, {2, 2, 2, 2}},
        Case{R"("strategy": "channel")", {2, 1}, {2, 2, 3, 3}},
        Case{R"("strategy": "group", "group_size": 1)", {2, 2}, {2, 3, 2, 3}},
        Case{R"("strategy": "block", "block_structure": [2, 1])", {1, 2}, {2, 3, 2, 3}}}) {
    const ModelFolder model(compressed_tensors({weights}));
    model.add("up.weight", e4m3, {2, 2});
    model.add("up.weight_scale", bf16, scales, {2, 3});
    model.add("up.input_scale", bf16, {1}, {0.25});
    EXPECT_EQ(values_of(open(model).read("up.weight")), values) << weights;
    EXPECT_TRUE(holds(open(model).read("up.input_scale").data, bf16, {1}, {0.25}));
  }
}

TEST(Checkpoint, AWeightHasTheGroupThatItsScalesFitUnlessThatIsAGuess) {
  const std::string blocks = R"("strategy": "block", "block_structure": )";
  const ModelFolder model(compressed_tensors({R"("strategy": "channel")", blocks + "[3, 3]"}));
  model.add("a.weight", e4m3, {4, 4});
  model.add("a.weight_scale", f32, {2, 2});
  model.add("b.weight", e4m3, {4, 4});
  model.add("b.weight_scale", f32, {4, 1});
  EXPECT_EQ(open(model).read("a.weight").block, (Block{3, 3}));
  EXPECT_EQ(open(model).read("b.weight").block, Block::per_row());
  model.write("config.json", compressed_tensors({blocks + "[2, 2]", blocks + "[3, 3]"}));
  EXPECT_TRUE(is_refused(model, {"'a.weight_scale'", "2x2", "3x3"}, Status::not_supported));
}

TEST(Checkpoint, AMissingOrMisshapenTensorIsNamed) {
  const ModelFolder model(block_fp8), orphan(block_fp8);
  model.add("up.weight", e4m3, {3, 5});
  EXPECT_TRUE(is_refused(model, {"'up.weight_scale_inv' is missing"}));
  model.add("up.weight_scale_inv", f32, {3, 2});
  EXPECT_TRUE(is_refused(model, {"'up.weight_scale_inv' has the shape [3, 2]", "needs [2, 3]"}));
  model.add("up.weight_scale_inv", f32, {2, 3});
  EXPECT_TRUE(fails_with(Status::invalid_argument, {"'up.wieght'", "did you mean 'up.weight'"},
                         [&] { open(model).read("up.wieght"); }));
  model.add("up.weight", s8, {3, 5});
  EXPECT_TRUE(is_refused(model, {"'up.weight'", "'I8'"}, Status::not_supported));
  model.add("up.weight", e4m3, {15});
  EXPECT_TRUE(is_refused(model, {"'up.weight'", "[15]"}));
  orphan.add("up.weight_scale_inv", f32, {2, 3});
  EXPECT_TRUE(is_refused(orphan, {"'up.weight' is missing"}));
}

TEST(Checkpoint, CodesAreNeverHandedOutWithoutTheirScales) {
  const ModelFolder model;
  model.add("up.weight", e4m3, {2, 2});
  model.add("up.weight_scale_inv", f32, {1, 1});
  EXPECT_TRUE(is_refused(model, {"'up.weight'", "quantization_config"}));
}

TEST(Checkpoint, AnUnsupportedMethodIsNamed) {
  for (const auto& [config, phrase] : std::vector<std::pair<std::string, std::string>>{
           {quantized_by(R"("quant_method": "gptq")"), "quant_method is 'gptq'"},
           {R"({"text_config": )" + quantized_by(R"("quant_method": "awq")") + "}", "'awq'"},
           {compressed_tensors({R"("strategy": "channel")"}, "pack-quantized"), "'pack-quantized'"},
           {compressed_tensors({R"("strategy": "channel", "symmetric": false)"}), "symmetric is 'false'"},
           {compressed_tensors({R"("strategy": "tensor_group")"}), "'tensor_group'"}})
    EXPECT_TRUE(is_refused(ModelFolder(config), {"config.json", phrase}, Status::not_supported));
}

TEST(Checkpoint, ABadConfigIsNamed) {
  for (const std::string& config : {std::string("{"), std::string("[]"), std::string(), std::string(100'000, '['),
                                    quantized_by(R"("quant_method": "fp8", "weight_block_size": [0, 128])")})
    EXPECT_TRUE(is_refused(ModelFolder(config), {"config.json"}));
}

TEST(Checkpoint, AConfigMayHoldTheFloatsThatPythonWrites) {
  const ModelFolder model(
      "\xEF\xBB\xBF"
      R"({"limit": [-Infinity, Infinity], "note": "a \" NaN"})");
  model.add("w", f32, {1});
  EXPECT_EQ(open(model).config(),
            "{\n  \"limit\": [\n    -Infinity,\n    Infinity\n  ],\n  \"note\": \"a \\\" NaN\"\n}\n");
}

class ShardedCheckpoint : public testing::Test {
 protected:
  void SetUp() override {
    model.add("up.weight", e4m3, {1, 2}, {1, 2}, first);
    model.add("up.weight_scale_inv", f32, {1, 1}, {3}, second);
  }

  void write_index(const std::string& shard_of_scales) const {
    model.write("model.safetensors.index.json", R"({"weight_map": {"up.weight": ")" + first +
                                                    R"(", "up.weight_scale_inv": ")" + shard_of_scales + "\"}}");
  }

  const std::string first = "model-00001-of-00002.safetensors", second = "model-00002-of-00002.safetensors";
  const ModelFolder model{block_fp8};
};

TEST_F(ShardedCheckpoint, IsReadWithOrWithoutAnIndexAndThroughLinks) {
  EXPECT_THAT(values_of(open(model).read("up.weight")), ElementsAre(3, 6));
  model.add("up.weight", f32, {1}, {1}, "consolidated.safetensors");
  EXPECT_TRUE(is_refused(model, {"'consolidated.safetensors'", first, "'up.weight'"}));
  write_index(second);

  const ScratchFolder snapshot;
  for (const fs::directory_entry& entry : fs::directory_iterator(model.path()))
    fs::create_symlink(entry.path(), snapshot.path() / entry.path().filename());
  for (const fs::path& path : {snapshot.path(), snapshot.path() / "model.safetensors.index.json"})
    EXPECT_THAT(values_of(Checkpoint(path.string()).read("up.weight")), ElementsAre(3, 6));
}

TEST_F(ShardedCheckpoint, AMissingShardIsNamed) {
  fs::remove(model.path() / second);
  EXPECT_TRUE(is_refused(model, {second, "is missing"}));
  write_index(second);
  EXPECT_TRUE(is_refused(model, {second, "is missing"}));
  write_index(first);
  EXPECT_TRUE(is_refused(model, {"'up.weight_scale_inv' is missing", first}));
}

TEST_F(ShardedCheckpoint, AShardMayNotLeaveTheFolder) {
  for (const fs::path& name : {model.path() / second, ".." / model.path().filename() / second}) {
    write_index(name);
    EXPECT_TRUE(is_refused(model, {"leaves the model's folder"}));
  }
}

TEST_F(ShardedCheckpoint, ElementsAreMappedAndWritingThemLeavesTheFileAlone) {
  const Checkpoint checkpoint = open(model);
  const CheckpointTensor weight = checkpoint.read("up.weight");
  EXPECT_EQ(checkpoint.read("up.weight").data.data, weight.data.data);
  write_values(std::vector{0.0, 0.0}, weight.data);
  EXPECT_THAT(values_of(open(model).read("up.weight")), ElementsAre(3, 6));
}

TEST_F(ShardedCheckpoint, IsCopiedToTheGpu) {
  SKIP_WITHOUT_GPU();
  const CheckpointTensor weight = open(model).read("up.weight", Device::cuda());
  EXPECT_EQ(weight.scales->device, Device::cuda());
  EXPECT_THAT(values_of(weight), ElementsAre(3, 6));
}

}  // namespace
}  // namespace stiletto
