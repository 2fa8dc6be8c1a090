#include "stiletto/sparse.h"

#include <algorithm>
#include <string>

#include "numeric/types.h"
#include "quantize/checks.h"
#include "quantize/job.h"
#include "quantize/sparse_words.cuh"
#include "runtime/device.h"
#include "runtime/fail.h"
#include "runtime/memory.h"
#include "runtime/threads.h"
#include "tensor/views.h"
#include "tensor/walk.h"

namespace stiletto {
namespace {

using namespace quantization;
using Task = SparseArguments::Task;

// What a Sparse owns. The shapes of its views do not always show which axis is compressed.
struct SparseMemory {
  Tensor values, positions;
  bool is_transposed = false;
};

void check_sparse(DataType type, const Extents& shape, std::string_view name) {
  check_shape(shape, name);
  const int bits = bits_of(type);
  if (is_complex(type) || bits < 8 || bits > 32 || type == DataType::ue8m0)
    fail(Status::invalid_argument,
         "{} has type {}, which cannot be sparse; use a real type of 8 to 32 bits with a zero", name, name_of(type));
}

Extents with_sides(Extents shape, i64 rows, i64 columns) {
  shape[-2] = rows;
  shape[-1] = columns;
  return shape;
}

// Returns when it is done.
void run(const SparseArguments& arguments, Device device) {
  const i64 words = arguments.words().count();
  if (words == 0) return;
  if (device.is_cuda()) {
    launch_walk(sparse_kernel_source(gpu_properties(device.index).compute_capability), device.index,
                divide_up(words, walk_block_threads), nullptr, &arguments);
    return synchronize(device);
  }
  constexpr i64 task_words = 1024;
  parallel_for(divide_up(words, task_words), [&](i64 task) {
    for (i64 word = task * task_words; word < std::min(words, (task + 1) * task_words); ++word)
      SparseWord(arguments, word).run();
  });
}

[[noreturn]] void refuse_excess(const TensorView& from, i64 position) {
  const Sparsity sparsity = Sparsity::of(format_of(from.type));
  const auto [entry, row, column] = place_of(from.shape).at(position);
  const i64 first = column - column % sparsity.chunk;
  fail(Status::invalid_argument,
       "compress: from is not {0}:{1} sparse: the element at {2} is one too many that is not zero among columns {3} to "
       "{4} of its row; keep at most {0} of every {1}, as prune does",
       sparsity.kept(), sparsity.chunk,
       to_string(from.shape.rank() > 2 ? Extents{entry, row, column} : Extents{row, column}), first,
       std::min<i64>(first + sparsity.chunk, from.shape[-1]) - 1);
}

}  // namespace

KernelSource quantization::sparse_kernel_source(int compute_capability) {
  return walk_kernel_source("stiletto_sparse_words", "quantize/sparse_words.cuh", "quantization::SparseArguments",
                            "quantization::run_sparse_words", compute_capability);
}

Sparse::Sparse(DataType type, const Extents& shape, Device device) : shape_(shape) {
  check_sparse(type, shape, "sparse: the matrix");
  const Sparsity sparsity = Sparsity::of(format_of(type));
  const i64 rows = shape[-2], kept = sparsity.kept_columns(shape[-1]), words = sparsity.words(shape[-1]);
  const auto memory = std::make_shared<SparseMemory>(SparseMemory{
      Tensor(type, with_sides(shape, rows, round_up(kept, 128 / bits_of(type))), Layout::row_major, device),
      Tensor(DataType::u32, with_sides(shape, round_up(rows, 4), words), Layout::column_major, device)});
  data = memory->values;
  data.shape[-1] = kept;
  positions = memory->positions.view();
  positions->shape[-2] = rows;
  memory_ = memory;
}

Sparse Sparse::transposed() const {
  if (!memory_) return *this;
  Sparse result = *this;
  static_cast<OperandView&>(result) = OperandView::transposed();
  const auto memory = std::make_shared<SparseMemory>(*static_cast<const SparseMemory*>(memory_.get()));
  memory->is_transposed = !memory->is_transposed;
  result.memory_ = memory;
  result.shape_ = with_sides(shape_, shape_[-1], shape_[-2]);
  return result;
}

Tensor Sparse::decompress() const {
  if (!memory_ || !positions)
    fail(Status::invalid_argument, "decompress: this Sparse holds no matrix; make one with compress");
  Tensor dense(data.type, shape_, Layout::row_major, data.device);
  const bool is_transposed = static_cast<const SparseMemory*>(memory_.get())->is_transposed;
  const auto along_rows = [&](const TensorView& view) { return is_transposed ? view.transposed() : view; };
  run({Task::decompress, format_of(data.type), place_of(along_rows(dense).shape), matrices_of(along_rows(data)),
       matrices_of(along_rows(dense)), matrices_of(along_rows(*positions))},
      data.device);
  return dense;
}

Tensor prune(const TensorView& from) {
  check_view(from, "prune: from");
  check_sparse(from.type, from.shape, "prune: from");
  Tensor pruned(from.type, from.shape, Layout::row_major, from.device);
  run({Task::prune, format_of(from.type), place_of(from.shape), matrices_of(from), matrices_of(pruned.view())},
      from.device);
  return pruned;
}

Sparse compress(const TensorView& from) {
  check_view(from, "compress: from");
  check_sparse(from.type, from.shape, "compress: from");
  Sparse sparse(from.type, from.shape, from.device);
  constexpr u64 none = ~u64{0};
  u64 first_excess = none;
  const std::shared_ptr<void> found = allocate(from.device, sizeof first_excess);
  copy_bytes(&first_excess, Device::host(), found.get(), from.device, sizeof first_excess);
  run({Task::compress, format_of(from.type), place_of(from.shape), matrices_of(from), matrices_of(sparse.data),
       matrices_of(*sparse.positions), static_cast<u64*>(found.get())},
      from.device);
  copy_bytes(found.get(), from.device, &first_excess, Device::host(), sizeof first_excess);
  if (first_excess != none) refuse_excess(from, static_cast<i64>(first_excess));
  return sparse;
}

}  // namespace stiletto
