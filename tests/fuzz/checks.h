#pragma once

#include <cstdint>
#include <cstdlib>
#include <string_view>

#include "stiletto/compare.h"
#include "stiletto/error.h"

namespace stiletto {

inline std::string_view text_of(const std::uint8_t* data, std::size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

// Whether `parse` took its input. It may refuse it, but not for lack of memory.
template <class Parse>
bool accepts(const Parse& parse) {
  try {
    parse();
    return true;
  } catch (const Error& error) {
    if (error.status() != Status::invalid_argument && error.status() != Status::not_supported) throw;
    return false;
  }
}

inline void require_equal(const TensorView& read_back, const TensorView& written) {
  if (!compare(read_back, written).passed()) std::abort();
}

}  // namespace stiletto
