#include "numeric/scalar.h"

#include <bit>

#include "numeric/codes.cuh"
#include "numeric/conversion.h"
#include "numeric/types.h"
#include "runtime/fail.h"

namespace stiletto {
namespace {

const Format& real_format(DataType type) {
  const TypeRow& row = row_of(type);
  if (row.part_type != type)
    fail(Status::invalid_argument, "an element of {} is not one real number; view its parts as {}", row.name,
         name_of(row.part_type));
  return row.format;
}

}  // namespace

double decode(DataType type, std::uint64_t code) { return decode(real_format(type), code); }

std::uint64_t encode(DataType type, double value) { return encode(real_format(type), value); }

double load_element(DataType type, const void* data, std::int64_t index) {
  const Format& format = real_format(type);
  return decode(format, load_code(format.bits, data, index));
}

void store_element(DataType type, void* data, std::int64_t index, double value) {
  const Format& format = real_format(type);
  store_code(format.bits, data, index, encode(format, value));
}

Scalar load_scalar(DataType type, const void* data, std::int64_t index) {
  const int bits = format_of(type).bits;
  if (!is_complex(type)) return {type, load_code(bits, data, index)};
  return {type, load_code(bits, data, 2 * index), load_code(bits, data, 2 * index + 1)};
}

void store_scalar(void* data, std::int64_t index, const Scalar& value) {
  const int bits = format_of(value.type).bits;
  if (!is_complex(value.type)) return store_code(bits, data, index, value.code);
  store_code(bits, data, 2 * index, value.code);
  store_code(bits, data, 2 * index + 1, value.imaginary_code);
}

Scalar Scalar::of(double value) { return {DataType::f64, std::bit_cast<std::uint64_t>(value)}; }

double Scalar::real() const { return decode(format_of(type), code); }

double Scalar::imaginary() const { return is_complex(type) ? decode(format_of(type), imaginary_code) : 0; }

Scalar convert(const Scalar& value, DataType to, const ConversionOptions& options, std::int64_t index) {
  const ConversionPlan plan = plan_conversion(value.type, to, options);
  const auto convert_part = [&](std::uint64_t code, std::int64_t part_index) {
    if (code > low_bits(plan.conversion.from.bits))
      fail(Status::invalid_argument, "convert: {:#x} is not a code of {}; set only its lowest {} bits", code,
           name_of(value.type), plan.conversion.from.bits);
    return convert_code(plan.conversion, plan.values, code, part_index);
  };
  if (!is_complex(to)) return {to, convert_part(value.code, index)};
  return {to, convert_part(value.code, 2 * index),
          is_complex(value.type) ? convert_part(value.imaginary_code, 2 * index + 1) : 0};
}

}  // namespace stiletto
