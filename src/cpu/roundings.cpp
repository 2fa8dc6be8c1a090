#include "cpu/roundings.h"

#include <algorithm>

#include "cpu/matrix.h"
#include "numeric/bulk.h"
#include "numeric/codes.cuh"
#include "numeric/conversion.h"
#include "numeric/types.h"
#include "quantize/scaling.cuh"

namespace stiletto::cpu {

// This and the next are flattened, since the general rounding is cheap only once it knows the format of one side.
template <class Real>
[[gnu::flatten]] void round_values(const epilogue::Cast& cast, Lanes<Real> values, Lanes<Real> draws, std::int64_t rows,
                                   std::int64_t columns, Rows<Real> to) {
  constexpr std::int64_t chunk = 512;
  constexpr Format real_format = type_of<Real> == DataType::f64 ? formats::f64 : formats::f32;
  u64 codes[chunk] = {};
  const ConversionPlan plan = plan_conversion(type_of<Real>, cast.type, {cast.rounding});
  const Format format = plan.conversion.to;
  for (std::int64_t row = 0; row < rows; ++row) {
    for (std::int64_t first = 0; first < columns; first += chunk) {
      const std::int64_t count = std::min(chunk, columns - first);
      if (cast.rounding == Rounding::stochastic) {
        for (std::int64_t i = 0; i < count; ++i) {
          const Number number = unpack(real_format, load_code(real_format.bits, values.at(row, first + i), 0));
          const auto draw = static_cast<u32>(*draws.at(row, first + i) * 0x1p32F);
          store_code(format.bits, codes, i, round_to(format, number, plan.conversion.rule, draw));
        }
      } else {
        convert_run(plan, values.at(row, first), 0, codes, 0, count);
      }
      read_run(cast.type, codes, 0, count, to[row] + first);
    }
  }
}

template <class Real>
[[gnu::flatten]] void choose_scales(const epilogue::Scale& scale, Lanes<Real> magnitudes, std::int64_t rows,
                                    std::int64_t columns, Rows<Real> to) {
  const quantization::Recipe recipe{.values = formats::f32,
                                    .codes = format_of(scale.code_type),
                                    .scales = format_of(scale.scale_type),
                                    .power_of_two = scale.power_of_two || scale.scale_type == DataType::ue8m0};
  for (std::int64_t row = 0; row < rows; ++row)
    for (std::int64_t column = 0; column < columns; ++column)
      to[row][column] = choose_scaling(recipe, {static_cast<float>(*magnitudes.at(row, column))}, 1).scaling.scale;
}

template void round_values(const epilogue::Cast&, Lanes<float>, Lanes<float>, std::int64_t, std::int64_t, Rows<float>);
template void round_values(const epilogue::Cast&, Lanes<double>, Lanes<double>, std::int64_t, std::int64_t,
                           Rows<double>);
template void choose_scales(const epilogue::Scale&, Lanes<float>, std::int64_t, std::int64_t, Rows<float>);
template void choose_scales(const epilogue::Scale&, Lanes<double>, std::int64_t, std::int64_t, Rows<double>);

}  // namespace stiletto::cpu
