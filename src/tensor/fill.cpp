#include "tensor/fill.h"

#include <cmath>

#include "numeric/types.h"
#include "runtime/device.h"
#include "runtime/fail.h"
#include "tensor/fill.cuh"
#include "tensor/views.h"
#include "tensor/walk.h"

namespace stiletto {
namespace {

using Kind = Distribution::Kind;
using Draw = Filler::Draw;

void describe_random(const Distribution& distribution, Filler& filler) {
  constexpr int max_fraction_bits = 1023;
  const auto [kind, first, second, fraction_bits, nonzero_share] = distribution;
  if (fraction_bits > max_fraction_bits)
    fail(Status::invalid_argument, "fill: fraction_bits is {}; use at most {}, or -1 for no rounding", fraction_bits,
         max_fraction_bits);
  if (!(nonzero_share >= 0 && nonzero_share <= 1))
    fail(Status::invalid_argument, "fill: nonzero_share is {}; use a number from 0 to 1", nonzero_share);
  if (kind == Kind::uniform && (!std::isfinite(second - first) || second < first))
    fail(Status::invalid_argument, "fill: the uniform range is {} to {}; use a finite one with its minimum first",
         first, second);
  if (kind == Kind::gaussian && (!std::isfinite(first) || !std::isfinite(second) || second < 0))
    fail(Status::invalid_argument,
         "fill: the Gaussian has mean {} and deviation {}; use finite numbers, and a deviation of 0 or more", first,
         second);
  filler.draw = kind == Kind::uniform ? Draw::uniform : Draw::gaussian;
  filler.offset = first;
  filler.scale = kind == Kind::uniform ? second - first : second;
  filler.steps = fraction_bits < 0 ? 0 : std::ldexp(1.0, fraction_bits);
  filler.nonzero_share = nonzero_share;
}

void describe_constant(double real, double imaginary, DataType type, Filler& filler) {
  if (imaginary != 0 && !is_complex(type))
    fail(Status::invalid_argument, "fill: the constant has the imaginary part {}, but to is {}; use a complex type",
         imaginary, name_of(type));
  filler.draw = Draw::constant;
  filler.codes[0] = encode(filler.format, real);
  filler.codes[1] = encode(filler.format, imaginary);
}

void describe_sequence(double start, double step, Filler& filler) {
  if (!std::isfinite(start) || !std::isfinite(step))
    fail(Status::invalid_argument, "fill: the sequence has start {} and step {}; use finite numbers", start, step);
  filler.draw = Draw::sequential;
  filler.offset = start;
  filler.scale = step;
}

void describe_identity(const TensorView& to, Filler& filler) {
  if (to.shape.rank() < 2)
    fail(Status::invalid_argument, "fill: to has shape {}, which has no diagonal; give an identity two axes or more",
         to_string(to.shape));
  describe_constant(1, 0, to.type, filler);
  filler.draw = Draw::identity;
  filler.rows = to.shape[-2];
  filler.columns = to.shape[-1];
}

void describe_metadata(Kind kind, DataType type, Filler& filler) {
  if (filler.format.is_float() || filler.format.is_signed || filler.format.bits < 4 || is_complex(type))
    fail(Status::invalid_argument, "fill: to is {}, which cannot hold sparse metadata; use u4, u8, u16, u32 or u64",
         name_of(type));
  // A nibble names two of four positions, the lower in its low bits. A 32-bit value takes a pair of positions.
  filler.draw = Draw::nibbles;
  filler.nibbles = kind == Kind::metadata_2_of_4 ? 0xedc984 : 0xe4;
  filler.nibble_count = kind == Kind::metadata_2_of_4 ? 6 : 2;
}

Filler describe(const Distribution& distribution, const TensorView& to, std::uint64_t seed) {
  const Format format = format_of(to.type);
  Filler filler{
      .format = format, .part_bits = is_complex(to.type) ? 1 : 0, .seed = seed, .zero_code = encode(format, 0)};
  const bool is_random = distribution.kind == Kind::uniform || distribution.kind == Kind::gaussian;
  if (!is_random && distribution.nonzero_share != 1)
    fail(Status::invalid_argument,
         "fill: nonzero_share is {}, but only uniform and Gaussian fills have one; leave it 1",
         distribution.nonzero_share);
  switch (distribution.kind) {
    case Kind::constant: describe_constant(distribution.first, distribution.second, to.type, filler); break;
    case Kind::uniform:
    case Kind::gaussian: describe_random(distribution, filler); break;
    case Kind::sequential: describe_sequence(distribution.first, distribution.second, filler); break;
    case Kind::identity: describe_identity(to, filler); break;
    case Kind::metadata_2_of_4:
    case Kind::metadata_1_of_2: describe_metadata(distribution.kind, to.type, filler); break;
  }
  return filler;
}

void fill_on_host(const FillArguments& arguments) {
  walk_on_host(arguments.walk, [&arguments](std::span<const Run> runs) {
    const Filler filler = arguments.filler;  // A copy, which the stores below cannot alias.
    const int bits = filler.format.bits;
    for (const Run& run : runs) {
      const auto [own_begin, own_end] = own_bytes(run, bits);
      for (i64 i = 0; i < run.count; ++i) {
        const u64 code = filler.code_at(run[i].index);
        if (i >= own_begin && i < own_end) {
          store_code(bits, arguments.data, run[i].to, code);
        } else {
          store_code_atomically(bits, arguments.data, run[i].to, code);
        }
      }
    }
  });
}

void fill_on_gpu(const FillArguments& arguments, int gpu) {
  launch_walk(fill_kernel_source(gpu_properties(gpu).compute_capability), gpu, grid_blocks(arguments.walk, gpu),
              nullptr, &arguments);
  synchronize(Device::cuda(gpu));
}

}  // namespace

Distribution Distribution::sparse_metadata(DataType operand) {
  const int bits = bits_of(operand);
  if (is_complex(operand) || (bits != 4 && bits != 8 && bits != 16 && bits != 32))
    fail(Status::invalid_argument, "sparse_metadata: {} has no sparse form; use a real type of 4, 8, 16 or 32 bits",
         name_of(operand));
  return {bits == 32 ? Kind::metadata_1_of_2 : Kind::metadata_2_of_4};
}

KernelSource fill_kernel_source(int compute_capability) {
  return walk_kernel_source("stiletto_fill", "tensor/fill.cuh", "FillArguments", "fill_in_grid", compute_capability);
}

void fill(const TensorView& to, const Distribution& distribution, std::uint64_t seed) {
  check_any_output_view(to, "fill: to");
  const Filler filler = describe(distribution, to, seed);
  const bool indexed = filler.draw != Draw::constant || is_complex(to.type);
  for (const Walk& walk : plan_walks(to, to, {.indexed = indexed, .by_parts = true})) {
    if (to.device.is_cuda()) {
      fill_on_gpu({filler, to.data, walk}, to.device.index);
    } else {
      fill_on_host({filler, to.data, walk});
    }
  }
}

}  // namespace stiletto
