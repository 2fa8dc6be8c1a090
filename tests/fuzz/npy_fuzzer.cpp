#include "files/npy.h"
#include "fuzz/checks.h"

// Any file is refused with an Error, or gives a tensor that survives being written and read again.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace stiletto;
  Tensor tensor;
  if (accepts([&] { tensor = files::parse_npy(text_of(data, size), DataType::e2m3); }))
    require_equal(files::parse_npy(files::format_npy(tensor)), tensor);
  return 0;
}
