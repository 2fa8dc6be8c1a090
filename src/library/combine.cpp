// `combine` is an epilogue without a product, with one term for each of a token's experts.
#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "numeric/types.h"
#include "runtime/fail.h"
#include "runtime/memory.h"
#include "stiletto/apply.h"
#include "stiletto/gemm.h"
#include "tensor/overlap.h"
#include "tensor/views.h"

namespace stiletto {
namespace {

constexpr Status invalid = Status::invalid_argument;

// An epilogue has a limited number of inputs. Longer sums go on from an F32 matrix.
constexpr std::int64_t terms_per_pass = 24;

void check_matrix(const char* name, const TensorView& view, const TensorView& d) {
  check_view(view, name);
  if (view.shape.rank() != 2) fail(invalid, "{} has shape {}, but it must be a matrix", name, to_string(view.shape));
  if (is_complex(view.type) || bits_of(view.type) < 8)
    fail(Status::not_supported, "{} has type {}; use a real type of 8 bits or more", name, name_of(view.type));
  if (view.device != d.device)
    fail(invalid, "{} is on {}, but d is on {}; move it there with Tensor::to", name, to_string(view.device),
         to_string(d.device));
  if (&view != &d && overlap(view, d) != Overlap::no) fail(invalid, "{} overlaps d; write to other memory", name);
}

void check(const TensorView& values, const TensorView& weights, const std::optional<TensorView>& rows,
           const TensorView& d) {
  check_output_view(d, "combine: d");
  check_matrix("combine: d", d, d);
  check_matrix("combine: values", values, d);
  check_matrix("combine: weights", weights, d);
  if (d.shape != Extents{weights.shape[0], values.shape[1]})
    fail(invalid, "combine: d has shape {}, but weights has {} rows and values {} columns; give it that shape",
         to_string(d.shape), weights.shape[0], values.shape[1]);
  if (!rows) {
    if (values.shape[0] != element_count(weights.shape))
      fail(invalid, "combine: values has {} rows, but weights has shape {}; pass a row for each weight, or pass rows",
           values.shape[0], to_string(weights.shape));
    return;
  }
  check_matrix("combine: rows", *rows, d);
  if (rows->type != DataType::s32 && rows->type != DataType::s64)
    fail(Status::not_supported, "combine: rows has type {}; use s32 or s64", name_of(rows->type));
  if (rows->shape != weights.shape)
    fail(invalid, "combine: rows has shape {}, but weights has {}; they must be the same", to_string(rows->shape),
         to_string(weights.shape));
}

TensorView moved_by(TensorView view, std::int64_t elements) {
  view.data = static_cast<char*>(view.data) + (elements * (bits_of(view.type) / 8));
  return view;
}

TensorView column_of(TensorView matrix, std::int64_t column) {
  matrix.shape[1] = 1;
  return moved_by(matrix, column * matrix.strides[1]);
}

// Every `count`th row, from `first` on.
TensorView rows_of(TensorView matrix, std::int64_t first, std::int64_t count) {
  matrix = moved_by(matrix, first * matrix.strides[0]);
  matrix.shape[0] /= count;
  matrix.strides[0] *= count;
  return matrix;
}

void add_terms(const TensorView& values, const TensorView& weights, const std::optional<TensorView>& rows,
               std::int64_t first, const std::optional<TensorView>& before, const TensorView& sums, Stream stream) {
  Inputs inputs;
  std::string text = before ? "total = before\n" : "total = 0\n";
  if (before) inputs["before"] = *before;
  if (rows) {
    inputs["values"] = values;
    // Looking up a row that does not exist gives NaN. That tells nothing in `values`, which may hold NaN; so the same
    // row is looked up in a table of integers too, whose rows are all one index.
    inputs["exists"] = TensorView{rows->data, rows->type, {values.shape[0], 1}, {0, 0}, rows->device};
  }
  const std::int64_t count = weights.shape[1];
  for (std::int64_t term = 0; term < std::min(count - first, terms_per_pass); ++term) {
    inputs[fmt::format("weight{}", term)] = column_of(weights, first + term);
    if (rows) {
      inputs[fmt::format("row{}", term)] = column_of(*rows, first + term);
      text += fmt::format(
          "total = where(exists[row{0}] == exists[row{0}], fma(weight{0}, values[row{0}], total), total)\n", term);
    } else {
      inputs[fmt::format("value{}", term)] = rows_of(values, first + term, count);
      text += fmt::format("total = fma(weight{0}, value{0}, total)\n", term);
    }
  }
  apply(text + "total", inputs, {sums}, {.stream = stream});
}

}  // namespace

void combine(const TensorView& values, const TensorView& weights, const std::optional<TensorView>& rows,
             const TensorView& d, Stream stream) {
  check(values, weights, rows, d);
  if (element_count(d.shape) == 0) return;
  const std::int64_t count = weights.shape[1];
  if (count == 0 || values.shape[0] == 0) return apply("0 * (row() + column())", {}, {d}, {.stream = stream});

  std::optional<TensorView> before;
  std::shared_ptr<void> memory;
  std::int64_t first = 0;
  for (; count - first > terms_per_pass; first += terms_per_pass) {
    const std::shared_ptr<void> next =
        allocate_in_stream(d.device, bytes_of(DataType::f32, element_count(d.shape)), stream);
    const TensorView sums = packed_view(next.get(), DataType::f32, d.shape, Layout::row_major, d.device);
    add_terms(values, weights, rows, first, before, sums, stream);
    before = sums;
    memory = next;
  }
  add_terms(values, weights, rows, first, before, d, stream);
}

}  // namespace stiletto
