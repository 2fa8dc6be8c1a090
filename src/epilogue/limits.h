// Bounds on an epilogue. They keep the parser's stack, a kernel's arguments and its compile time small.
#pragma once

namespace stiletto::epilogue {

inline constexpr int max_text_bytes = 16384;
inline constexpr int max_nesting = 64;  // Of parentheses, calls, signs and powers.
inline constexpr int max_nodes = 1024;  // With every function written out in primitives.
inline constexpr int max_inputs = 64;
inline constexpr int max_exponent = 16;

}  // namespace stiletto::epilogue
