// Codes in memory, for host and device code alike. Element i of an array takes the `bits` bits from bit i * bits on,
// counting from the lowest bit of each byte. The array need not be aligned, and the index may be negative.
#pragma once

#include "numeric/formats.cuh"

namespace stiletto {

template <class Word>
Word load_word(const void* data, i64 index) {
  const u8* address = static_cast<const u8*>(data) + index * i64{sizeof(Word)};
  Word word;
#ifdef __CUDA_ARCH__
  if (reinterpret_cast<u64>(address) % sizeof(Word) == 0) return *reinterpret_cast<const Word*>(address);
  memcpy(&word, address, sizeof(Word));
#else
  __builtin_memcpy(&word, address, sizeof(Word));
#endif
  return word;
}

template <class Word>
void store_word(void* data, i64 index, Word word) {
  u8* address = static_cast<u8*>(data) + index * i64{sizeof(Word)};
#ifdef __CUDA_ARCH__
  if (reinterpret_cast<u64>(address) % sizeof(Word) == 0)
    *reinterpret_cast<Word*>(address) = word;
  else
    memcpy(address, &word, sizeof(Word));
#else
  __builtin_memcpy(address, &word, sizeof(Word));
#endif
}

inline u64 load_code(int bits, const void* data, i64 index) {
  switch (bits) {
    case 64: return load_word<u64>(data, index);
    case 32: return load_word<u32>(data, index);
    case 16: return load_word<u16>(data, index);
    case 8: return load_word<u8>(data, index);
    default: break;
  }
  const u8* bytes = static_cast<const u8*>(data) + (index * bits >> 3);
  const int shift = static_cast<int>(index * bits & 7);
  const u32 window = bytes[0] | (8 % bits != 0 && shift + bits > 8 ? u32{bytes[1]} << 8 : 0);
  return window >> shift & low_bits(bits);
}

// A code of under 8 bits shares its bytes with its neighbours. They are kept, but not atomically: threads that write
// at the same time must each own whole bytes.
inline void store_code(int bits, void* data, i64 index, u64 code) {
  switch (bits) {
    case 64: return store_word(data, index, code);
    case 32: return store_word(data, index, static_cast<u32>(code));
    case 16: return store_word(data, index, static_cast<u16>(code));
    case 8: return store_word(data, index, static_cast<u8>(code));
    default: break;
  }
  u8* bytes = static_cast<u8*>(data) + (index * bits >> 3);
  const int shift = static_cast<int>(index * bits & 7);
  const u64 mask = low_bits(bits) << shift, window = code << shift & mask;
  bytes[0] = static_cast<u8>((bytes[0] & ~mask) | window);
  if (shift + bits > 8) bytes[1] = static_cast<u8>((bytes[1] & ~(mask >> 8)) | window >> 8);
}

}  // namespace stiletto
