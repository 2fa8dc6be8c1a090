#include "reference/sums.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <vector>

#include "numeric/types.h"
#include "reference/cpu_sums.h"
#include "reference/plain_operand.h"
#include "reference/views.h"
#include "runtime/device.h"
#include "runtime/kernel.h"
#include "runtime/memory.h"
#include "runtime/threads.h"

namespace stiletto::reference {
namespace {

constexpr i64 panel_columns = 4096;
constexpr i64 panel_elements = i64{1} << 22;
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

void for_each_panel(const GemmProblem& problem, const GemmArguments& arguments,
                    const std::function<void(const Panel&, std::span<const Sum>)>& visit) {
  if (problem.m == 0 || problem.n == 0) return;
  const Device device = arguments.a.data.device;
  const i64 columns = std::min<i64>(problem.n, panel_columns);
  const i64 rows = std::min<i64>(problem.m, panel_elements / columns);
  std::vector<Sum> sums(rows * columns);
  const std::shared_ptr<void> scratch = allocate(device, device.is_cuda() ? sums.size() * sizeof(Sum) : 0);

  const PlainOperand plain_a(arguments.a), plain_b(arguments.b);
  for (i64 entry = 0; entry < problem.batch_count; ++entry) {
    const ResidentOperand a(plain_a.view(), entry, problem.m, problem.k, device);
    const ResidentOperand b(plain_b.view(), entry, problem.k, problem.n, device);
    for (i64 row = 0; row < problem.m; row += rows) {
      for (i64 column = 0; column < problem.n; column += columns) {
        const Panel panel = {entry, row, column, std::min(rows, problem.m - row),
                             std::min(columns, problem.n - column)};
        const PanelProduct product = {a.as_left_factor(), b.as_right_factor(), problem.k, panel, sums.data()};
        if (device.is_cuda()) {
          sum_on_gpu(product, device, scratch.get());
        } else {
          sum_on_cpu(product);
        }
        visit(panel, std::span(sums).first(panel.rows * panel.columns));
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
