// The floating-point functions that IEEE 754 defines to the bit, for code that must agree on host and device. Such code
// also lets no inexact product feed a sum, so that no compiler can fuse the two.
#pragma once

namespace stiletto::exact {

#ifdef __CUDA_ARCH__
using ::fabs, ::fma, ::rint, ::sqrt;
#else
inline double fabs(double value) { return __builtin_fabs(value); }
inline double fma(double a, double b, double c) { return __builtin_fma(a, b, c); }
inline double rint(double value) { return __builtin_rint(value); }
inline double sqrt(double value) { return __builtin_sqrt(value); }
#endif

}  // namespace stiletto::exact
