#include "reference/sums.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "epilogue/precision.h"
#include "reference/cpu_sums.h"
#include "runtime/device.h"
#include "runtime/kernel.h"
#include "runtime/memory.h"

namespace stiletto::reference {
namespace {

constexpr i64 max_panel_columns = i64{1} << 21;  // A grid is at most 65535 blocks high.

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

void add_multiple(double factor, const Sum& term, Sum& total) {
  if (factor == 0) return;
  total.value += factor * term.value;
  total.magnitude += std::abs(factor) * term.magnitude;
  total.peak += std::abs(factor) * term.peak;
}

// Either part then follows from three real sums, which may each be as large as their terms allow.
void allow_for_three_products(std::vector<Sum>& sums) {
  for (std::size_t i = 0; i < sums.size(); i += 2) {
    const double magnitude = 2 * (sums[i].magnitude + sums[i + 1].magnitude);
    for (Sum* part : {&sums[i], &sums[i + 1]}) *part = {part->value, magnitude, magnitude / 2};
  }
}

}  // namespace

Product::Product(const GemmProblem& problem, const GemmArguments& arguments, int parts)
    : problem_(problem),
      arguments_(arguments),
      parts_(parts),
      device_(arguments.a.data.device),
      operands_(problem, arguments, device_) {}

void Product::sum_rows(const Entry& entry, Range rows, std::vector<Sum>& sums) {
  multiply(product_of(operands_.a.factor(entry), operands_.b.factor(entry), entry), rows, sums);
  if (problem_.adds_transpose) add_transpose(entry, rows, sums);
  if (problem_.math == Math::three_products && parts_ == 2) allow_for_three_products(sums);
}

std::array<Survey, 2> Product::survey(const Entry& entry) {
  if (device_.is_cuda() && !on_host_) on_host_.emplace(problem_, arguments_, Device::host());
  const Operands& operands = on_host_ ? *on_host_ : operands_;
  const PanelProduct product = product_of(operands.a.factor(entry), operands.b.factor(entry), entry);
  const Survey a = reference::survey(product.a, entry.rows, product.k, false);
  const Range columns = {0, entry.rows.empty() ? 0 : problem_.n * parts_};
  return {a, reference::survey(product.b, {&columns, 1}, product.k, !a.is_whole())};
}

PanelProduct Product::product_of(const Factor& left, const Factor& right, const Entry& entry) const {
  PanelProduct product = {left, right, entry.depth.size() * parts_,
                          epilogue::sums_of(problem_) == DataType::s32 || left.bits_are_signs};
  if (parts_ == 2) {
    product.a.side = Factor::Side::complex_left;
    product.b.side = Factor::Side::complex_right;
  }
  return product;
}

void Product::multiply(PanelProduct product, Range rows, std::vector<Sum>& sums) {
  const i64 columns = problem_.n * parts_;
  sums.resize(rows.size() * columns);
  if (device_.is_cuda() && scratch_count_ < sums.size()) {
    scratch_ = allocate(device_, sums.size() * sizeof(Sum));
    scratch_count_ = sums.size();
  }

  // A panel's sums are packed, so one that is narrower than the result has a single row.
  const i64 height = columns > max_panel_columns ? 1 : rows.size();
  for (i64 row = 0; row < rows.size(); row += height) {
    for (i64 column = 0; column < columns; column += max_panel_columns) {
      product.panel = {rows.first + row, column, height, std::min(max_panel_columns, columns - column)};
      product.sums = &sums[row * columns + column];
      if (device_.is_cuda()) {
        sum_on_gpu(product, device_, scratch_.get());
      } else {
        sum_on_cpu(product);
      }
    }
  }
}

// The transpose of A * B is that of B times that of A.
void Product::add_transpose(const Entry& entry, Range rows, std::vector<Sum>& sums) {
  const bool conjugates = problem_.d.form.structure == Structure::hermitian;
  PanelProduct swapped = product_of(operands_.b.factor(entry), operands_.a.factor(entry), entry);
  swapped.a.is_conjugated ^= conjugates;
  swapped.b.is_conjugated ^= conjugates;
  std::vector<Sum> mirrored;
  multiply(swapped, rows, mirrored);

  const std::complex<double> alpha = arguments_.alpha;
  for (std::size_t i = 0; i < sums.size(); i += parts_) {
    Sum real, imaginary;
    for (const auto& [factor, terms] :
         {std::pair{alpha, &sums[i]}, std::pair{conjugates ? std::conj(alpha) : alpha, &mirrored[i]}}) {
      add_multiple(factor.real(), terms[0], real);
      if (parts_ == 1) continue;
      add_multiple(-factor.imag(), terms[1], real);
      add_multiple(factor.real(), terms[1], imaginary);
      add_multiple(factor.imag(), terms[0], imaginary);
    }
    sums[i] = real;
    if (parts_ == 2) sums[i + 1] = imaginary;
  }
}

KernelSource gpu_sums_source(int compute_capability) {
  return {"stiletto_reference_sums", "#include \"reference/gpu_sums.cuh\"\n", compute_capability};
}

}  // namespace stiletto::reference
