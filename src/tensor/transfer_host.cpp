// The bulk converters take contiguous runs. A strided side is gathered into, or scattered from, a small buffer.
#include <algorithm>

#include "numeric/bulk.h"
#include "tensor/shared_bytes.cuh"
#include "tensor/transfer.h"
#include "tensor/walk.h"

namespace stiletto {
namespace {

constexpr i64 buffer_elements = 1024;

// Calls loop(bits) with a constant where that lets the compiler turn each access into one instruction.
template <class Loop>
void with_constant_bits(int bits, Loop loop) {
  switch (bits) {
    case 8: return loop(std::integral_constant<int, 8>());
    case 16: return loop(std::integral_constant<int, 16>());
    case 32: return loop(std::integral_constant<int, 32>());
    case 64: return loop(std::integral_constant<int, 64>());
    default: return loop(bits);
  }
}

void gather(int element_bits, const void* from, const Run& run, void* buffer) {
  with_constant_bits(element_bits, [=](auto bits) __attribute__((flatten)) {
    for (i64 i = 0; i < run.count; ++i) store_code(bits, buffer, i, load_code(bits, from, run[i].from));
  });
}

void scatter(int element_bits, const void* buffer, const Run& run, void* to) {
  with_constant_bits(element_bits, [=](auto bits) __attribute__((flatten)) {
    for (i64 i = 0; i < run.count; ++i) store_code_atomically(bits, to, run[i].to, load_code(bits, buffer, i));
  });
}

class RunConverter {
 public:
  RunConverter(const Transfer& transfer, const void* from, void* to) : transfer_(transfer), from_(from), to_(to) {}

  void convert(const Run& run) {
    const auto [own_begin, own_end] = own_bytes(run, transfer_.transform.conversion.to.bits);
    convert_part(run, 0, own_begin, false);
    convert_part(run, own_begin, own_end, run.step.to == 1);
    convert_part(run, own_end, run.count, false);
  }

 private:
  void convert_part(const Run& run, i64 begin, i64 end, bool stores_directly) {
    const i64 longest = stores_directly && run.step.from == 1 ? run.count : buffer_elements;
    for (; begin < end; begin += longest) {
      const Run piece = {run[begin], run.step, std::min(longest, end - begin)};
      if (stores_directly) {
        convert_into(piece, to_, piece.first.to);
      } else {
        convert_into(piece, converted_, 0);
        scatter(transfer_.transform.conversion.to.bits, converted_, piece, to_);
      }
    }
  }

  void convert_into(const Run& run, void* to, i64 first) {
    const Transform transform = transfer_.transform;
    const int from_bits = transform.conversion.from.bits, to_bits = transform.conversion.to.bits;
    if (transform.kind != Transform::Kind::convert || (transform.reads_index() && run.step.index != 1)) {
      for (i64 i = 0; i < run.count; ++i)
        store_code(to_bits, to, first + i,
                   transform.apply(transfer_.plan.values, load_code(from_bits, from_, run[i].from), run[i].index));
    } else if (run.step.from == 1) {
      convert_run(transfer_.plan, from_, run.first.from, to, first, run.count, run.first.index);
    } else {
      gather(from_bits, from_, run, gathered_);
      convert_run(transfer_.plan, gathered_, 0, to, first, run.count, run.first.index);
    }
  }

  const Transfer& transfer_;
  const void* from_;
  void* to_;
  u64 gathered_[buffer_elements] = {}, converted_[buffer_elements] = {};
};

}  // namespace

void transfer_on_host(const Transfer& transfer, const void* from, void* to, const Walk& walk) {
  walk_on_host(walk, [&](std::span<const Run> runs) {
    RunConverter converter(transfer, from, to);
    for (const Run& run : runs) converter.convert(run);
  });
}

}  // namespace stiletto
