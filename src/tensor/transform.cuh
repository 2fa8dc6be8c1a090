// What a transfer does to each part of each element, for host and device code alike.
#pragma once

#include "numeric/conversion.cuh"
#include "numeric/tf32.cuh"
#ifdef __CUDA_ARCH__
#include "numeric/packets.cuh"
#endif

namespace stiletto {

struct Transform {
  enum class Kind {
    convert,
    make_complex,  // Converts the parts at even indices, and zeroes the others.
    large_tf32,
    small_tf32,
  };

  Kind kind;
  Conversion conversion;

  constexpr bool copies() const { return kind == Kind::convert && conversion.copies(); }
  // Whether a code takes a few instructions on the GPU, and not some tens.
  constexpr bool is_quick() const {
    return kind != Kind::make_complex && (conversion.copies() || meets_in_f32(conversion));
  }
  constexpr bool reads_index() const {
    return kind == Kind::make_complex || conversion.conjugates ||
           (conversion.rule.mode == RoundingRule::Mode::stochastic && !copies());
  }

  constexpr u64 apply(const ConversionValues& values, u64 code, i64 index) const {
    if (kind == Kind::make_complex && (index & 1) != 0) return 0;
    if (kind == Kind::convert || kind == Kind::make_complex) return convert_code(conversion, values, code, index);
    const Tf32Parts parts = split_tf32(__builtin_bit_cast(float, static_cast<u32>(code)));
    return __builtin_bit_cast(u32, kind == Kind::large_tf32 ? parts.large : parts.small);
  }
};

#ifdef __CUDA_ARCH__
// The same bits as Transform::apply, by the GPU's own instructions where it has them.
template <Transform transform, int count>
Packet<transform.conversion.to.bits, count> transform_packet(const Packet<transform.conversion.from.bits, count>& from,
                                                             const ConversionValues& values, i64 first_index) {
  if constexpr (transform.kind == Transform::Kind::convert) {
    return convert_packet<transform.conversion>(from, values, first_index);
  } else {
    constexpr Transform constant = transform;  // A reference to the parameter itself would read it from memory.
    Packet<transform.conversion.to.bits, count> to;
#pragma unroll
    for (int i = 0; i < count; ++i) to.put(i, constant.apply(values, from.code(i), first_index + i));
    return to;
  }
}

template <Transform transform>
u64 transform_code(u64 code, const ConversionValues& values, i64 index) {
  Packet<transform.conversion.from.bits, 1> packet;
  packet.put(0, code);
  return transform_packet<transform>(packet, values, index).code(0);
}
#endif

}  // namespace stiletto
