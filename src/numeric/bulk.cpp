// The common conversions are vector loops that meet in F32, a chunk at a time:
//
//   packed --unpack--> a byte per code --widen--> F32 --narrow--> a byte per code --pack--> packed
//
// A conversion skips the steps that it does not need. The others go code by code.
#include "numeric/bulk.h"

#include <hwy/cache_control.h>

#include <algorithm>
#include <cstring>

#include "numeric/codes.cuh"
#include "numeric/conversion.h"
#include "numeric/types.h"
#include "numeric/vectors.h"

namespace stiletto {
namespace {

// The buffers between the steps stay in the first-level cache.
constexpr i64 chunk_elements = 1024;

// Eight codes of any width fill whole bytes.
constexpr i64 group = 8;

// Up to a chunk of packed codes: those before the first whole group, the whole groups, and the rest.
struct Groups {
  Groups(i64 first, i64 count)
      : begin(std::min(-first & (group - 1), count)), end(begin + (count - begin) / group * group) {}

  i64 begin, end;
};

void unpack_chunk(DataType type, const void* from, i64 first, i64 count, u8* codes) {
  const int bits = format_of(type).bits;
  const auto [begin, end] = Groups(first, count);
  for (i64 i = 0; i < begin; ++i) codes[i] = static_cast<u8>(load_code(bits, from, first + i));
  vector_loops(type).unpack(static_cast<const u8*>(from) + (first + begin) / group * bits, end - begin, codes + begin);
  for (i64 i = end; i < count; ++i) codes[i] = static_cast<u8>(load_code(bits, from, first + i));
}

void pack_chunk(u8* codes, i64 count, DataType type, void* to, i64 first) {
  const int bits = format_of(type).bits;
  const auto [begin, end] = Groups(first, count);
  for (i64 i = 0; i < begin; ++i) store_code(bits, to, first + i, codes[i]);
  vector_loops(type).pack(codes + begin, end - begin, static_cast<u8*>(to) + (first + begin) / group * bits);
  for (i64 i = end; i < count; ++i) store_code(bits, to, first + i, codes[i]);
}

template <class Visit>
void for_each_chunk(i64 count, Visit visit) {
  for (i64 done = 0; done < count; done += chunk_elements) visit(done, std::min(chunk_elements, count - done));
}

void widen_with(decltype(VectorLoops::widen) loop, DataType type, const void* from, i64 first, i64 count, float* to) {
  const int bits = format_of(type).bits;
  if (bits >= 8) return loop(static_cast<const u8*>(from) + first * (bits / 8), count, to);
  for_each_chunk(count, [&](i64 done, i64 size) {
    u8 codes[chunk_elements];
    unpack_chunk(type, from, first + done, size, codes);
    loop(codes, size, to + done);
  });
}

void widen_vectors(DataType type, const void* from, i64 first, i64 count, float* to) {
  // An ordinary store first reads its cache line, which is wasted on a result too large to stay in the cache.
  constexpr i64 max_cached_count = 1 << 22;
  const VectorLoops& loops = vector_loops(type);
  const auto address = reinterpret_cast<std::uintptr_t>(to);
  if (count <= max_cached_count || loops.widen_past_cache == nullptr || address % sizeof(float) != 0)
    return widen_with(loops.widen, type, from, first, count, to);

  const auto head = static_cast<i64>(-address % 64 / sizeof(float));
  widen_with(loops.widen, type, from, first, head, to);
  widen_with(loops.widen_past_cache, type, from, first + head, count - head, to + head);
  hwy::FlushStream();
}

void narrow_vectors(const float* from, i64 count, DataType type, void* to, i64 first, bool saturate) {
  const int bits = format_of(type).bits;
  const auto loop = vector_loops(type).narrow;
  if (bits >= 8) return loop(from, count, static_cast<u8*>(to) + first * (bits / 8), saturate);
  for_each_chunk(count, [&](i64 done, i64 size) {
    u8 codes[chunk_elements];
    loop(from + done, size, codes, saturate);
    pack_chunk(codes, size, type, to, first + done);
  });
}

void copy_codes(DataType type, const void* from, i64 from_first, void* to, i64 to_first, i64 count) {
  const int bytes = format_of(type).bits / 8;
  if (bytes > 0) {
    std::memcpy(static_cast<u8*>(to) + to_first * bytes, static_cast<const u8*>(from) + from_first * bytes,
                count * bytes);
    return;
  }
  for_each_chunk(count, [&](i64 done, i64 size) {
    u8 codes[chunk_elements];
    unpack_chunk(type, from, from_first + done, size, codes);
    pack_chunk(codes, size, type, to, to_first + done);
  });
}

// Returns false if the loops cannot do the conversion.
bool convert_vectors(const ConversionPlan& plan, const void* from, i64 from_first, void* to, i64 to_first, i64 count) {
  const Conversion& conversion = plan.conversion;
  if (!meets_in_f32(conversion)) return false;
  const bool from_f32 = conversion.from == formats::f32, to_f32 = conversion.to == formats::f32;
  if ((!from_f32 && vector_loops(plan.from).widen == nullptr) || (!to_f32 && vector_loops(plan.to).narrow == nullptr))
    return false;

  if (from_f32) {
    narrow_vectors(static_cast<const float*>(from) + from_first, count, plan.to, to, to_first,
                   conversion.rule.saturate);
  } else if (to_f32) {
    widen_vectors(plan.from, from, from_first, count, static_cast<float*>(to) + to_first);
  } else {
    for_each_chunk(count, [&](i64 done, i64 size) {
      float values[chunk_elements];
      widen_vectors(plan.from, from, from_first + done, size, values);
      narrow_vectors(values, size, plan.to, to, to_first + done, conversion.rule.saturate);
    });
  }
  return true;
}

}  // namespace

void convert_run(const ConversionPlan& plan, const void* from, std::int64_t from_first, void* to, std::int64_t to_first,
                 std::int64_t count, std::int64_t first_index) {
  if (count <= 0) return;
  const Conversion& conversion = plan.conversion;
  const auto convert_part = [&](i64 from_part, i64 to_part, i64 index) {
    const u64 code = load_code(conversion.from.bits, from, from_part);
    store_code(conversion.to.bits, to, to_part, convert_code(conversion, plan.values, code, index));
  };

  const int parts = is_complex(plan.to) ? 2 : 1;
  if (parts == 2 && !is_complex(plan.from)) {
    for (i64 i = 0; i < count; ++i) {
      convert_part(from_first + i, 2 * (to_first + i), 2 * (first_index + i));
      store_code(conversion.to.bits, to, 2 * (to_first + i) + 1, 0);
    }
  } else if (conversion.copies()) {
    copy_codes(plan.to, from, parts * from_first, to, parts * to_first, parts * count);
  } else if (!convert_vectors(plan, from, parts * from_first, to, parts * to_first, parts * count)) {
    for (i64 i = 0; i < parts * count; ++i)
      convert_part(parts * from_first + i, parts * to_first + i, parts * first_index + i);
  }
}

// These two skip the plan where they can, because packing a GEMM's operands calls them for short runs.
void widen(DataType type, const void* from, std::int64_t first, std::int64_t count, float* to) {
  if (count <= 0) return;
  if (type == DataType::f32) return copy_codes(type, from, first, to, 0, count);
  if (!is_complex(type) && vector_loops(type).widen != nullptr) return widen_vectors(type, from, first, count, to);
  convert_run(plan_conversion(type, DataType::f32), from, first, to, 0, count);
}

void narrow(const float* from, std::int64_t count, DataType type, void* to, std::int64_t first) {
  if (count <= 0) return;
  if (type == DataType::f32) return copy_codes(type, from, 0, to, first, count);
  if (!is_complex(type) && vector_loops(type).narrow != nullptr)
    return narrow_vectors(from, count, type, to, first, saturates_by_default(format_of(type)));
  convert_run(plan_conversion(DataType::f32, type, {Rounding::nearest_even}), from, 0, to, first, count);
}

}  // namespace stiletto
