// Runs the manual's C++ examples as they are printed. A test declares what its page takes for granted, includes the
// page's blocks, and checks what they leave behind.
#include <gmock/gmock.h>

#include <cstdio>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <string>
#include <utility>
#include <vector>

#include "stiletto/stiletto.h"
#include "support/scratch.h"

namespace stiletto {
namespace {

using testing::DoubleNear;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

Tensor constant(DataType type, const Extents& shape, double value) {
  Tensor tensor(type, shape);
  fill(tensor, Distribution::constant(value));
  return tensor;
}

// Each test runs in a folder of its own, and keeps what it prints to itself.
class Manual : public testing::Test {
 protected:
  void SetUp() override {
    std::filesystem::current_path(folder_.path());
    testing::internal::CaptureStdout();
  }
  void TearDown() override {
    printed();
    std::filesystem::current_path(before_);
  }

  const std::string& printed() {
    if (std::exchange(is_capturing_, false)) printed_ = testing::internal::GetCapturedStdout();
    return printed_;
  }

 private:
  const std::filesystem::path before_ = std::filesystem::current_path();
  const ScratchFolder folder_;
  bool is_capturing_ = true;
  std::string printed_;
};

TEST_F(Manual, Cpp) {
  constexpr std::int64_t m = 4, n = 256, k = 64;
  const Device device = Device::host();
  Stream stream = nullptr;
  const Tensor rows = constant(DataType::bf16, {m, k}, 1), weights = constant(DataType::bf16, {n, k}, 0.5);
  const Tensor bias = constant(DataType::bf16, {n}, -2), gain = constant(DataType::bf16, {n}, 7);
  const Tensor residual = constant(DataType::bf16, {m, n}, 2), squares = constant(DataType::f32, {m}, 0);
  const Tensor h = constant(DataType::bf16, {m, n}, 0), codes = constant(DataType::e4m3, {m, n}, 0);
  const Tensor scales = constant(DataType::f32, {m, n / 128}, 0);
  const void *x_data = rows.view().data, *w_data = weights.view().data;
#include "examples/cpp.inc"
  EXPECT_THAT(read_values(y), Each(30));
  EXPECT_THAT(read_values(squares), Each(34 * 34 * n));
  EXPECT_THAT(read_values(h), Each(36));
  EXPECT_THAT(read_values(scales), Each(DoubleNear(7.0 / 448, 1e-6)));
  EXPECT_THAT(printed(), HasSubstr(linear.name()));
}

TEST_F(Manual, Epilogues) {
  const Tensor x = constant(DataType::bf16, {2, 8}, 1), w = constant(DataType::bf16, {8, 256}, 4);
  const Tensor bias = constant(DataType::bf16, {256}, -2), codes = constant(DataType::e4m3, {2, 128}, 0);
  const Tensor scales = constant(DataType::f32, {2, 1}, 0), largest = constant(DataType::f32, {2}, 0);
#include "examples/epilogues.inc"
  EXPECT_THAT(read_values(codes), Each(448));
  EXPECT_THAT(read_values(largest), Each(DoubleNear(900, 0.01)));
}

TEST_F(Manual, Convolution) {
  const Device device = Device::host();
  const Tensor bias = constant(DataType::f16, {32}, -3), skip = constant(DataType::f16, {2, 32, 7, 7}, 5);
#include "examples/convolution.inc"
  EXPECT_EQ(shape, skip.view().shape);
  EXPECT_EQ(read_values(y).front(), 4 * 16 - 3 + 5);  // In a corner, four taps meet the image.
}

TEST_F(Manual, Blas) {
  constexpr std::int64_t m = 1, k = 2;
  const Tensor ones = constant(DataType::f32, {2, 2}, 1), b = constant(DataType::f32, {2, 2}, 3);
  const Tensor d = constant(DataType::f32, {2, 2}, 0);
  const OperandView a = ones;
  float real_parts[] = {1, 2}, imaginary_parts[] = {3, 4};
#include "examples/blas.inc"
  EXPECT_THAT(read_values(d), ElementsAre(6, 6, 3, 3));
  const Tensor norm(DataType::cf32, {1, 1});
  herk(Triangle::lower, z, norm);
  EXPECT_THAT(read_values(norm), ElementsAre(30, 0));
}

TEST_F(Manual, Sparse) {
  const Tensor x = constant(DataType::bf16, {2, 64}, 1), dense = constant(DataType::bf16, {8, 64}, 1);
  const Tensor y = constant(DataType::bf16, {2, 8}, 0);
#include "examples/sparse.inc"
  EXPECT_THAT(read_values(y), Each(32));
}

TEST_F(Manual, Quantization) {
  const Tensor x = constant(DataType::bf16, {2, 128}, 1), w = constant(DataType::bf16, {8, 128}, 3);
  const Tensor d = constant(DataType::bf16, {2, 8}, 0);
#include "examples/quantization.inc"
  EXPECT_THAT(read_values(d), Each(384));
  EXPECT_THAT(read_values(approximation), Each(3));
}

TEST_F(Manual, Tensors) {
#include "examples/tensors.inc"
  EXPECT_TRUE(comparison.passed()) << printed();
}

TEST_F(Manual, Formats) {
#include "examples/formats.inc"
  EXPECT_EQ(x.code, 0x2a);
  EXPECT_EQ(to_string(x), "0.3125");
  EXPECT_EQ(y.real(), 65504);
}

TEST_F(Manual, Files) {
  std::ofstream("x.csv") << "1,2\n3,-6\n";
#include "examples/files.inc"
  EXPECT_THAT(read_values(w.dequantize()), ElementsAre(1, 2, 3, -6));
  EXPECT_EQ(read_metadata("q.safetensors").at("source"), "x.csv");
}

TEST_F(Manual, Checkpoints) {
  const Device device = Device::host();
  const Tensor a = constant(DataType::bf16, {2, 384}, 1), d = constant(DataType::bf16, {2, 8}, 0);
  const std::vector<std::string> names = {"model.layers.1.mlp.down_proj.weight", "other"};
  std::filesystem::create_directory("SmolLM2-FP8");
  for (const std::string& name : names) {
    write_tensor("SmolLM2-FP8/model.safetensors:" + name, constant(DataType::bf16, {8, 384}, 1));
    write_tensor("updated.safetensors:" + name, constant(DataType::bf16, {8, 384}, 2));
  }
  const Checkpoint updated("updated.safetensors");
  constexpr std::int64_t rank = 1;
#include "examples/checkpoints.inc"
  EXPECT_THAT(read_values(d), Each(384));
  EXPECT_EQ(experts.data.shape, (Extents{2, 8, 192}));
  EXPECT_THAT(read_values(experts.data), Each(2));
}

}  // namespace
}  // namespace stiletto
