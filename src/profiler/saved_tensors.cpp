#include "profiler/saved_tensors.h"

#include <filesystem>
#include <system_error>
#include <variant>
#include <vector>

#include "reference/verify.h"
#include "runtime/fail.h"
#include "stiletto/files.h"

namespace stiletto::profiler {
namespace {

// Problems that differ only in alpha, say, have the same stem, and none may replace another's files.
std::string make_new_folder(const std::string& stem) {
  for (int number = 1;; ++number) {
    std::string path = number == 1 ? stem : fmt::format("{}_{}", stem, number);
    std::error_code error;
    if (std::filesystem::create_directory(path, error)) return path;
    if (error && error != std::errc::file_exists)
      fail(Status::invalid_argument, "--save-workspace: cannot make the folder '{}': {}; run in a writable folder",
           path, error.message());
  }
}

}  // namespace

std::string save_tensors(const Workload& workload, std::string_view kernel) {
  const GemmProblem& problem = workload.problem();
  const GemmArguments& arguments = workload.arguments();
  std::string folder = make_new_folder(fmt::format("{}_{}x{}x{}", kernel, problem.m, problem.n, problem.k));
  const auto save = [&](std::string_view name, const TensorView& tensor) {
    write_tensor(fmt::format("{}/{}.npy", folder, name), tensor);
  };

  if (problem.has_product) {
    save("a", arguments.a.data);
    save("b", arguments.b.data);
  }
  if (arguments.a.scales) save("a_scales", *arguments.a.scales);
  if (arguments.b.scales) save("b_scales", *arguments.b.scales);
  if (arguments.c) save("c", *arguments.c);
  for (const auto& [name, input] : arguments.inputs) {
    const auto* view = std::get_if<TensorView>(&input);
    save("input_" + name, view != nullptr ? *view : packed_view(&std::get<double>(input), DataType::f64, {}));
  }

  std::vector<Tensor> expected;
  for (const TensorView& output : outputs_in(arguments)) {
    save(fmt::format("output_{}", expected.size()), output);
    expected.emplace_back(output.type, output.shape);
  }
  GemmArguments for_reference = arguments;
  for_reference.d = expected.front();
  for_reference.extra_outputs.assign(expected.begin() + 1, expected.end());
  reference::gemm(problem, for_reference);
  for (std::size_t index = 0; index < expected.size(); ++index)
    save(fmt::format("expected_{}", index), expected[index]);
  return folder;
}

}  // namespace stiletto::profiler
