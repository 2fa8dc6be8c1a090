// The bulk converters take contiguous runs. A strided side is gathered into, or scattered from, a small buffer.
#include <algorithm>

#include "numeric/bulk.h"
#include "tensor/shared_bytes.cuh"
#include "tensor/transfer.h"
#include "tensor/walk.h"

namespace stiletto {
namespace {

constexpr i64 buffer_elements = 2048;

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

// Gathers `width` runs that start side by side, the first being `run`, and leaves them one after the other. Taking them
// together uses each cache line at once, before a stride of a power of two can evict it.
void gather(int element_bits, const void* from, const Run& run, i64 width, void* buffer) {
  with_constant_bits(element_bits, [=](auto bits) __attribute__((flatten)) {
    for (i64 i = 0; i < run.count; ++i) {
      // For the next band: the hardware does not follow this many streams.
      __builtin_prefetch(static_cast<const u8*>(from) + (run[i].from + 2 * width - 1) * bits / 8);
      for (i64 lane = 0; lane < width; ++lane)
        store_code(bits, buffer, lane * run.count + i, load_code(bits, from, run[i].from + lane));
    }
  });
}

// How many of the first runs start side by side, and fit the buffer together.
i64 band_width(std::span<const Run> runs) {
  const Run& run = runs.front();
  i64 width = 1;
  while (width < std::ssize(runs) && (width + 1) * run.count <= buffer_elements &&
         runs[width].first.from == run.first.from + width && runs[width].count == run.count &&
         runs[width].step == run.step)
    ++width;
  return width;
}

void scatter(int element_bits, const void* buffer, const Run& run, void* to) {
  with_constant_bits(element_bits, [=](auto bits) __attribute__((flatten)) {
    for (i64 i = 0; i < run.count; ++i) store_code_atomically(bits, to, run[i].to, load_code(bits, buffer, i));
  });
}

// Calls visit(piece) for parts of the run from `begin` to `end`, none longer than `longest`.
template <class Visit>
void for_each_piece(const Run& run, i64 begin, i64 end, i64 longest, Visit visit) {
  for (; begin < end; begin += longest) visit(Run{run[begin], run.step, std::min(longest, end - begin)});
}

class RunConverter {
 public:
  RunConverter(const Transfer& transfer, const void* from, void* to) : transfer_(transfer), from_(from), to_(to) {}

  void convert(std::span<const Run> runs) {
    while (!runs.empty()) {
      const Run& run = runs.front();
      const i64 width = run.step.from == 1 ? 1 : band_width(runs);
      if (run.step.from == 1) {
        convert_contiguous(from_, run);
      } else if (width > 1) {
        convert_band(runs.first(width));
      } else {
        for_each_piece(run, 0, run.count, buffer_elements, [&](const Run& piece) { convert_band({&piece, 1}); });
      }
      runs = runs.subspan(width);
    }
  }

 private:
  void convert_band(std::span<const Run> band) {
    gather(transfer_.transform.conversion.from.bits, from_, band.front(), std::ssize(band), gathered_);
    for (i64 lane = 0; lane < std::ssize(band); ++lane) {
      Run run = band[lane];
      run.first.from = lane * run.count;
      run.step.from = 1;
      convert_contiguous(gathered_, run);
    }
  }

  // For a run that is contiguous in `from`.
  void convert_contiguous(const void* from, const Run& run) {
    const int bits = transfer_.transform.conversion.to.bits;
    const auto convert_and_scatter = [&](const Run& piece) {
      convert_into(from, piece, converted_, 0);
      scatter(bits, converted_, piece, to_);
    };
    const auto [begin, end] = run.step.to == 1 ? own_bytes(run, bits) : std::pair<std::int64_t, std::int64_t>();
    for_each_piece(run, 0, begin, buffer_elements, convert_and_scatter);
    convert_into(from, {run[begin], run.step, end - begin}, to_, run[begin].to);
    for_each_piece(run, end, run.count, buffer_elements, convert_and_scatter);
  }

  void convert_into(const void* from, const Run& run, void* to, i64 first) const {
    const Transform& transform = transfer_.transform;
    if (transform.kind == Transform::Kind::convert && (!transform.reads_index() || run.step.index == 1))
      return convert_run(transfer_.plan, from, run.first.from, to, first, run.count, run.first.index);
    if (transform.kind == Transform::Kind::large_tf32 || transform.kind == Transform::Kind::small_tf32) {
      const auto parts = transform.kind == Transform::Kind::large_tf32 ? large_tf32_parts : small_tf32_parts;
      return parts(static_cast<const u8*>(from) + run.first.from * sizeof(float), run.count,
                   static_cast<u8*>(to) + first * sizeof(float));
    }
    for (i64 i = 0; i < run.count; ++i) {
      const u64 code = load_code(transform.conversion.from.bits, from, run[i].from);
      store_code(transform.conversion.to.bits, to, first + i,
                 transform.apply(transfer_.plan.values, code, run[i].index));
    }
  }

  const Transfer& transfer_;
  const void* from_;
  void* to_;
  u64 gathered_[buffer_elements] = {}, converted_[buffer_elements] = {};
};

}  // namespace

void transfer_on_host(const Transfer& transfer, const void* from, void* to, const Walk& walk) {
  walk_on_host(walk, [&](std::span<const Run> runs) { RunConverter(transfer, from, to).convert(runs); });
}

}  // namespace stiletto
