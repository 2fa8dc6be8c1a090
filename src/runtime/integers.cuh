// Integer types and rounding, for host and device code alike. Kernels are compiled without the standard library.
#pragma once

namespace stiletto {

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;
using i64 = long long;

// For value >= 0 and divisor > 0. Does not overflow, whatever the divisor.
template <class Integer, class Divisor>
constexpr Integer divide_up(Integer value, Divisor divisor) {
  return static_cast<Integer>(value / divisor + (value % divisor != 0 ? 1 : 0));
}

template <class Integer, class Multiple>
constexpr Integer round_up(Integer value, Multiple multiple) {
  return static_cast<Integer>(divide_up(value, multiple) * multiple);
}

}  // namespace stiletto
