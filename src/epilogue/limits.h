// Bounds on an epilogue. They keep the parser's stack, a kernel's arguments and its compile time small.
#pragma once

#include <cstdint>

namespace stiletto::epilogue {

inline constexpr int max_text_bytes = 65536;
inline constexpr int max_nesting = 64;  // Of parentheses, calls, subscripts, signs and powers.
inline constexpr int max_nodes = 1024;  // With every function written out in primitives.
inline constexpr int max_inputs = 64;
inline constexpr int max_outputs = 16;
inline constexpr int max_exponent = 16;
inline constexpr std::int64_t max_length = std::int64_t{1} << 40;  // Of a width or a block that the text gives.

}  // namespace stiletto::epilogue
