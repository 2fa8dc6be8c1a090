// The result is cut into tiles, and each thread takes the next until none are left. A tile's sums belong to one thread
// from start to end, so threads share nothing and never wait for each other. Whether a tile is packed or streamed never
// depends on how the result is cut, and neither does the order of summation.
#include "cpu/product.h"

#include <algorithm>
#include <atomic>
#include <type_traits>
#include <vector>

#include "cpu/depthwise.h"
#include "cpu/interpreter.h"
#include "cpu/multiplier.h"
#include "cpu/streaming.h"
#include "runtime/integers.cuh"
#include "runtime/threads.h"

namespace stiletto::cpu {
namespace {

// Waking a thread takes about as long as this many multiply-adds.
constexpr double least_work_per_thread = 1 << 19;

// Halving stops here, so that rows which may be streamed stay together.
constexpr std::int64_t least_tile_rows = 3L * row_unit;
static_assert(least_tile_rows >= max_streamed_rows);

bool is_unscaled(const Source& source) { return !source.scales && !source.zero_points; }

template <class Visit>
auto with_microkernel(const Kernels& kernels, const Contraction& contraction, const Visit& visit) {
  const Microkernels& all = kernels.micro;
  const Source &a = contraction.a, &b = contraction.b;
  if (contraction.sums == DataType::f64) return visit(all.f64);
  if (contraction.sums != DataType::s32 || !is_unscaled(a) || !is_unscaled(b)) return visit(all.f32);
  if (a.storage.type != DataType::b1 || b.storage.type != DataType::b1) return visit(all.integers);
  return visit(contraction.math == Math::xor_count ? all.xor_bits : all.and_bits);
}

bool has_triangle(const Contraction& contraction) {
  return contraction.written || contraction.a.form.structure != Structure::general ||
         contraction.b.form.structure != Structure::general;
}

// Which operand gives a tile its rows, and whether the other can be streamed.
struct Orientation {
  bool transposed;
  std::optional<Streaming> streaming;
};

Orientation orient(const Kernels& kernels, const Contraction& contraction, const Storage& output) {
  const bool has_row_groups = contraction.groups && contraction.groups->divides_rows();
  // Streaming sums in another order, and a group of K may start within a byte.
  const bool may_stream = !contraction.batch_invariant && contraction.sums != DataType::f64 &&
                          !has_triangle(contraction) && !contraction.a.windows && !contraction.b.windows &&
                          (has_row_groups || !contraction.groups);
  const auto streaming_of = [&](const Source& weights) {
    return may_stream ? Streaming::of(kernels, weights, contraction.k, contraction.sums) : std::nullopt;
  };
  if (has_row_groups) return {false, streaming_of(contraction.b)};
  if (std::min(contraction.m, contraction.n) <= max_streamed_rows) {
    const bool transposed = contraction.m > contraction.n;
    const std::optional<Streaming> streaming = streaming_of(transposed ? contraction.a : contraction.b);
    if (streaming && std::min(contraction.m, contraction.n) <= streaming->most_rows &&
        contraction.k >= streaming->kernel->step())
      return {transposed, streaming};
  }
  return {should_transpose({contraction.m, contraction.n}, output)};
}

// Fewer rows leave room for more columns, and with them come longer runs through B.
std::int64_t widest_tile(std::int64_t rows, std::int64_t word_bytes) {
  return max_tile_row_bytes / word_bytes * (rows <= max_tile_rows / 4 ? 4 : 1);
}

class Tiling {
 public:
  Tiling(const Contraction& contraction, const std::vector<Span>* spans, bool transposed, std::int64_t word_bytes,
         int threads)
      : rows_(transposed ? contraction.n : contraction.m),
        columns_(transposed ? contraction.m : contraction.n),
        width_(even_part(columns_, widest_tile(rows_, word_bytes), column_unit)),
        shelves_(spans, contraction.batch_count, rows_, max_tile_rows, row_unit) {
    // Packing, the epilogue and half-empty registers make a short axis cost more than its length says.
    const auto cost = [](std::int64_t length) { return static_cast<double>(length) + 8; };
    const double work = cost(shelves_.total_rows() + 8 * (shelves_.count() - 1)) * cost(columns_) * cost(contraction.k);
    threads_ = static_cast<int>(std::clamp<double>(work / least_work_per_thread, 1, threads));

    // Halve the tiles while too much of the last round would leave threads idle. Tiles of unequal work need more
    // rounds.
    const bool is_uneven = contraction.groups || has_triangle(contraction);
    const std::int64_t least_count = is_uneven && threads_ > 1 ? 6L * threads_ : 1;
    while (count() > 0 && (count() < least_count || count() * 8 < round_up(count(), threads_) * 7)) {
      if (shelves_.height() > std::max(width_, least_tile_rows)) {
        shelves_ =
            Shelves(spans, contraction.batch_count, rows_, std::max(shelves_.height() / 2, least_tile_rows), row_unit);
      } else if (width_ > column_unit) {
        width_ = even_part(columns_, width_ / 2, column_unit);
      } else {
        break;
      }
    }
  }

  std::int64_t count() const { return shelves_.count() * across(); }
  std::int64_t threads() const { return std::min<std::int64_t>(threads_, count()); }
  std::int64_t height() const { return shelves_.height(); }
  Shelves::Shelf shelf(std::int64_t index) const { return shelves_[index / across()]; }
  Range columns(std::int64_t index) const { return Range{0, columns_}.piece(index % across() * width_, width_); }

 private:
  std::int64_t across() const { return divide_up(columns_, width_); }

  std::int64_t rows_, columns_, width_;
  Shelves shelves_;
  int threads_ = 1;
};

// One thread's way from sums of any type to the outputs.
template <class Real>
class Finisher {
 public:
  Finisher(const Kernels& kernels, const BoundPass& epilogue, bool transposed, std::int64_t most_rows)
      : interpreter_(kernels, epilogue, transposed, most_rows), transposed_(transposed) {}

  template <class Sum>
  void finish(std::int64_t entry, const Region& region, Rows<Sum> sums) {
    if constexpr (std::is_same_v<Sum, Real>) {
      interpreter_.finish({entry, region, transposed_}, sums);
    } else {
      const std::int64_t pitch = round_up(region.columns, max_lanes);
      converted_.resize(std::max<std::size_t>(converted_.size(), region.rows * pitch));
      for (std::int64_t row = 0; row < region.rows; ++row) cast_lanes(sums[row], pitch, &converted_[row * pitch]);
      finish(entry, region, Rows<Real>{converted_.data(), pitch});
    }
  }

 private:
  Interpreter<Real> interpreter_;
  bool transposed_;
  std::vector<Real> converted_;
};

// Streamed integers are summed exactly in F64, but must wrap like any others.
void wrap(const Region& region, Rows<double> sums) {
  for (std::int64_t row = 0; row < region.rows; ++row)
    for (std::int64_t column = 0; column < region.columns; ++column)
      sums[row][column] = static_cast<std::int32_t>(static_cast<std::int64_t>(sums[row][column]));
}

template <class Real, class Sum>
void share_depthwise(const Kernels& kernels, const Contraction& contraction, const Bindings& bindings,
                     const BoundPass& epilogue, int threads) {
  const Depthwise<Sum> depthwise(kernels, contraction, bindings);
  std::atomic<std::int64_t> next = 0;
  parallel_for(std::min<std::int64_t>(threads, depthwise.tile_count()), [&](std::int64_t) {
    Finisher<Real> finisher(kernels, epilogue, false, longest_line_run);
    typename Depthwise<Sum>::Worker worker(depthwise);
    for (std::int64_t tile = next++; tile < depthwise.tile_count(); tile = next++)
      worker.multiply(tile, [&](const Region& region, Rows<Sum> sums) { finisher.finish(0, region, sums); });
  });
}

template <class Real, class Word>
void share_tiles(const Packer<Word>& packer, const Contraction& contraction, const Bindings& bindings,
                 const BoundPass& epilogue, int threads) {
  const Kernels& kernels = packer.kernels;
  const Orientation orientation = orient(kernels, contraction, epilogue.first_output());
  const bool transposed = orientation.transposed;
  const Operands operands(contraction, bindings);
  const Tiling tiling(contraction, epilogue.spans(), transposed, sizeof(Word), threads);
  std::atomic<std::int64_t> next = 0;
  parallel_for(tiling.threads(), [&](std::int64_t) {
    Finisher<Real> finisher(kernels, epilogue, transposed, std::min<std::int64_t>(tiling.height(), band_rows));
    std::optional<Streamer> streamer;
    if (orientation.streaming) streamer.emplace(kernels, *orientation.streaming);
    for (std::int64_t index = next++; index < tiling.count(); index = next++) {
      const Shelves::Shelf shelf = tiling.shelf(index);
      const Region tile = Region::of(shelf.rows, tiling.columns(index));
      const Factors factors = operands.of(shelf.entry, transposed);
      const auto finish = [&](const Region& region, auto sums) { finisher.finish(shelf.entry, region, sums); };
      const auto finish_streamed = [&](const Region& region, Rows<double> sums) {
        if (std::is_integral_v<Word>) wrap(region, sums);
        finish(region, sums);
      };
      const bool is_few = streamer && shelf.is_whole && shelf.rows.count <= orientation.streaming->most_rows;
      if (!is_few || !streamer->multiply(factors, shelf.entry, tile, finish_streamed))
        multiply_tile<Word>(packer, factors,
                            {tile, epilogue.written(transposed), epilogue.output(0, {shelf.entry, {}, transposed})},
                            finish);
    }
  });
}

}  // namespace

KernelDescription describe_product(const Kernels& kernels, const Contraction& contraction) {
  return with_microkernel(kernels, contraction, []<class Word>(const Microkernel<Word>& kernel) {
    return KernelDescription{
        .engine = "cpu",
        .tile = {max_tile_rows, max_tile_row_bytes / sizeof(Word), block_depth * kernel.values_per_word},
        .instruction = {kernel.rows, kernel.columns, kernel.values_per_word}};
  });
}

void multiply(const Kernels& kernels, const Contraction& contraction, const Bindings& bindings,
              const BoundPass& epilogue, int threads) {
  if (contraction.m == 0 || contraction.n == 0) return;
  with_microkernel(kernels, contraction, [&]<class Word>(const Microkernel<Word>& kernel) {
    const Packer<Word> packer = {kernels, kernel};
    if (epilogue.graph().precision == DataType::f64) {
      share_tiles<double>(packer, contraction, bindings, epilogue, threads);
    } else {
      share_tiles<float>(packer, contraction, bindings, epilogue, threads);
    }
  });
}

void multiply_depthwise(const Kernels& kernels, const Contraction& contraction, const Bindings& bindings,
                        const BoundPass& epilogue, int threads) {
  auto* share =
      epilogue.graph().precision == DataType::f64 ? share_depthwise<double, float> : share_depthwise<float, float>;
  if (contraction.sums == DataType::f64) share = share_depthwise<double, double>;
  share(kernels, contraction, bindings, epilogue, threads);
}

}  // namespace stiletto::cpu
