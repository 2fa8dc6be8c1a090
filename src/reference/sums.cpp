#include "reference/sums.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "epilogue/precision.h"
#include "reference/cpu_sums.h"
#include "runtime/device.h"
#include "runtime/kernel.h"
#include "runtime/memory.h"
#include "runtime/staging.h"

namespace stiletto::reference {
namespace {

constexpr i64 max_panel_columns = i64{1} << 21;  // A grid is at most 65535 blocks high.

// Slices of K are at least this deep, and no more than give each SM a few blocks.
constexpr i64 least_slice_depth = 4096, enough_tiles = 512;

unsigned tiles_along(i64 length) { return static_cast<unsigned>(divide_up(length, gpu_tile_side)); }

// Sums that wrap meet their scales on the GPU, and so stay whole.
i64 slice_depth_for(const PanelProduct& product, i64 rows, i64 columns) {
  const i64 slices = product.is_s32 ? 1 : divide_up(enough_tiles, i64{tiles_along(rows)} * tiles_along(columns));
  return std::max(round_up(divide_up(product.k, slices), peak_interval), least_slice_depth);
}

// Leaves the totals in the first `count` sums. A peak becomes a little higher than the true one.
void add_up_slices(std::span<Sum> sums, std::size_t count) {
  for (std::size_t index = count; index < sums.size(); ++index) {
    const Sum& slice = sums[index];
    Sum& total = sums[index % count];
    total = {total.value + slice.value, total.magnitude + slice.magnitude,
             std::max(total.peak, std::abs(total.value) + slice.peak)};
  }
}

// Cuts whole rows into panels, and calls visit(panel, its group of channels) for each.
template <class Visit>
void for_each_panel(const GemmProblem& problem, Range rows, i64 columns, Visit visit) {
  const i64 groups = problem.convolution ? problem.convolution->window.groups : 1;
  const bool divides_rows = problem.convolution && problem.convolution->kind == ConvKind::weight_gradient;
  for (i64 group = 0; group < groups; ++group) {
    const auto share = [&](i64 length) { return Range{length / groups * group, length / groups * (group + 1)}; };
    const Range down = divides_rows ? share(problem.m) : rows,
                across = divides_rows ? Range{0, columns} : share(columns);
    const i64 top = std::max(down.first, rows.first), bottom = std::min(down.end, rows.end);
    for (i64 left = across.first; top < bottom && left < across.end; left += max_panel_columns)
      visit(Panel{top, left, bottom - top, std::min(max_panel_columns, across.end - left)}, group);
  }
}

// An image's elements are looked at once, however many windows they are in.
Survey survey_image(const Factor& factor, const Extents& shape, i64 rows, bool only_signs) {
  Factor whole = factor;
  whole.scales = whole.tensor_scale = {};
  whole.side = factor.side == Factor::Side::real ? factor.side : Factor::Side::complex_left;
  whole.image.reading = Image::Reading::whole;
  whole.image.x_channels = shape[1];
  i64 depth = whole.side == Factor::Side::real ? 1 : 2;
  for (int axis = 1; axis <= shape.rank() - 2; ++axis) depth *= whole.image.axes[3 - axis].x_length = shape[-axis];
  const Range lines = {0, shape[0] * shape[1]};
  Survey result = survey(whole, {&lines, 1}, depth, only_signs);
  for (i64 row = 0; row < std::min(rows, factor.block_rows == 1 && factor.scales.exists() ? rows : 1); ++row)
    result.scale_grain = std::min(result.scale_grain, grain_of(factor.scale_of(row)));
  return result;
}

void add_multiple(double factor, const Sum& term, Sum& total) {
  if (factor == 0) return;
  total.value += factor * term.value;
  total.magnitude += std::abs(factor) * term.magnitude;
  total.peak += std::abs(factor) * term.peak;
}

// Either part then follows from three real sums, which may each be as large as their terms allow.
void allow_for_three_products(std::span<Sum> sums) {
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

std::span<Sum> Product::Room::make(std::size_t count, Device device) {
  staging_.reset();
  if (device.is_cuda()) staging_ = borrow_staging_memory(device.index, count * sizeof(Sum));
  if (staging_) return {static_cast<Sum*>(staging_.get()), count};
  own_.resize(count);
  return own_;
}

std::span<const Sum> Product::sum_rows(const Entry& entry, Range rows) {
  const std::span<Sum> sums =
      multiply(product_of(operands_.a.factor(entry), operands_.b.factor(entry), entry), rows, room_);
  if (problem_.adds_transpose) add_transpose(entry, rows, sums);
  if (problem_.math == Math::three_products && parts_ == 2) allow_for_three_products(sums);
  return sums;
}

std::array<Survey, 2> Product::survey(const Entry& entry) {
  if (device_.is_cuda() && !on_host_) on_host_.emplace(problem_, arguments_, Device::host());
  const Operands& operands = on_host_ ? *on_host_ : operands_;
  const PanelProduct product = product_of(operands.a.factor(entry), operands.b.factor(entry), entry);
  if (problem_.convolution) {
    const Survey a = survey_image(product.a, arguments_.a.data.shape, problem_.m, false);
    return {a, survey_image(product.b, arguments_.b.data.shape, problem_.n * parts_, !a.is_whole())};
  }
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

std::span<Sum> Product::multiply(PanelProduct product, Range rows, Room& room) {
  const i64 columns = problem_.n * parts_, count = rows.size() * columns;
  const auto for_each_part = [&](Sum* first, const auto& sum) {
    product.row_stride = columns;
    for_each_panel(problem_, rows, columns, [&](const Panel& panel, i64 group) {
      product.panel = panel;
      product.a.image.group = product.b.image.group = group;
      product.sums = first + (panel.first_row - rows.first) * columns + panel.first_column;
      sum();
    });
  };
  if (!device_.is_cuda() || count == 0) {
    const std::span<Sum> sums = room.make(count, device_);
    for_each_part(sums.data(), [&] { sum_on_cpu(product); });
    return sums;
  }

  product.slice_depth = slice_depth_for(product, rows.size(), columns);
  product.slice_stride = count;
  const auto slices = static_cast<unsigned>(std::max<i64>(divide_up(product.k, product.slice_depth), 1));
  const std::span<Sum> sums = room.make(slices * count, device_);
  if (scratch_count_ < sums.size()) {
    scratch_ = allocate(device_, sums.size() * sizeof(Sum));
    scratch_count_ = sums.size();
  }
  const Kernel kernel = Kernel::load(gpu_sums_source(gpu_properties(device_.index).compute_capability), device_.index);
  const GpuScope scope(device_.index);
  for_each_part(static_cast<Sum*>(scratch_.get()), [&] {
    kernel.launch({.grid = {tiles_along(product.panel.rows), tiles_along(product.panel.columns), slices},
                   .threads = gpu_tile_threads},
                  nullptr, &product);
  });
  copy_bytes(scratch_.get(), device_, sums.data(), Device::host(), sums.size() * sizeof(Sum));
  add_up_slices(sums, count);
  return sums.first(count);
}

// The transpose of A * B is that of B times that of A.
void Product::add_transpose(const Entry& entry, Range rows, std::span<Sum> sums) {
  const bool conjugates = problem_.d.form.structure == Structure::hermitian;
  PanelProduct swapped = product_of(operands_.b.factor(entry), operands_.a.factor(entry), entry);
  swapped.a.is_conjugated ^= conjugates;
  swapped.b.is_conjugated ^= conjugates;
  const std::span<Sum> mirrored = multiply(swapped, rows, room_for_transpose_);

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
