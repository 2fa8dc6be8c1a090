// Quantization as docs/quantization.md defines it, an element at a time, sharing only scalar rounding with the library.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "numeric/scalar.h"
#include "numeric/types.h"
#include "stiletto/quantize.h"

namespace stiletto {

// Each in row-major order.
struct Definition {
  std::vector<double> codes, scales, zero_points, tensor_scales, values;

  Definition(const TensorView& from, const QuantizationScheme& scheme)
      : scheme_(scheme), inputs_(read_values(from)), rows_(from.shape[-2]), columns_(from.shape[-1]) {
    codes.resize(inputs_.size());
    values.resize(inputs_.size());
    const i64 height = std::min<i64>(scheme.block.rows, rows_), width = std::min<i64>(scheme.block.columns, columns_);
    for (i64 first = 0; first < std::ssize(inputs_); first += rows_ * columns_) {
      float unit = 1;
      if (scheme.tensor_scale) {
        unit = ideal_scale(indices_of(first, 0, 0, rows_, columns_), reach() * 448, 1);
        tensor_scales.push_back(unit);
      }
      for (i64 top = 0; top < rows_; top += height)
        for (i64 left = 0; left < columns_; left += width) add_block(indices_of(first, top, left, height, width), unit);
    }
  }

 private:
  static float rounded(DataType type, float value) { return static_cast<float>(decode(type, encode(type, value))); }

  float input(i64 index) const { return static_cast<float>(inputs_[index]); }

  float reach() const {
    if (format_of(scheme_.type).is_float()) return rounded(scheme_.type, 1e30F);
    return static_cast<float>((1 << bits_of(scheme_.type)) - 1) / (scheme_.zero_points ? 1.0F : 2.0F);
  }

  std::vector<i64> indices_of(i64 first, i64 top, i64 left, i64 height, i64 width) const {
    std::vector<i64> indices;
    for (i64 row = top; row < std::min(top + height, rows_); ++row)
      for (i64 column = left; column < std::min(left + width, columns_); ++column)
        indices.push_back(first + row * columns_ + column);
    return indices;
  }

  float farthest(const std::vector<i64>& block, float sign) const {
    float result = 0;
    for (const i64 index : block) result = std::max(result, sign * input(index));
    return result;
  }

  float ideal_scale(const std::vector<i64>& block, float onto, float unit) const {
    if (std::ranges::any_of(block, [&](i64 index) { return !std::isfinite(input(index)); })) return NAN;
    const float above = farthest(block, 1), below = farthest(block, -1);
    const float length = scheme_.zero_points ? above + below : std::max(above, below);
    return length == 0 ? 1 : std::clamp(length / onto / unit, 0x1p-126F, 0x1p127F);
  }

  void add_block(const std::vector<i64>& block, float unit) {
    float scale = ideal_scale(block, reach(), unit);
    if (scheme_.power_of_two || scheme_.scale_type == DataType::ue8m0)
      scale = static_cast<float>(std::exp2(std::ceil(std::log2(double{scale}))));
    const Format& format = format_of(scheme_.scale_type);
    const auto least = static_cast<float>(decode(scheme_.scale_type, 1)),
               most = static_cast<float>(decode(scheme_.scale_type, format.max_magnitude()));
    scale = rounded(scheme_.scale_type, std::clamp(scale, least, most));
    scales.push_back(scale);
    scale *= unit;

    float zero_point = 0;
    if (scheme_.zero_points) {
      zero_point = rounded(scheme_.type, farthest(block, -1) / scale + rounded(scheme_.type, -1000));
      zero_points.push_back(zero_point);
    }
    for (const i64 index : block) {
      const float quotient = input(index) / scale;
      const float code = rounded(scheme_.type, scheme_.zero_points ? quotient + zero_point : quotient);
      codes[index] = code;
      values[index] = (code - zero_point) * scale;
    }
  }

  QuantizationScheme scheme_;
  std::vector<double> inputs_;
  i64 rows_, columns_;
};

}  // namespace stiletto
