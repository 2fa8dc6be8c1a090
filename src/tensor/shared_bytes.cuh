// Stores of elements under 8 bits, whose bytes other threads may be writing too. Each thread clears and sets only its
// own bits, atomically, so neither order nor a neighbour outside the view matters.
#pragma once

#include "numeric/codes.cuh"

namespace stiletto {

// The unit of the atomic instructions. On the GPU an aligned word, which never leaves the page of the bytes it holds.
#ifdef __CUDA_ARCH__
using AtomicUnit = u32;
#else
using AtomicUnit = u8;
#endif

// New bits for one unit and, in the upper half of each field, for the next one.
struct Patch {
  static constexpr int unit_bits = 8 * sizeof(AtomicUnit);

  AtomicUnit* unit;
  u64 mask, value;

  static Patch of(int bits, void* data, i64 index, u64 code) {
    const i64 misalignment = static_cast<i64>(reinterpret_cast<u64>(data) % sizeof(AtomicUnit));
    const i64 position = index * bits + 8 * misalignment, shift = position & (unit_bits - 1);
    u8* const start = static_cast<u8*>(data) - misalignment + (position - shift) / 8;
    return {reinterpret_cast<AtomicUnit*>(start), low_bits(bits) << shift, (code & low_bits(bits)) << shift};
  }

  void apply() const {
    replace(unit, static_cast<AtomicUnit>(mask), static_cast<AtomicUnit>(value));
    if (mask >> unit_bits != 0)
      replace(unit + 1, static_cast<AtomicUnit>(mask >> unit_bits), static_cast<AtomicUnit>(value >> unit_bits));
  }

 private:
  static void replace(AtomicUnit* address, AtomicUnit replaced, AtomicUnit bits) {
#ifdef __CUDA_ARCH__
    if (replaced == ~0U) {
      *address = bits;
      return;
    }
    atomicAnd(address, ~replaced);
    atomicOr(address, bits);
#else
    __atomic_fetch_and(address, static_cast<AtomicUnit>(~replaced), __ATOMIC_RELAXED);
    __atomic_fetch_or(address, bits, __ATOMIC_RELAXED);
#endif
  }
};

// Like store_code, but safe beside other threads.
inline void store_code_atomically(int bits, void* data, i64 index, u64 code) {
  if (bits >= 8) return store_code(bits, data, index, code);
  Patch::of(bits, data, index, code).apply();
}

}  // namespace stiletto
