#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace stiletto {

inline constexpr std::size_t digest_length = 32;

// Hexadecimal and of fixed length, so that digests can be joined without ambiguity. It guards against accidents only.
std::string digest(std::string_view bytes);

}  // namespace stiletto
