// A linear layer in blockwise FP8, with its bias and activation fused: y = gelu_tanh(x * w^T + bias).
// It runs on the GPU if there is one, and is checked against the float64 reference.
#include <stiletto/stiletto.h>

#include <cmath>
#include <cstdio>
#include <random>
#include <vector>

using namespace stiletto;

namespace {

Tensor random_tensor(DataType type, std::int64_t rows, std::int64_t columns, double low, double high) {
  static std::mt19937 generator(1);
  std::uniform_real_distribution<double> uniform(low, high);
  std::vector<double> values(rows * columns);
  for (double& value : values) value = uniform(generator);
  Tensor tensor(type, {rows, columns}, Layout::row_major, default_device());
  write_values(values, tensor);
  return tensor;
}

double relative_error(const std::vector<double>& values, const std::vector<double>& exact) {
  double error = 0, norm = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    error = std::hypot(error, values[i] - exact[i]);
    norm = std::hypot(norm, exact[i]);
  }
  return error / norm;
}

}  // namespace

int main() try {
  constexpr std::int64_t tokens = 200, inputs = 512, outputs = 384, block = 128;

  // Activations have a scale for each 1 x 128 values. Weights are stored as [outputs, inputs], with one per 128 x 128.
  const Tensor x = random_tensor(DataType::e4m3, tokens, inputs, -4, 4);
  const Tensor x_scales = random_tensor(DataType::f32, tokens, inputs / block, 0.1, 0.2);
  const Tensor w = random_tensor(DataType::e4m3, outputs, inputs, -4, 4);
  const Tensor w_scales = random_tensor(DataType::f32, outputs / block, inputs / block, 0.1, 0.2);
  const Tensor bias = random_tensor(DataType::bf16, 1, outputs, -1, 1);
  const Tensor y(DataType::bf16, {tokens, outputs}, Layout::row_major, default_device());

  const OperandView a(x, x_scales, {1, block});
  const OperandView b(w.view().transposed(), w_scales.view().transposed(), {block, block});
  GemmOptions options{.epilogue = "gelu_tanh(acc + bias)", .inputs = {{"bias", bias}}};
  gemm(a, b, y, options);

  const Tensor exact(DataType::f32, {tokens, outputs});
  options.backend = Backend::reference;
  gemm(a, b, exact, options);

  // Rounding to BF16 changes a value by at most 2^-8 of itself, and the sums are more precise than that.
  const double error = relative_error(read_values(y), read_values(exact));
  std::printf("Ran on the %s, with a relative error of %.1e.\n", default_device().is_cuda() ? "GPU" : "CPU", error);
  return error <= 0x1p-8 ? 0 : 1;
} catch (const Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
