#include <utility>

#include "files/archive.h"
#include "fuzz/checks.h"

namespace stiletto {
namespace {

void check_tensor(const files::Archive& archive, const std::string& name) {
  Tensor tensor;
  if (!accepts([&] { tensor = archive.read(name); })) return;
  files::Archive written;
  if (archive.is_quantized(name)) {
    written.write("copy", archive.read_quantized(name));
  } else {
    written.write("copy", tensor);
  }
  const std::string file = std::move(written).format();
  require_equal(files::Archive({file}).read("copy"), tensor);
}

}  // namespace
}  // namespace stiletto

// Any file, and any tensor in it, is refused with an Error, or survives being written and read again.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace stiletto;
  files::Archive archive;
  if (!accepts([&] { archive = files::Archive({text_of(data, size)}); })) return 0;
  for (const std::string& name : archive.names()) check_tensor(archive, name);
  accepts([&] { archive.resolve("wieght"); });

  const std::string file = files::Archive(archive).format();
  const files::Archive read_back({file});
  if (read_back.names() != archive.names() || read_back.metadata() != archive.metadata()) std::abort();
  return 0;
}
