#include "reference/resident_operand.h"

#include <cmath>
#include <vector>

#include "numeric/types.h"
#include "runtime/fail.h"
#include "runtime/memory.h"
#include "tensor/views.h"

namespace stiletto::reference {
namespace {

Factor::OtherTriangle other_triangle_of(Structure structure) {
  using enum Factor::OtherTriangle;
  switch (structure) {
    case Structure::general: return stored;
    case Structure::symmetric: return mirrored;
    case Structure::hermitian: return conjugate;
    case Structure::triangular:
    case Structure::unit_triangular: break;
  }
  return zero;
}

}  // namespace

ResidentOperand::ResidentOperand(const GemmProblem& problem, const GemmArguments& arguments, Which which, Device device)
    : which_(which), k_(problem.k) {
  const bool is_a = which == Which::a;
  const OperandView& operand = is_a ? arguments.a : arguments.b;
  const bool is_gathered = is_a && problem.groups && problem.groups->gather;
  const std::int64_t rows = is_gathered ? problem.groups->gather->rows : is_a ? problem.m : problem.n;
  const Format& format = format_of(operand.data.type);
  const Form& form = operand.form;
  common_ = {.stored_rows = rows,
             .block_rows = is_a ? operand.block.rows : operand.block.columns,
             .block_depth = is_a ? operand.block.columns : operand.block.rows,
             .other_triangle = other_triangle_of(form.structure),
             .stores_lower = (form.triangle == Triangle::lower) == is_a,
             .has_unit_diagonal = form.structure == Structure::unit_triangular,
             .is_conjugated = form.conjugated,
             .bits_are_signs = problem.math == Math::xor_count,
             .smallest_normal = format.is_float() ? std::ldexp(1.0, format.min_exponent()) : 0};

  const auto resident = [&](const TensorView& view, std::int64_t height, std::int64_t depth,
                            const Pieces& pieces = {}) {
    return ResidentTensor(view, {problem.batch_count, is_a ? height : depth, is_a ? depth : height}, pieces, device);
  };
  const int run = operand.data.type == DataType::tf32 ? 2 : 4;  // Of a sparse operand, which keeps half of each.
  if (problem.convolution) {
    take_image(*problem.convolution, operand.data, device);
  } else {
    elements_ = resident(operand.data, rows, operand.positions ? divide_up(k_, run) * run / 2 : k_, operand.pieces);
  }
  if (operand.positions) positions_ = resident(*operand.positions, rows, divide_up(k_, 8 * run));

  std::int64_t blocks = divide_up(k_, common_.block_depth);
  if (problem.groups && problem.groups->kind == Grouping::depth_ends && common_.block_depth != Block::whole &&
      problem.groups->multiple % common_.block_depth != 0)
    blocks = (k_ + problem.batch_count * (common_.block_depth - 1)) / common_.block_depth;
  if (operand.scales) scales_ = resident(*operand.scales, divide_up(rows, common_.block_rows), blocks);
  if (operand.zero_points) zero_points_ = resident(*operand.zero_points, divide_up(rows, common_.block_rows), blocks);
  if (operand.tensor_scale) tensor_scale_ = resident(*operand.tensor_scale, 1, 1);
  if (is_gathered) gather_ = resident(as_column(arguments.gather, "gather"), problem.m, 1);
  if (operand.order) invert(is_a ? *operand.order : operand.order->transposed(), problem.batch_count, device);
}

void ResidentOperand::take_image(const Convolution& convolution, const TensorView& view, Device device) {
  if (const Extents shape = operand_shape(convolution, which_); view.shape != shape)
    fail(Status::invalid_argument, "reference: {} has shape {}, but the convolution needs {}; pass such a tensor",
         which_ == Which::a ? "a" : "b", to_string(view.shape), to_string(shape));
  elements_ = ResidentTensor(view, {0, 0, 0}, {}, device);
  common_.image = image_of(convolution, which_, elements_.strides());
}

void ResidentOperand::invert(const TensorView& order, std::int64_t batch_count, Device device) {
  const ResidentTensor places(order, {batch_count, 1, k_});
  std::vector<int> depths(batch_count * k_, -1);
  for (std::int64_t entry = 0; entry < batch_count; ++entry) {
    for (int stored = 0; stored < k_; ++stored) {
      const auto place = static_cast<std::int64_t>(places.at(entry, 0, stored));
      if (place >= 0 && place < k_) depths[entry * k_ + place] = stored;
    }
  }
  if (depths.empty()) return;
  stored_depths_ = allocate(device, depths.size() * sizeof(int));
  copy_bytes(depths.data(), Device::host(), stored_depths_.get(), device, depths.size() * sizeof(int));
}

Factor ResidentOperand::factor(const Entry& entry) const {
  const auto oriented = [&](const ResidentTensor& tensor) {
    return which_ == Which::a ? tensor.entry(entry.index) : tensor.entry(entry.index).transposed();
  };
  Factor factor = common_;
  factor.elements = oriented(elements_);
  if (factor.image.reading != Image::Reading::none) factor.elements.row_stride = 1;
  factor.scales = oriented(scales_);
  factor.zero_points = oriented(zero_points_);
  factor.tensor_scale = oriented(tensor_scale_);
  factor.positions = oriented(positions_);
  factor.gather = oriented(gather_);
  if (stored_depths_) factor.stored_depths = static_cast<const int*>(stored_depths_.get()) + entry.index * k_;
  factor.first_depth = entry.depth.first;
  factor.first_block = entry.first_blocks[which_ == Which::a ? 0 : 1];
  return factor;
}

}  // namespace stiletto::reference
