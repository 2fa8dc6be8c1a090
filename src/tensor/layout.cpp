#include "stiletto/layout.h"

#include <algorithm>
#include <iterator>
#include <string>
#include <vector>

#include "runtime/fail.h"
#include "runtime/integers.cuh"
#include "runtime/spelling.h"
#include "tensor/views.h"

namespace stiletto {
namespace {

// Each letter stands for an axis. Matrices, "rc", may follow any number of batch axes.
struct LayoutRow {
  Layout layout;
  std::string_view name;
  std::string_view axes;   // As in the shape.
  std::string_view order;  // As in memory, outermost first.
  char interleaved = 0;    // Its groups take that axis's place in the order, and a group's elements come last.
  int group = 1;
};

// In the order of the enumeration.
// clang-format off
constexpr LayoutRow layout_rows[] = {
    {Layout::row_major,             "row",      "rc",    "rc"},
    {Layout::column_major,          "column",   "rc",    "cr"},
    {Layout::row_interleaved_2,     "tk2",      "rc",    "rc",   'r', 2},
    {Layout::row_interleaved_4,     "tk4",      "rc",    "rc",   'r', 4},
    {Layout::row_interleaved_16,    "tk16",     "rc",    "rc",   'r', 16},
    {Layout::row_interleaved_32,    "tk32",     "rc",    "rc",   'r', 32},
    {Layout::row_interleaved_64,    "tk64",     "rc",    "rc",   'r', 64},
    {Layout::column_interleaved_2,  "nk2",      "rc",    "cr",   'c', 2},
    {Layout::column_interleaved_4,  "nk4",      "rc",    "cr",   'c', 4},
    {Layout::column_interleaved_16, "nk16",     "rc",    "cr",   'c', 16},
    {Layout::column_interleaved_32, "nk32",     "rc",    "cr",   'c', 32},
    {Layout::column_interleaved_64, "nk64",     "rc",    "cr",   'c', 64},
    {Layout::nchw,                  "nchw",     "nchw",  "nchw"},
    {Layout::nhwc,                  "nhwc",     "nchw",  "nhwc"},
    {Layout::nc32hw32,              "nc32hw32", "nchw",  "nchw", 'c', 32},
    {Layout::nc64hw64,              "nc64hw64", "nchw",  "nchw", 'c', 64},
    {Layout::ncdhw,                 "ncdhw",    "ncdhw", "ncdhw"},
    {Layout::ndhwc,                 "ndhwc",    "ncdhw", "ndhwc"},
    {Layout::c32rsk32,              "c32rsk32", "kcrs",  "crsk", 'c', 32},
    {Layout::c64rsk64,              "c64rsk64", "kcrs",  "crsk", 'c', 64},
};
// clang-format on

const LayoutRow& row_of(Layout layout) {
  if (static_cast<std::size_t>(layout) >= std::size(layout_rows))
    fail(Status::invalid_argument, "{} is not a layout; use a value of stiletto::Layout", static_cast<int>(layout));
  return layout_rows[static_cast<std::size_t>(layout)];
}

// A scalar or a vector is both row-major and column-major.
bool has_one_order(const LayoutRow& row, int rank) { return rank < 2 && row.axes.size() == 2 && row.group == 1; }

int batch_axes(const LayoutRow& row, const Extents& shape) {
  if (has_one_order(row, shape.rank())) return shape.rank();
  const int named = static_cast<int>(row.axes.size());
  if (shape.rank() < named || (shape.rank() > named && named > 2))
    fail(Status::invalid_argument, "layout {} is for {} axes{}, but the shape is {}; change one of them", row.name,
         named, named == 2 ? " or more" : "", to_string(shape));
  return shape.rank() - named;
}

Interleave interleave_of(const Extents& shape, Layout layout) {
  const LayoutRow& row = row_of(layout);
  if (row.group == 1) return {};
  return {batch_axes(row, shape) + static_cast<int>(row.axes.find(row.interleaved)), row.group};
}

}  // namespace

std::string_view name_of(Layout layout) { return row_of(layout).name; }

Layout parse_layout(std::string_view name) {
  if (name == "t") return Layout::row_major;
  if (name == "col" || name == "n") return Layout::column_major;
  std::string names;
  std::vector<std::string_view> known;
  for (const LayoutRow& row : layout_rows) {
    if (row.name == name) return row.layout;
    known.push_back(row.name);
    names += (names.empty() ? "" : ", ") + std::string(row.name);
  }
  fail(Status::invalid_argument, "'{}' is not a layout; use one of {}{}", name, names, did_you_mean(name, known));
}

Extents packed_strides(const Extents& shape, Layout layout) {
  const LayoutRow& row = row_of(layout);
  const int batches = batch_axes(row, shape);
  const Interleave interleave = interleave_of(shape, layout);
  const bool empty = element_count(shape) == 0;
  Extents strides = shape;
  std::int64_t stride = interleave.group;
  for (int position = shape.rank() - 1; position >= 0; --position) {
    const int axis =
        position < batches ? position : batches + static_cast<int>(row.axes.find(row.order[position - batches]));
    strides[axis] = stride;
    const std::int64_t steps = axis == interleave.axis ? divide_up(shape[axis], interleave.group) : shape[axis];
    if (!__builtin_mul_overflow(stride, std::max<std::int64_t>(steps, 1), &stride)) continue;
    if (!empty)
      fail(Status::invalid_argument, "layout {} pads shape {} beyond what 64 bits can count; use a smaller shape",
           row.name, to_string(shape));
    stride = 1;  // An empty shape's strides are never followed.
  }
  return strides;
}

TensorView packed_view(const void* data, DataType type, const Extents& shape, Layout layout, Device device) {
  return {const_cast<void*>(data), type, shape, packed_strides(shape, layout), device, interleave_of(shape, layout)};
}

}  // namespace stiletto
