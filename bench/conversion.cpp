// Lets conversion.py time Stiletto on the same arrays as ml_dtypes.
#include "numeric/conversion.h"
#include "numeric/bulk.h"

extern "C" void stiletto_convert(const char* from_type, const void* from, const char* to_type, void* to,
                                 std::int64_t count) {
  using stiletto::parse_data_type;
  convert_run(plan_conversion(parse_data_type(from_type), parse_data_type(to_type)), from, 0, to, 0, count);
}
