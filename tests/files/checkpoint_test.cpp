#include "stiletto/checkpoint.h"

#include <gmock/gmock.h>

#include "integer_weights.h"
#include "stiletto/gemm.h"
#include "support/backends.h"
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
           {quantized_by(R"("quant_method": "bitsandbytes")"), "quant_method is 'bitsandbytes'"},
           {R"({"text_config": )" + quantized_by(R"("quant_method": "awq", "version": "gemv")") + "}", "'gemv'"},
           {quantized_by(R"("quant_method": "gptq", "bits": 3)"), "bits is '3'"},
           {quantized_by(R"("quant_method": "gptq", "checkpoint_format": "marlin")"), "'marlin'"},
           {quantized_by(R"("quant_method": "modelopt", "quant_algo": "NVFP4_AWQ")"), "'NVFP4_AWQ'"},
           {compressed_tensors({R"("strategy": "channel")"}, "marlin-24"), "'marlin-24'"},
           {compressed_tensors({R"("strategy": "channel", "symmetric": false)"}), "symmetric is 'false'"},
           {compressed_tensors({R"("strategy": "token")"}), "'token'"}})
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

TEST(Checkpoint, TheWordsOfGptqAndAwqHoldTheirPublishedPatterns) {
  const ModelFolder gptq(IntegerWeight{.group = -1, .is_symmetric = true}.config());
  gptq.add("up.qweight", s32, {1, 8}, {0x76543210});
  gptq.add("up.qzeros", s32, {1, 1}, {0x77777777});
  gptq.add("up.scales", f16, {1, 8});
  EXPECT_THAT(values_of(open(gptq).read("up.weight", {}, {.rows = {7}})), ElementsAre(-8, -7, -6, -5, -4, -3, -2, -1));
  gptq.write("config.json", IntegerWeight{.format = "gptq_v2", .group = -1, .is_symmetric = true}.config());
  EXPECT_TRUE(fails_with(Status::invalid_argument, {"'up.qzeros'", "zero point 7", "checkpoint_format"},
                         [&] { open(gptq).read("up.weight"); }));

  const ModelFolder awq;
  awq.write("quant_config.json", R"({"zero_point": true, "q_group_size": 1, "w_bit": 4, "version": "GEMM"})");
  awq.add("up.qweight", s32, {1, 1}, {0x75316420});
  awq.add("up.qzeros", s32, {1, 1}, {0x00010000});
  awq.add("up.scales", f16, {1, 8});
  EXPECT_THAT(values_of(open(awq).read("up.weight")), ElementsAre(0, 0, 2, 3, 4, 5, 6, 7));
}

std::vector<IntegerWeight> integer_weights() {
  return {{},
          {.format = "gptq_v2", .is_reordered = true},
          {.is_symmetric = true, .is_reordered = true},
          {.bits = 8, .group = -1, .is_symmetric = true},
          {.bits = 8},
          {.bits = 2, .is_symmetric = true},
          {.bits = 2, .is_reordered = true},
          {.format = "awq"},
          {.format = "pack-quantized", .is_symmetric = true, .rows = 19, .columns = 77},
          {.format = "pack-quantized", .is_reordered = true, .rows = 19, .columns = 77},
          {.format = "pack-quantized", .bits = 8, .group = -1}};
}

class IntegerCheckpoint : public OnEachBackend {};
RUN_ON_EACH_BACKEND(IntegerCheckpoint);

TEST_P(IntegerCheckpoint, LiesAsTheKernelsReadIt) {
  for (const IntegerWeight& stored : integer_weights()) {
    SCOPED_TRACE(stored.config());
    const ModelFolder model(stored.config());
    stored.add_to(model, "up.");
    EXPECT_THAT(open(model).names(), ElementsAre("up.weight"));
    EXPECT_EQ(open(model).shape_of("up.weight"), (Extents{stored.rows, stored.columns}));
    const CheckpointTensor weight = open(model).read("up.weight", device());
    EXPECT_EQ(values_of(weight), stored.values());
    EXPECT_EQ(name_of(weight.data.type), (stored.is_symmetric ? "s" : "u") + std::to_string(stored.bits));
    EXPECT_EQ(weight.block, (stored.group < 0 ? Block::per_row() : Block{1, stored.group}));
    EXPECT_EQ(weight.scales->type, f16);
    EXPECT_EQ(weight.zero_points.has_value(), !stored.is_symmetric);
    EXPECT_EQ(weight.order.has_value(), stored.is_reordered);
    for (const TensorView& lines :
         {weight.data, weight.scales->transposed(), weight.zero_points.value_or(*weight.scales).transposed()})
      EXPECT_TRUE(lines.strides[1] == 1 && lines.strides[0] * bits_of(lines.type) % 128 == 0)
          << to_string(lines.strides);
  }
}

TEST(Checkpoint, AShardMayCutBlocksBytesAndOrders) {
  for (const IntegerWeight& stored : integer_weights()) {
    const ModelFolder model(stored.config());
    stored.add_to(model, "up.");
    for (const Shard& shard : {Shard{.rows = {3, 14}}, Shard{.columns = {32}}, Shard{.columns = {8, 56}},
                               Shard{{1, 2}, {5, 70}}, Shard{.columns = {9, 9}}, Shard{.rows = {4, 4}}})
      EXPECT_EQ(values_of(open(model).read("up.weight", {}, shard)), stored.values(shard)) << stored.config();
  }
}

TEST_P(IntegerCheckpoint, TheProductsOfShardsAlongKAddUpToTheWhole) {
  for (const IntegerWeight& stored : {IntegerWeight{}, IntegerWeight{.is_symmetric = true, .is_reordered = true}}) {
    const ModelFolder model(stored.config());
    stored.add_to(model, "up.");
    std::vector<double> x(stored.columns), expected(stored.rows);
    for (int k = 0; k < stored.columns; ++k) x[k] = k % 7 - 3;
    const std::vector<double> weights = stored.values();
    for (std::size_t index = 0; index < weights.size(); ++index)
      expected[index / x.size()] += weights[index] * x[index % x.size()];

    for (const std::vector<int>& cuts : {std::vector{0, stored.columns}, std::vector{0, 24, stored.columns}}) {
      const Tensor sums = tensor_of(f32, {1, stored.rows}, std::vector<double>(stored.rows)).to(device());
      for (std::size_t rank = 0; rank + 1 < cuts.size(); ++rank) {
        const int begin = cuts[rank], end = cuts[rank + 1];
        const Tensor part = tensor_of(f16, {1, end - begin}, {x.begin() + begin, x.begin() + end}).to(device());
        const CheckpointTensor weight = open(model).read("up.weight", device(), {.columns = {begin, end}});
        gemm(part, weight.transposed(), sums, {.c = sums, .beta = 1});
        synchronize(device());
      }
      EXPECT_EQ(read_values(sums), expected) << stored.config() << " in " << cuts.size() - 1;
    }
  }
}

TEST(Checkpoint, AShardRefinesOnlyTheBlocksThatItCuts) {
  const ModelFolder model(quantized_by(R"("quant_method": "fp8", "weight_block_size": [128, 128])"));
  model.add("up.weight", e4m3, {384, 384});
  model.add("up.weight_scale_inv", f32, {3, 3}, {1, 2, 3, 4, 5, 6, 7, 8, 9});
  const auto read = [&](const Shard& shard) { return open(model).read("up.weight", {}, shard); };
  EXPECT_EQ(read({{0, 192}, {128}}).block, (Block{128, 128}));
  EXPECT_EQ(read({{192}, {192, 256}}).block, (Block{64, 128}));
  EXPECT_TRUE(holds(*read({{192}, {192}}).scales, f32, {3, 3}, {5, 6, 6, 8, 9, 9, 8, 9, 9}));
  EXPECT_TRUE(fails_with(Status::invalid_argument, {"'up.weight'", "rows 192 to 385"}, [&] { read({{192, 385}}); }));
  EXPECT_TRUE(fails_with(Status::invalid_argument, {"'up.weight'", "entries"}, [&] { read({.entries = {0, 1}}); }));
}

TEST_P(IntegerCheckpoint, ExpertsAreStackedAndReplacedInPlace) {
  for (const IntegerWeight& first : {IntegerWeight{}, IntegerWeight{.is_reordered = true}}) {
    IntegerWeight second = first;
    second.seed = 2;
    const ModelFolder model(first.config());
    first.add_to(model, "0.");
    second.add_to(model, "1.");
    const Checkpoint checkpoint = open(model);
    const Shard shard = {.rows = {8}};
    const auto joined = [&](const IntegerWeight& one, const IntegerWeight& other) {
      std::vector<double> values = one.values(shard);
      for (const double value : other.values(shard)) values.push_back(value);
      return values;
    };
    const CheckpointTensor experts = checkpoint.stack({"0.weight", "1.weight"}, device(), shard);
    EXPECT_EQ(experts.data.shape, (Extents{2, first.rows - 8, first.columns}));
    EXPECT_EQ(experts.block, (Block{1, first.group}));
    EXPECT_EQ(values_of(experts), joined(first, second));
    checkpoint.stack_into({"1.weight", "0.weight"}, experts, shard);
    EXPECT_EQ(values_of(experts), joined(second, first));

    const CheckpointTensor weight = checkpoint.read("0.weight", device());
    checkpoint.read_into("1.weight", weight);
    EXPECT_TRUE(fails_with(Status::invalid_argument, {"'0.weight'", "[24, 80]", "[32, 80]"},
                           [&] { checkpoint.read_into("0.weight", weight, shard); }));
    EXPECT_EQ(values_of(weight), second.values());
  }
}

TEST(Checkpoint, PlainTensorsAreCutAndStackedToo) {
  const ModelFolder model;
  model.add("0.bias", bf16, {3}, {1, 2, 3});
  model.add("1.bias", bf16, {3}, {4, 5, 6});
  model.add("norm", f32, {3});
  model.add("table", f32, {2, 2, 2}, {1, 2, 3, 4, 5, 6, 7, 8});
  const Checkpoint checkpoint = open(model);
  EXPECT_TRUE(holds(checkpoint.stack({"0.bias", "1.bias"}, {}, {.rows = {1}}).data, bf16, {2, 2}, {2, 3, 5, 6}));
  EXPECT_TRUE(holds(checkpoint.read("table", {}, {.columns = {1}, .entries = {1}}).data, f32, {1, 2, 1}, {6, 8}));
  EXPECT_TRUE(fails_with(Status::invalid_argument, {"'norm' is f32[3]", "'0.bias' is bf16[3]"},
                         [&] { checkpoint.stack({"0.bias", "norm"}); }));
  EXPECT_TRUE(fails_with(Status::invalid_argument, {"no names"}, [&] { checkpoint.stack({}); }));
}

TEST(Checkpoint, EachPartOfAnIntegerWeightIsNamedWhenItIsMissingOrMisshapen) {
  for (const IntegerWeight& stored : {IntegerWeight{.is_reordered = true}, IntegerWeight{.format = "awq"},
                                      IntegerWeight{.format = "pack-quantized", .is_reordered = true}}) {
    for (const auto& [part, tensor] : stored.tensors()) {
      const ModelFolder model(stored.config());
      stored.add_to(model, "up.", part);
      EXPECT_TRUE(is_refused(model, {"'up." + part + "' is missing"}));
      model.add("up." + part, tensor.view().type, {7});
      EXPECT_TRUE(is_refused(model, {"'up." + part + "' has the shape [7]"}));
      model.add("up." + part, f64, {2, 2});
      EXPECT_TRUE(is_refused(model, {"'up." + part + "'", "'F64'"}, Status::not_supported));
    }
  }
  const ModelFolder model(IntegerWeight{}.config());
  IntegerWeight{}.add_to(model, "up.");
  model.add("up.g_idx", s32, {80}, {0, 1, 5});
  EXPECT_TRUE(fails_with(Status::invalid_argument, {"'up.g_idx' holds 5"}, [&] { open(model).read("up.weight"); }));
  model.write("config.json", "{}");
  EXPECT_TRUE(is_refused(model, {"'up.qweight'", "quantization_config"}));
}

TEST(Checkpoint, GptqLayersMayOverrideTheSettings) {
  const IntegerWeight usual = {.is_symmetric = true}, other = {.bits = 8, .group = 32};
  const ModelFolder model;
  model.write("quantize_config.json", R"({"bits": 4, "group_size": 16, "sym": true,
      "dynamic": {"+:down": {"bits": 8, "group_size": 32, "sym": false}, "-:head": {}}})");
  usual.add_to(model, "up.");
  other.add_to(model, "down.");
  EXPECT_EQ(values_of(open(model).read("up.weight")), usual.values());
  EXPECT_EQ(values_of(open(model).read("down.weight")), other.values());
}

TEST(Checkpoint, GptOssHasTwoLayoutsOfStackedExperts) {
  for (const auto& [config, name, separator] :
       {std::tuple{quantized_by(R"("quant_method": "mxfp4")"), std::string("experts.down_proj"), "_"},
        std::tuple{std::string("{}"), std::string("mlp.mlp2_weight"), "."}}) {
    const ModelFolder model(config);
    model.add(name + separator + "blocks", u8, {2, 1, 2, 16}, {0xF1});
    EXPECT_TRUE(is_refused(model, {name + separator + "scales' is missing"}));
    model.add(name + separator + "scales", u8, {2, 1, 2}, {127, 127, 126, 129});
    EXPECT_THAT(open(model).names(), ElementsAre(name));
    EXPECT_EQ(open(model).read(name).scales->type, ue8m0);
    EXPECT_THAT(values_of(open(model).read(name, {}, {.columns = {29, 34}, .entries = {1}})),
                ElementsAre(-3, 0.25, -3, 2, -24));
  }
}

TEST(Checkpoint, ModelOptMultipliesByItsTensorScale) {
  const ModelFolder model;
  model.write("hf_quant_config.json", R"({"quantization": {"quant_algo": "NVFP4", "group_size": 16}})");
  for (const int expert : {1, 2}) {
    const std::string name = std::to_string(expert) + ".weight";
    model.add(name, u8, {1, 16}, {0x72});
    model.add(name + "_scale", e4m3, {1, 2}, {1, 3});
    EXPECT_TRUE(is_refused(model, {name + "_scale_2' is missing"}));
    model.add(name + "_scale_2", f32, {}, {0.5 * expert});
  }
  EXPECT_THAT(values_of(open(model).stack({"1.weight", "2.weight"}, {}, {.columns = {15, 17}})),
              ElementsAre(3, 1.5, 6, 3));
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
