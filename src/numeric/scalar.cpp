#include "numeric/scalar.h"

#include "numeric/codes.cuh"
#include "numeric/rounding.cuh"
#include "numeric/types.h"

namespace stiletto {

double decode(DataType type, std::uint64_t code) { return decode(format_of(type), code); }

std::uint64_t encode(DataType type, double value) { return encode(format_of(type), value); }

double load_element(DataType type, const void* data, std::int64_t index) {
  const Format& format = format_of(type);
  return decode(format, load_code(format.bits, data, index));
}

void store_element(DataType type, void* data, std::int64_t index, double value) {
  const Format& format = format_of(type);
  store_code(format.bits, data, index, encode(format, value));
}

}  // namespace stiletto
