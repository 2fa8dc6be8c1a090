// From NumPy's rules for shapes to the library's: broadcasting, and folding a batch into rows.
#include <algorithm>
#include <cstdint>

#include "call.h"
#include "values.h"

namespace stiletto::python {
namespace {

// Repeats an axis of length 1.
void broadcast(Axis& axis, std::int64_t length) {
  if (axis.length == 1 && length != 1) axis = {length, 0};
}

}  // namespace

void Call::align(std::span<const Use> uses) {
  const auto for_each_input = [&](const auto& visit) {
    for (std::size_t index = 0; index < inputs.size(); ++index)
      if (auto* array = std::get_if<Array>(&inputs[index].value)) visit(*array, uses[index]);
  };
  // An index has one value for each row.
  for_each_input([](Array& array, Use use) {
    if (use == Use::index && (array.rank() == 1 || array.axis(-1).length != 1)) array.insert_axis(-1);
  });
  if (convolution) {
    for_each_input([&](Array& array, Use /*use*/) { convolution->align(array); });
    if (c) convolution->expand(*c);
    return;
  }
  if (!has_product) {
    int rank = 0;
    for_each_input([&](Array& array, Use use) {
      widen_batch(batch, array);
      rank = std::max(rank, use == Use::table ? std::min(array.rank(), 1) : array.rank());
    });
    lacks_rows = rank < 2;
    lacks_columns = rank < 1;
    return;
  }

  for (const Array* operand : {&a.data, &b.data})
    if (operand->rank() == 0)
      fail(Status::invalid_argument, "{} has no axes; pass a vector, a matrix or a batch", operand->label.text());
  lacks_rows = a.data.rank() == 1;
  lacks_columns = b.data.rank() == 1;
  if (a.sparse_axis == -2 || b.sparse_axis == -1)
    fail(Status::invalid_argument,
         "{} is not compressed along the axis that is summed; pass a Sparse as a, or its .T as b",
         a.sparse_axis == -2 ? "a" : "b");
  if (a.length(-1) != b.length(lacks_columns ? -1 : -2))
    fail(Status::invalid_argument,
         "a has shape {} and b has shape {}, but a needs as many columns as b has rows; for a weight of shape (n, k) "
         "pass its {}",
         to_string(a.shape()), to_string(b.shape()), b.data.rank() > 2 && !b.scales ? ".mT" : ".T");
  if (groups) {
    batch = {groups->count(a.data, b.data)};
  } else {
    if (lacks_rows) a.data.insert_axis(-2);
    if (lacks_columns) b.data.insert_axis(-1);
    widen_batch(batch, a.data);
    widen_batch(batch, b.data);
  }

  const auto align_with_product = [&](Array& array, Use use) {
    if (use == Use::value && lacks_columns && array.rank() > 0) array.insert_axis(-1);
    if (use == Use::value && lacks_rows && array.rank() > 1) array.insert_axis(-2);
    check_batch(batch, array);
  };
  for_each_input(align_with_product);
  for (ArrayOperand* operand : {&a, &b}) operand->for_each_array([&](const Array& part) { check_batch(batch, part); });
  if (!c) return;
  align_with_product(*c, Use::value);
  while (c->rank() < 2) c->insert_axis(-2);
  broadcast(c->axes.end()[-2], (groups && groups->gather ? groups->gather->axis(-1) : a.data.axis(-2)).length);
  broadcast(c->axes.back(), b.data.axis(-1).length);
}

Shape Call::batch_and_rows() const {
  Shape whole = batch;
  whole.insert(whole.end(), {a.data.axis(-2).length, 1});
  return whole;
}

bool Call::can_fold_batch_into_rows() {
  const auto is_shared = [](const Array& array) {
    return array.rank() <= 2 ||
           std::all_of(array.axes.begin(), array.axes.end() - 2, [](const Axis& axis) { return axis.length == 1; });
  };
  if (convolution) return false;
  if (groups || a.form.structure != Structure::general || stated.d_form.structure != Structure::general) return false;
  if (!has_product || is_shared(a.data) || std::ranges::count(a.data.axes, 0, &Axis::length) != 0) return false;
  bool shares_b = true;
  b.for_each_array([&](const Array& part) { shares_b = shares_b && is_shared(part); });
  if (!shares_b) return false;

  const Shape whole = batch_and_rows();
  const std::int64_t rows = whole.end()[-2];
  const auto has_all_rows = [&](const Array& array) {
    const std::optional<Axis> merged = merged_axis(array, whole, -static_cast<int>(whole.size()), -2);
    return merged && merged->length != 1 && array.axis(-2).length == rows;
  };
  const auto has_one_row = [&](const Array& array) { return is_shared(array) && array.axis(-2).length == 1; };
  for (const std::optional<Array>* part : {&a.scales, &a.zero_points})
    if (*part && !(a.block.rows == 1 ? has_all_rows(**part) : a.block.rows == Block::whole && has_one_row(**part)))
      return false;
  for (const Input& input : inputs)
    if (const auto* array = std::get_if<Array>(&input.value); array && !has_one_row(*array) && !has_all_rows(*array))
      return false;
  for (const std::optional<Array>* part : {&a.tensor_scale, &a.order})
    if (*part && !has_one_row(**part)) return false;
  return has_all_rows(a.data) && (!a.positions || has_all_rows(*a.positions)) &&
         (!c || has_one_row(*c) || has_all_rows(*c)) && std::ranges::all_of(outputs, has_all_rows);
}

void Call::fold_batch_into_rows() {
  const Shape whole = batch_and_rows();
  b.for_each_array([](Array& part) {
    if (part.rank() > 2) part.axes.erase(part.axes.begin(), part.axes.end() - 2);
  });
  const auto fold = [&](Array& array) {
    if (array.rank() < 2) return;
    array.axes = {merged_axis(array, whole, -static_cast<int>(whole.size()), -2).value(), array.axes.back()};
  };
  a.for_each_array(fold);
  for (Input& input : inputs)
    if (auto* array = std::get_if<Array>(&input.value)) fold(*array);
  std::ranges::for_each(outputs, fold);
  if (c) {
    fold(*c);
    broadcast(c->axes.front(), a.data.axes.front().length);
  }
  batch.clear();
}

}  // namespace stiletto::python
