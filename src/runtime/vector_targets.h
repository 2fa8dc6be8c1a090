// Include this before any Highway header. It leaves AVX-512, AVX2, NEON and the compiler's baseline: the other
// targets add nothing that we use, or serve CPUs that nobody multiplies matrices on, and each costs a compilation.
#pragma once

// Highway gives each target a bit, better ones lower. Ranges of bits also cover targets that only later releases know.
#define STILETTO_TARGETS_AFTER_AVX3 (HWY_AVX3 - 1)
#define STILETTO_TARGETS_AFTER_NEON (HWY_NEON - (2LL << HWY_HIGHEST_TARGET_BIT_X86))
#define HWY_DISABLED_TARGETS \
  (HWY_SSSE3 | HWY_SSE4 | STILETTO_TARGETS_AFTER_AVX3 | STILETTO_TARGETS_AFTER_NEON | HWY_RVV)
