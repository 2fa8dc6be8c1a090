#include "files/csv.h"
#include "fuzz/checks.h"

// Any file is refused with an Error, or gives a matrix that survives being written and read again.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace stiletto;
  const ReadOptions variants[] = {{},
                                  {.type = DataType::e2m1, .csv = {.skip_rows = 1, .decimal_comma = true}},
                                  {.type = DataType::s64, .csv = {.skip_columns = 1, .decimal_comma = false}}};
  for (const ReadOptions& options : variants) {
    Tensor matrix;
    if (!accepts([&] { matrix = files::parse_csv(text_of(data, size), options); })) continue;
    const char separator = size % 2 == 0 ? ',' : '\t';
    require_equal(files::parse_csv(files::format_csv(matrix, separator), {.type = matrix.view().type}), matrix);
  }
  return 0;
}
