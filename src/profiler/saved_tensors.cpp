#include "profiler/saved_tensors.h"

#include <algorithm>
#include <filesystem>
#include <system_error>
#include <vector>

#include "problem/placement.h"
#include "problem/validation.h"
#include "reference/resident_tensor.h"
#include "reference/verify.h"
#include "runtime/fail.h"
#include "runtime/memory.h"
#include "stiletto/files.h"
#include "tensor/views.h"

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

void save_product(const GemmProblem& problem, const GemmArguments& arguments, const std::string& stem) {
  const auto save = [&](std::string_view name, const TensorView& tensor, const Pieces* pieces = nullptr) {
    const Tensor whole(tensor.type, tensor.shape);
    reference::join(tensor, pieces != nullptr ? *pieces : Pieces{}, whole);
    write_tensor(fmt::format("{}{}.npy", stem, name), whole);
  };

  std::vector<Tensor> expected;
  for (const ValidProblem valid = validate(problem); const Slot& slot : valid.slots) {
    const auto [view, value, pieces] = given_for(slot, expected.size(), arguments);
    if (slot.role == Slot::Role::output) {
      save(fmt::format("output_{}", expected.size()), *view, expected.empty() ? pieces : nullptr);
      // What a product leaves alone keeps its poison.
      const TensorView& room = expected.emplace_back(view->type, view->shape);
      fill_bytes(room.data, room.device, 0xff, byte_span(room).size());
    } else if (slot.role == Slot::Role::input) {
      save("input_" + slot.input_name, view != nullptr ? *view : packed_view(&value, DataType::f64, {}));
    } else if (view != nullptr) {
      std::string name = slot.label;
      std::ranges::replace(name, '.', '_');
      save(name, *view, pieces);
    }
  }

  GemmProblem in_one_piece = problem;
  in_one_piece.d.is_planar = in_one_piece.d.has_pointers = false;
  GemmArguments for_reference = arguments;
  for_reference.d = expected.front();
  for_reference.d_pieces = {};
  for_reference.extra_outputs.assign(expected.begin() + 1, expected.end());
  reference::gemm(in_one_piece, for_reference);
  for (std::size_t index = 0; index < expected.size(); ++index)
    save(fmt::format("expected_{}", index), expected[index]);
}

}  // namespace

std::string save_tensors(const Workload& workload, std::string_view kernel) {
  const Case& work = workload.work();
  const GemmProblem& first = work.problem();
  std::string folder = make_new_folder(fmt::format("{}_{}x{}x{}", kernel, first.m, first.n, first.k));
  for (std::size_t index = 0; index < work.products.size(); ++index)
    save_product(work.products[index], workload.products()[index],
                 work.is_list() ? fmt::format("{}/product_{}_", folder, index) : folder + '/');
  return folder;
}

}  // namespace stiletto::profiler
