#include "reference/sums.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <vector>

#include "numeric/types.h"
#include "reference/cpu_sums.h"
#include "reference/views.h"
#include "runtime/device.h"
#include "runtime/kernel.h"
#include "runtime/memory.h"
#include "runtime/threads.h"

namespace stiletto::reference {
namespace {

constexpr i64 max_panel_columns = i64{1} << 21;  // A grid is at most 65535 blocks high.
constexpr i64 band_elements = i64{1} << 14;

// One entry of an operand of rows x columns, with its scales, readable on `device`.
class ResidentOperand {
 public:
  ResidentOperand(const OperandView& operand, i64 entry, i64 rows, i64 columns, Device device)
      : elements_(entry_of(operand.data, entry, rows, columns), device),
        block_(operand.block),
        smallest_normal_(std::ldexp(1.0, format_of(operand.data.type).min_exponent())) {
    if (!operand.scales) return;
    const i64 scale_rows = divide_up(rows, block_.rows), scale_columns = divide_up(columns, block_.columns);
    scales_ = ResidentMatrix(entry_of(*operand.scales, entry, scale_rows, scale_columns), device);
  }

  Factor as_left_factor() const {
    return {elements_.matrix(), scales_.matrix(), block_.rows, block_.columns, smallest_normal_};
  }
  Factor as_right_factor() const {
    return {transposed(elements_.matrix()), transposed(scales_.matrix()), block_.columns, block_.rows,
            smallest_normal_};
  }

 private:
  static Matrix transposed(Matrix matrix) {
    std::swap(matrix.row_stride, matrix.column_stride);
    return matrix;
  }

  ResidentMatrix elements_, scales_;
  Block block_;
  double smallest_normal_;
};

void sum_on_gpu(PanelProduct product, Device device, void* scratch) {
  const Kernel kernel = Kernel::load(gpu_sums_source(gpu_properties(device.index).compute_capability), device.index);
  const auto tiles = [](i64 length) { return static_cast<unsigned>(divide_up(length, gpu_tile_side)); };
  const Panel& panel = product.panel;
  Sum* const host_sums = product.sums;
  product.sums = static_cast<Sum*>(scratch);

  const GpuScope scope(device.index);
  kernel.launch({.grid = {tiles(panel.rows), tiles(panel.columns), 1}, .threads = gpu_tile_threads}, nullptr, &product);
  copy_bytes(scratch, device, host_sums, Device::host(), panel.rows * panel.columns * sizeof(Sum));
}

}  // namespace

struct Product::Entry {
  std::int64_t index;
  ResidentOperand a, b;
};

Product::Product(const GemmProblem& problem, const GemmArguments& arguments)
    : m_(problem.m), n_(problem.n), k_(problem.k), device_(arguments.a.data.device), a_(arguments.a), b_(arguments.b) {}

Product::~Product() = default;

void Product::sum_rows(std::int64_t entry, std::int64_t first_row, std::int64_t rows, std::vector<Sum>& sums) {
  sums.resize(rows * n_);
  if (sums.empty()) return;
  if (!entry_ || entry_->index != entry)
    entry_ =
        std::make_unique<Entry>(Entry{entry, {a_.view(), entry, m_, k_, device_}, {b_.view(), entry, k_, n_, device_}});
  if (device_.is_cuda() && scratch_count_ < sums.size()) {
    scratch_ = allocate(device_, sums.size() * sizeof(Sum));
    scratch_count_ = sums.size();
  }

  // A panel's sums are packed, so one that is narrower than the result has a single row.
  const i64 height = n_ > max_panel_columns ? 1 : rows;
  for (i64 row = 0; row < rows; row += height) {
    for (i64 column = 0; column < n_; column += max_panel_columns) {
      const Panel panel = {entry, first_row + row, column, height, std::min(max_panel_columns, n_ - column)};
      const PanelProduct product = {entry_->a.as_left_factor(), entry_->b.as_right_factor(), k_, panel,
                                    &sums[row * n_ + column]};
      if (device_.is_cuda()) {
        sum_on_gpu(product, device_, scratch_.get());
      } else {
        sum_on_cpu(product);
      }
    }
  }
}

void for_each_band(std::int64_t rows, std::int64_t columns,
                   const std::function<void(std::int64_t, std::int64_t)>& visit) {
  const std::int64_t height = divide_up(band_elements, std::max<std::int64_t>(columns, 1));
  parallel_for(divide_up(rows, height),
               [&](std::int64_t band) { visit(band * height, std::min(rows, (band + 1) * height)); });
}

KernelSource gpu_sums_source(int compute_capability) {
  return {"stiletto_reference_sums", "#include \"reference/gpu_sums.cuh\"\n", compute_capability};
}

}  // namespace stiletto::reference
