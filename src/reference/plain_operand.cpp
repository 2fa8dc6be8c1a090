#include "reference/plain_operand.h"

#include <functional>
#include <optional>
#include <vector>

#include "numeric/types.h"

namespace stiletto::reference {
namespace {

// All values of a matrix or a batch. A single entry stands for every one.
class Values {
 public:
  explicit Values(const TensorView& view)
      : entries(view.shape.rank() > 2 ? view.shape[0] : 1),
        rows(view.shape[-2]),
        columns(view.shape[-1]),
        values_(read_values(view)) {}

  double at(i64 entry, i64 row, i64 column) const {
    return values_[((entry % entries) * rows + row) * columns + column];
  }

  const i64 entries, rows, columns;

 private:
  std::vector<double> values_;
};

// combine(each value of `fine`, that of its block in `coarse`), or the value itself without `coarse`.
template <class Combine>
Tensor combined(const TensorView& fine, const std::optional<TensorView>& coarse, Block block, Combine combine) {
  const Values values(fine);
  const std::optional<Values> others = coarse ? std::optional(Values(*coarse)) : std::nullopt;
  const i64 entries = others && values.entries == 1 ? others->entries : values.entries;
  Tensor result(DataType::f64, {entries, values.rows, values.columns});
  auto* next = static_cast<double*>(result.view().data);
  for (i64 entry = 0; entry < entries; ++entry) {
    for (i64 row = 0; row < values.rows; ++row) {
      for (i64 column = 0; column < values.columns; ++column) {
        const double value = values.at(entry, row, column);
        *next++ = others ? combine(value, others->at(entry, row / block.rows, column / block.columns)) : value;
      }
    }
  }
  return result;
}

}  // namespace

PlainOperand::PlainOperand(const OperandView& operand) : view_(operand.data) {
  view_.scales = operand.scales;
  view_.block = operand.block;
  if (const Format& format = format_of(operand.data.type); !format.is_float() || format.bits < 8) {
    elements_ = combined(operand.data, operand.zero_points, operand.block, std::minus());
    view_.data = elements_;
  }
  if (operand.scales && operand.tensor_scale) {
    scales_ = combined(*operand.scales, operand.tensor_scale, Block::per_tensor(), std::multiplies());
    view_.scales = scales_.view();
  }
}

}  // namespace stiletto::reference
