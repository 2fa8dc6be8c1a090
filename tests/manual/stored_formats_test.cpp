// Samples of what users keep on disk, as the first release wrote them. Every later release must open them, so a sample
// is never edited: a new version of a format gets a new one. docs/compatibility.md lists the formats.
#include <gmock/gmock.h>

#include <filesystem>
#include <string>
#include <string_view>

#include "library/tuning.h"
#include "library/tuning_record.h"
#include "runtime/files.h"
#include "stiletto/stiletto.h"
#include "support/scratch.h"
#include "support/tensors.h"

namespace stiletto {
namespace {

using namespace std::string_view_literals;
using enum DataType;

class StoredFormat : public testing::Test {
 protected:
  std::string file(const std::string& name, std::string_view contents) const {
    write_file_atomically(folder.path() / name, contents);
    return folder.path() / name;
  }

  // The format is the header's length in 8 bytes, the header, and the data.
  std::string safetensors(const std::string& name, std::string_view header, std::string_view data) const {
    std::string length(8, 0);
    length[0] = static_cast<char>(header.size() % 256);
    length[1] = static_cast<char>(header.size() / 256);
    return file(name, length.append(header).append(data));
  }

  const ScratchFolder folder;
};

TEST_F(StoredFormat, NotesInSafetensorsVersion1) {
  const std::string path = safetensors("notes.safetensors", R"({"__metadata__":{"stiletto.version":"1",
      "stiletto.block.w":"1x2","stiletto.type.w":"u4","stiletto.shape.w":"1x4","stiletto.type.w_scale":"ue4m3",
      "stiletto.type.w_zero_point":"u4","stiletto.shape.w_zero_point":"1x2",
      "stiletto.block.rows":"1xall","stiletto.type.odd":"s4","stiletto.shape.odd":"3"},
      "w_scale_2":{"dtype":"F32","shape":[1,1],"data_offsets":[0,4]},
      "rows_scale":{"dtype":"F32","shape":[1,1],"data_offsets":[4,8]},
      "w":{"dtype":"U8","shape":[1,2],"data_offsets":[8,10]},
      "w_scale":{"dtype":"F8_E4M3","shape":[1,2],"data_offsets":[10,12]},
      "w_zero_point":{"dtype":"U8","shape":[1,1],"data_offsets":[12,13]},
      "rows":{"dtype":"F8_E4M3","shape":[1,2],"data_offsets":[13,15]},
      "odd":{"dtype":"U8","shape":[2],"data_offsets":[15,17]}})",
                                       "\0\0\0\x3f\0\0\x40\x40\xf0\x93\x38\x40\x18\x38\xc0\xf1\x08"sv);
  EXPECT_THAT(read_tensor_names(path), testing::ElementsAre("odd", "rows", "w"));
  EXPECT_TRUE(holds(read_tensor(path + ":w"), f32, {1, 4}, {-4, 3.5, 2, 8}));
  EXPECT_TRUE(holds(read_tensor(path + ":rows"), f32, {1, 2}, {3, -6}));
  EXPECT_TRUE(holds(read_tensor(path + ":odd"), s4, {3}, {1, -1, -8}));
}

TEST_F(StoredFormat, NpyWithANarrowType) {
  std::string npy("\x93NUMPY\1\0\x76\0{'descr': 'float4_e2m1fn', 'fortran_order': True, 'shape': (2, 2), }"sv);
  npy.resize(127, ' ');
  EXPECT_TRUE(holds(read_tensor(file("x.npy", npy + "\n\x01\x07\x0a\x02")), e2m1, {2, 2}, {0.5, -1, 6, 1}));
}

TEST_F(StoredFormat, ModelInBlockFp8) {
  file("config.json", R"({"quantization_config": {"activation_scheme": "dynamic", "fmt": "e4m3",
      "modules_to_not_convert": ["lm_head"], "quant_method": "fp8", "weight_block_size": [1, 2]}})");
  safetensors("model.safetensors", R"({"__metadata__":{"format":"pt"},
      "layers.0.up.weight_scale_inv":{"dtype":"F32","shape":[1,2],"data_offsets":[0,8]},
      "layers.0.up.weight":{"dtype":"F8_E4M3","shape":[1,3],"data_offsets":[8,11]}})",
              "\0\0\0\x3f\0\0\x40\x40\x7e\x38\xc0"sv);
  const Tensor values(f32, {1, 3});
  dequantize(Checkpoint(folder.path().string()).read("layers.0.up.weight"), values);
  EXPECT_TRUE(holds(values, f32, {1, 3}, {224, 0.5, -6}));
}

TEST_F(StoredFormat, SparseVersion1) {
  const Sparse matrix(f16, {1, 15});
  write_values(std::vector<double>{-3, 2, 5, 5, 0, 4, 0, -9}, matrix.data);
  write_values(std::vector<double>{0x44448c49}, *matrix.positions);
  EXPECT_TRUE(holds(matrix.decompress(), f16, {1, 15}, {0, -3, 2, 0, 5, 5, 0, 0, 0, 0, 0, 4, 0, 0, -9}));
}

// A record that opens is of no use if its problems are no longer spelled that way.
TEST_F(StoredFormat, TuningRecordVersion1) {
  const TuningRecord record = read_tuning_record(
      file("h100.tuning",
           "stiletto tuning record 1\nNVIDIA H100 80GB HBM3, 132 SMs\n"
           "4.5\tfirst\tstiletto_gemm_bf16_bf16_f32_void_bf16_tnt_16x512x1024\n"
           "12\tsecond\tstiletto_gemm_1x128f32xe4m3_128x128f32xe4m3_f32_void_bf16_tnt_epilogue_16x512x1024 "
           "sm_limit=100 constant_weights epilogue=h=acc+bias;h,amax(h) bias=bf16[1,512] 1:f32:row\n"));
  const GemmProblem linear = {
      .m = 16, .n = 512, .k = 1024, .a = {bf16}, .b = {bf16, Layout::column_major}, .d = {bf16}};
  GemmProblem fused = linear;
  fused.a = {e4m3, Layout::row_major, BlockScales{{1, 128}}};
  fused.b = {e4m3, Layout::column_major, BlockScales{{128, 128}}};
  fused.epilogue = "h = acc + bias\nh, amax(h)";
  fused.inputs = {{"bias", bf16, InputShape::per_column}};
  EXPECT_EQ(record.device, tuning_device(h100_properties()));
  EXPECT_THAT(record.plans, testing::UnorderedElementsAre(
                                testing::Pair(tuning_key(linear, {}), TunedPlan{"first", 4.5}),
                                testing::Pair(tuning_key(fused, {.sm_limit = 100, .constant_weights = true}),
                                              TunedPlan{"second", 12})));
}

}  // namespace
}  // namespace stiletto
