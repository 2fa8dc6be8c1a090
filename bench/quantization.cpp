// Times conversion and quantization of 16384 x 7168 BF16 on GPU 0, after checking each result against the CPU's bits.
// It prints a line of JSON for each case, which families/quantization.py reads.
#include <fmt/core.h>

#include <exception>
#include <string>
#include <vector>

#include "profiler/timing.h"
#include "stiletto/stiletto.h"
#include "tensor/views.h"

namespace {

using namespace stiletto;

struct Case {
  std::string name;
  QuantizationScheme scheme;
  bool with_transpose = false;
  bool only_converts = false;
};

// One case's outputs on the device of `input`.
class Work {
 public:
  Work(const Case& test, const TensorView& input) : input_(input), only_converts_(test.only_converts) {
    outputs_.emplace_back(test.scheme, input.shape, input.device);
    if (test.with_transpose) outputs_.emplace_back(test.scheme, input.transposed().shape, input.device);
  }

  void run(Stream stream) const {
    if (only_converts_) return convert(input_, outputs_[0].data, {}, stream);
    QuantizeOptions options = {.stream = stream};
    if (outputs_.size() > 1) options.transposed = outputs_[1];
    quantize_into(input_, outputs_[0], options);
  }

  std::vector<TensorView> written() const {
    std::vector<TensorView> views;
    for (const Quantized& output : outputs_) {
      views.push_back(output.data);
      for (const auto& part : {output.scales, output.zero_points, output.tensor_scale})
        if (part && !only_converts_) views.push_back(*part);
    }
    return views;
  }

 private:
  TensorView input_;
  bool only_converts_;
  std::vector<Quantized> outputs_;
};

// Returns whether the result was right.
bool measure(const Case& test, const Tensor& on_gpu, const Tensor& on_host) {
  const Work work(test, on_gpu), check(test, on_host);
  work.run(nullptr);
  check.run(nullptr);
  const std::vector<TensorView> actual = work.written(), expected = check.written();
  std::size_t bytes = byte_span(on_gpu).size();
  for (std::size_t i = 0; i < actual.size(); ++i) {
    bytes += byte_span(actual[i]).size();
    if (const Comparison found = compare(actual[i], expected[i], Tolerance::bitwise()); !found.passed()) {
      fmt::print(stderr, "{}: output {} is wrong: {}\n", test.name, i, to_string(found));
      return false;
    }
  }
  // The input alone is several times the L2 cache, so one copy is enough.
  const profiler::Launch launch[] = {[&](int /*copy*/, Stream stream) { work.run(stream); }};
  const double seconds = profiler::time_contenders(Device::cuda(), launch, 1).front().median;
  fmt::print("{{\"case\": \"{}\", \"microseconds\": {:.2f}, \"bytes\": {}}}\n", test.name, seconds * 1e6, bytes);
  return true;
}

}  // namespace

int main() try {
  constexpr DataType e4m3 = DataType::e4m3;
  const Case cases[] = {{.name = "E4M3, without scales", .only_converts = true},
                        {"E4M3, 1×128", {e4m3, {1, 128}}},
                        {"E4M3, 128×128", {e4m3, {128, 128}}},
                        {"E4M3, 1×128, and its transpose", {e4m3, {1, 128}}, true},
                        {"E4M3, per row", {e4m3, Block::per_row()}},
                        {"MXFP8", parse_scheme("mxfp8")},
                        {"NVFP4", parse_scheme("nvfp4")}};
  const Tensor on_gpu(DataType::bf16, {16384, 7168}, Layout::row_major, Device::cuda());
  fill(on_gpu, Distribution::gaussian(0, 1));
  const Tensor on_host = on_gpu.to(Device::host());
  bool all_right = true;
  for (const Case& test : cases) all_right &= measure(test, on_gpu, on_host);
  return all_right ? 0 : 1;
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 2;
}
