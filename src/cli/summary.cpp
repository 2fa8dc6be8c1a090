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

// A sum of squares that is kept as a multiple of its largest term, because the squares of doubles can overflow.
class Norm {
 public:
  void add(double value) {
    value = std::abs(value);
    if (value > largest_) {
      squares_ = squares_ * (largest_ / value) * (largest_ / value) + 1;
      largest_ = value;
    } else if (value > 0) {
      squares_ += (value / largest_) * (value / largest_);
    }
  }

  double largest() const { return largest_; }
  double relative_to(const Norm& other) const {
    return largest_ == 0 ? 0 : largest_ / other.largest_ * std::sqrt(squares_ / other.squares_);
  }

 private:
  double largest_ = 0, squares_ = 0;
};

}  // namespace

std::string describe(const TensorView& view) { return fmt::format("{}{}", name_of(view.type), to_string(view.shape)); }

std::string describe_error(const TensorView& original, const TensorView& rounded) {
  constexpr std::int64_t piece = 1 << 16;  // All at once, the doubles would dwarf the tensors.
  const Tensor before = files::row_major_copy(original), after = files::row_major_copy(rounded);
  const DataType type = is_complex(rounded.type) ? DataType::cf64 : DataType::f64;
  Norm signal, error;
  std::int64_t not_finite = 0;
  for (std::int64_t first = 0, total = element_count(original.shape); first < total; first += piece) {
    const std::int64_t count = std::min(piece, total - first);
    const std::vector<double> exact = values_of(before, first, count, type),
                              near = values_of(after, first, count, type);
    for (std::size_t index = 0; index < exact.size(); ++index) {
      if (std::isfinite(exact[index]) && std::isfinite(near[index])) {
        signal.add(exact[index]);
        error.add(near[index] - exact[index]);
      } else if (exact[index] != near[index] && !(std::isnan(exact[index]) && std::isnan(near[index]))) {
        ++not_finite;
      }
    }
  }
  return fmt::format("largest error {:.3g}, relative RMS error {:.3g}{}", error.largest(), error.relative_to(signal),
                     not_finite > 0 ? fmt::format("; {} changed to or from infinity or NaN", not_finite) : "");
}

}  // namespace stiletto::cli
