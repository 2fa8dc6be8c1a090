#include "profiler/saved_tensors.h"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include "numeric/types.h"
#include "problem/placement.h"
#include "problem/validation.h"
#include "profiler/checking.h"
#include "profiler/input_data.h"
#include "reference/resident_tensor.h"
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

// The shortest text that reads back as the same value.
void append_number(double value, DataType type, std::string& text) {
  if (row_of(type).is_integer()) {
    fmt::format_to(std::back_inserter(text), "{:.0f}", value);
  } else if (format_of(type).bits == 64) {
    fmt::format_to(std::back_inserter(text), "{}", value);
  } else {
    fmt::format_to(std::back_inserter(text), "{}", static_cast<float>(value));
  }
}

// Some of the matrices of a packed tensor on the host, which its last two axes make.
void write_text(const std::string& path, const TensorView& tensor, std::int64_t first, std::int64_t count) {
  const int rank = tensor.shape.rank(), parts = is_complex(tensor.type) ? 2 : 1;
  const std::int64_t rows = rank < 2 ? 1 : tensor.shape[-2], columns = rank < 1 ? 1 : tensor.shape[-1];
  const Extents shape = {first + count, rows, columns};
  const reference::ResidentTensor values(packed_view(tensor.data, tensor.type, shape), shape);
  std::ofstream file(path);
  for (std::int64_t line = 0; line < count * rows && file; ++line) {
    std::string text = line == 0 ? "" : line % rows == 0 ? ",\n\n" : ",\n";
    for (std::int64_t column = 0; column < columns * parts; ++column) {
      const double value = values.at(first + line / rows, line % rows, column);
      const bool is_imaginary = column % parts == 1;
      if (is_imaginary && value == 0) continue;
      text += is_imaginary ? "+i" : column > 0 ? ", " : "";
      append_number(value, tensor.type, text);
    }
    file << text;
  }
  const bool was_opened = file.is_open();
  file << '\n';
  file.close();
  if (file) return;
  const std::string reason = std::generic_category().message(errno);
  std::error_code ignored;
  if (was_opened) std::filesystem::remove(path, ignored);
  fail(Status::io_failed, "--save-workspace: cannot write '{}': {}; run in a writable folder with room", path, reason);
}

Tensor with_channels_last(TensorView image) {
  for (int axis = 1; axis + 1 < image.shape.rank(); ++axis) {
    std::swap(image.shape[axis], image.shape[axis + 1]);
    std::swap(image.strides[axis], image.strides[axis + 1]);
  }
  return joined(image);
}

// That of cutlass_profiler, where it has one.
std::string name_of_source(const Slot& slot, const GemmProblem& problem) {
  using Role = Slot::Role;
  const std::pair<Role, const char*> names[] = {
      {Role::a, "A"},          {Role::b, "B"},           {Role::c, "C"},          {Role::a_scales, "SFA"},
      {Role::b_scales, "SFB"}, {Role::a_positions, "E"}, {Role::b_positions, "E"}};
  for (const auto& [role, name] : names)
    if (role == role_as_named(slot, problem)) return name;
  std::string name = slot.role == Role::input ? "input_" + slot.input_name : slot.label;
  std::ranges::replace(name, '.', '_');
  return name;
}

std::string name_of_output(std::size_t index, const epilogue::Graph& graph) {
  if (index == 0) return "D";
  return index == 1 && graph.outputs.front().scale_block ? "SFD" : fmt::format("D{}", index);
}

// The files of one product.
struct ProductFiles {
  const GemmProblem& problem;
  std::string text_stem, suffix;
  Row& row;

  void save(const std::string& name, const TensorView& view, const Pieces* pieces = nullptr) const {
    const Tensor whole = joined(view, pieces != nullptr ? *pieces : Pieces{});
    write_tensor(fmt::format("{}/{}{}.npy", row.saved_to, name, suffix), whole);
    const Extents& shape = view.shape;
    if (shape.rank() > 3) {
      const Tensor image = with_channels_last(whole);
      std::int64_t matrices = shape[0];
      for (int axis = 2; axis + 1 < shape.rank(); ++axis) matrices *= shape[axis];
      save_text(name + suffix, image, 0, matrices);
    } else if (shape.rank() == 3 && problem.groups) {
      for (std::int64_t group = 0; group < shape[0]; ++group)
        save_text(fmt::format("{}_{}", name, group), whole, group, 1);
    } else {
      save_text(name + suffix, whole, 0, shape.rank() == 3 && shape[0] == 0 ? 0 : 1);
    }
  }

  void save_text(const std::string& name, const TensorView& tensor, std::int64_t first, std::int64_t count) const {
    const std::string path = text_stem + name + ".mat";
    write_text(path, tensor, first, count);
    row.saved_files.push_back(path);
  }
};

void save_product(const ProductFiles& files, GemmArguments arguments, const GemmArguments& expected, bool b_is_a) {
  const GemmProblem& problem = files.problem;
  const ValidProblem valid = validate(problem);
  arguments.beta = 1;  // C is saved even if it was not read.
  for (const Slot& slot : valid.slots) {
    if (slot.role == Slot::Role::output || (slot.role == Slot::Role::b && b_is_a)) continue;
    const auto [view, value, pieces] = given_for(slot, 0, arguments);
    const std::string name = name_of_source(slot, problem);
    if (view != nullptr) {
      // A rank-2k update's B has the shape of its A.
      files.save(name, slot.role == Slot::Role::b && problem.adds_transpose ? view->transposed() : *view, pieces);
    } else if (slot.role == Slot::Role::input) {
      files.save(name, packed_view(&value, DataType::f64, {}));
    }
  }
  const std::vector<TensorView> ours = outputs_in(arguments), theirs = outputs_in(expected);
  for (std::size_t index = 0; index < ours.size(); ++index) {
    const std::string name = name_of_output(index, valid.graph);
    files.save(name, ours[index], index == 0 ? &arguments.d_pieces : nullptr);
    files.save(index == 0 ? "Reference" : "Reference_" + name, theirs[index],
               index == 0 ? &expected.d_pieces : nullptr);
  }
}

}  // namespace

void save_tensors(const Workload& workload, Device reference_device, const ProblemLabel& label, bool is_evidence,
                  Row& row) {
  const Workload solved = workload.copy_on(reference_device);
  solved.poison_output();
  solve_by_reference(solved);

  std::string stem = row.kernel + (label.number == 1 ? "" : fmt::format("_problem_{}", label.number)) + "_cutlass_";
  if (is_evidence) stem += reference_device.is_cuda() ? "verified_by_device_" : "verified_by_host_";
  const Case& work = workload.work();
  const GemmProblem& first = work.problem();
  row.saved_to = make_new_folder(fmt::format("{}_{}x{}x{}", row.kernel, first.m, first.n, first.k));
  const bool numbers_products = work.is_list() || (label.is_grouped && !first.groups);
  for (std::size_t index = 0; index < work.products.size(); ++index)
    save_product({work.products[index], stem, numbers_products ? fmt::format("_{}", index) : "", row},
                 workload.products()[index], solved.products()[index], work.b_is_a);
}

}  // namespace stiletto::profiler
