#include "files/elements.h"

#include <algorithm>

#include "numeric/codes.cuh"
#include "numeric/types.h"
#include "runtime/fail.h"
#include "stiletto/convert.h"
#include "tensor/views.h"

namespace stiletto::files {

Tensor row_major_copy(const TensorView& view) {
  Tensor result(view.type, view.shape);
  copy(view, result);
  return result;
}

Tensor converted(const TensorView& view, DataType type, const ConversionOptions& options) {
  Tensor result(type, view.shape);
  convert(view, result, options);
  return result;
}

std::string_view bytes_in(const Tensor& tensor) {
  return {static_cast<const char*>(tensor.view().data), byte_span(tensor).size()};
}

std::int64_t unpacked_bytes(DataType type, const Extents& shape) {
  return bytes_of(bits_of(type) < 8 ? DataType::u8 : type, element_count(shape));
}

Tensor from_unpacked(std::string_view bytes, DataType type, const Extents& shape) {
  Tensor result(type, shape);
  char* const data = static_cast<char*>(result.view().data);
  if (const int bits = bits_of(type); bits >= 8) {
    std::ranges::copy(bytes, data);
  } else {
    for (i64 index = 0; index < std::ssize(bytes); ++index) {
      const auto code = static_cast<u8>(bytes[index]);
      store_code(bits, data, index, type == DataType::b1 ? u8{code != 0} : code);
    }
  }
  return result;
}

void append_unpacked(std::string& bytes, const Tensor& row_major) {
  const TensorView& view = row_major.view();
  if (const int bits = bits_of(view.type); bits >= 8) {
    bytes += bytes_in(row_major);
  } else {
    for (i64 index = 0, count = element_count(view.shape); index < count; ++index)
      bytes += static_cast<char>(load_code(bits, view.data, index));
  }
}

std::string in_quotes(std::string_view text) {
  constexpr std::size_t most_shown = 100;
  std::string shown(text.substr(0, most_shown));
  std::ranges::replace_if(shown, [](unsigned char letter) { return letter < ' ' || letter == 0x7f; }, '?');
  return fmt::format("'{}{}'", shown, text.size() > most_shown ? "..." : "");
}

}  // namespace stiletto::files
