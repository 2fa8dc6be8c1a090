// What a program waits for before its first result, once its CUDA context exists. Each figure comes from a process of
// its own: the first call with an empty kernel cache, NVRTC's loading included, then planning and loading from that
// cache. It prints a line of JSON for each, which families/first_call.py reads.
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <filesystem>
#include <string>
#include <utility>

#include "runtime/compiler.h"
#include "runtime/memory.h"
#include "stiletto/stiletto.h"

namespace stiletto {
namespace {

using enum DataType;

constexpr std::int64_t side = 4096, scale_count = side / 128;

enum class Cache { empty, warm };

void measure(const char* name, const GemmProblem& problem, Cache cache) {
  // Zeros, and no fill: that is a kernel, and would load NVRTC ahead of the clock.
  constexpr std::size_t bytes = side * side * 2;
  const Device gpu = Device::cuda();
  const std::shared_ptr<void> zeros = allocate(gpu, bytes), result = allocate(gpu, bytes);
  const std::shared_ptr<void> row_sums = allocate(gpu, side * sizeof(float));
  fill_bytes(zeros.get(), gpu, 0, bytes);
  const auto input = [&](DataType type, const Extents& shape, Layout layout) {
    return packed_view(zeros.get(), type, shape, layout, gpu);
  };
  const auto operand = [&](const Operand& kind, const Extents& scales) {
    const TensorView data = input(kind.type, {side, side}, kind.layout);
    return kind.scales ? OperandView(data, input(f32, scales, kind.scales->layout), kind.scales->block) : data;
  };
  GemmArguments arguments = {.a = operand(problem.a, {side, scale_count}),
                             .b = operand(problem.b, {scale_count, scale_count}),
                             .d = packed_view(result.get(), bf16, {side, side}, Layout::row_major, gpu)};
  for (const EpilogueInput& each : problem.inputs)
    arguments.inputs[each.name] =
        input(each.type, each.shape == InputShape::full ? Extents{side, side} : Extents{side}, each.layout);
  if (!problem.extra_outputs.empty())
    arguments.extra_outputs = {packed_view(row_sums.get(), f32, {side}, Layout::row_major, gpu)};

  const auto start = std::chrono::steady_clock::now();
  const auto milliseconds = [&] {
    return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
  };
  const Operation operation(problem, {.backend = Backend::cuda});
  operation.prepare();
  const double loaded = milliseconds();
  operation.run(arguments);
  synchronize(gpu);
  std::printf(R"({"case": "%s", "cache": "%s", "compilations": %d, "loaded_ms": %.2f, "finished_ms": %.2f}%c)", name,
              cache == Cache::empty ? "empty" : "warm", static_cast<int>(compilation_count()), loaded, milliseconds(),
              '\n');
}

// The parent never touches CUDA, so its child starts afresh.
bool measure_in_new_process(const char* name, const GemmProblem& problem, Cache cache) {
  static_cast<void>(std::fflush(stdout));
  const pid_t child = fork();
  if (child == 0) {
    int status = 0;
    try {
      measure(name, problem, cache);
    } catch (const std::exception& error) {
      static_cast<void>(std::fprintf(stderr, "first_call: %s\n", error.what()));
      status = 1;
    }
    static_cast<void>(std::fflush(stdout));
    _exit(status);
  }
  int status = 0;
  return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

bool measure_all() {
  const GemmProblem dense = {
      .m = side, .n = side, .k = side, .a = {bf16}, .b = {bf16, Layout::column_major}, .d = {bf16}};
  GemmProblem blockwise = dense;
  blockwise.a = {e4m3, Layout::row_major, BlockScales{{1, 128}, Layout::column_major}};
  blockwise.b = {e4m3, Layout::column_major, BlockScales{{128, 128}}};
  GemmProblem fused = blockwise;
  fused.epilogue = "gelu_tanh(acc + bias)";
  fused.inputs = {{"bias", bf16, InputShape::per_column}};
  // Its nodes: acc, three inputs, two additions, two products, the activation and the sum.
  GemmProblem ten_nodes = dense;
  ten_nodes.epilogue = "h = gelu_tanh(acc + bias) * gain + residual; return h, sum(h * h, axis=-1)";
  ten_nodes.inputs = {{"bias", bf16, InputShape::per_column},
                      {"gain", bf16, InputShape::per_column},
                      {"residual", bf16, InputShape::full}};
  ten_nodes.extra_outputs = {{f32}};

  for (const auto& [name, problem] : {std::pair{"BF16", dense},
                                      {"Blockwise FP8", blockwise},
                                      {"Blockwise FP8, bias and GELU", fused},
                                      {"BF16, a graph of ten nodes", ten_nodes}}) {
    std::string folder = std::filesystem::temp_directory_path() / "stiletto-XXXXXX";
    if (mkdtemp(folder.data()) == nullptr) {
      std::perror(folder.c_str());
      return false;
    }
    setenv("STILETTO_CACHE", folder.c_str(), 1);
    const bool measured =
        measure_in_new_process(name, problem, Cache::empty) && measure_in_new_process(name, problem, Cache::warm);
    std::filesystem::remove_all(folder);
    if (!measured) return false;
  }
  return true;
}

}  // namespace
}  // namespace stiletto

int main() { return stiletto::measure_all() ? 0 : 1; }
