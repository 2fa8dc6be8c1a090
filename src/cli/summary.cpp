#include "cli/summary.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "files/elements.h"
#include "numeric/types.h"
#include "stiletto/convert.h"
#include "tensor/views.h"

namespace stiletto::cli {
namespace {

// Some of a row-major tensor's elements, from a byte on. A complex `type` gives two values for each.
std::vector<double> values_of(const Tensor& tensor, std::int64_t first, std::int64_t count, DataType type) {
  const DataType own = tensor.view().type;
  std::vector<double> values(bytes_of(type, count) / sizeof(double));
  stiletto::convert(packed_view(&files::bytes_in(tensor)[bytes_of(own, first)], own, {count}),
                    packed_view(values.data(), type, {count}));
  return values;
}

}  // namespace

void Norm::add(const Norm& other) {
  const auto square = [](double value) { return value * value; };
  if (other.largest_ > largest_) {
    squares_ = squares_ * square(largest_ / other.largest_) + other.squares_;
    largest_ = other.largest_;
  } else if (other.largest_ > 0) {
    squares_ += other.squares_ * square(other.largest_ / largest_);
  }
}

double Norm::relative_to(const Norm& other) const {
  return largest_ == 0 ? 0 : largest_ / other.largest_ * std::sqrt(squares_ / other.squares_);
}

void RoundingError::add(const RoundingError& other) {
  signal.add(other.signal);
  error.add(other.error);
  not_finite += other.not_finite;
}

std::string RoundingError::describe() const {
  return fmt::format("largest error {:.3g}, relative RMS error {:.3g}{}", error.largest(), relative(),
                     not_finite > 0 ? fmt::format("; {} changed to or from infinity or NaN", not_finite) : "");
}

std::string describe(const TensorView& view) { return fmt::format("{}{}", name_of(view.type), to_string(view.shape)); }

RoundingError measure_error(const TensorView& original, const TensorView& rounded) {
  constexpr std::int64_t piece = 1 << 16;  // All at once, the doubles would dwarf the tensors.
  const Tensor before = files::row_major_copy(original), after = files::row_major_copy(rounded);
  const DataType type = is_complex(rounded.type) ? DataType::cf64 : DataType::f64;
  RoundingError result;
  for (std::int64_t first = 0, total = element_count(original.shape); first < total; first += piece) {
    const std::int64_t count = std::min(piece, total - first);
    const std::vector<double> exact = values_of(before, first, count, type),
                              near = values_of(after, first, count, type);
    for (std::size_t index = 0; index < exact.size(); ++index) {
      if (std::isfinite(exact[index]) && std::isfinite(near[index])) {
        result.signal.add(exact[index]);
        result.error.add(near[index] - exact[index]);
      } else if (exact[index] != near[index] && !(std::isnan(exact[index]) && std::isnan(near[index]))) {
        ++result.not_finite;
      }
    }
  }
  return result;
}

}  // namespace stiletto::cli
