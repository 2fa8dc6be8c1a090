#include "gpu/portable/recipe.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "gpu/portable/windows.h"
#include "numeric/types.h"

namespace stiletto::gpu::portable {
namespace {

using prepare::Preparation;
using prepare::Which;

const Source& source_of(const Contraction& contraction, Which which) {
  return which == Which::a ? contraction.a : contraction.b;
}

bool is_fp8(DataType type) { return type == DataType::e4m3 || type == DataType::e5m2; }

// Of the unit's types, the one for such codes.
DataType type_for(Unit unit, DataType codes) {
  switch (unit) {
    case Unit::f64: return DataType::f64;
    case Unit::f32: return DataType::f32;
    case Unit::tf32: return DataType::tf32;
    case Unit::f16: return DataType::f16;
    case Unit::bf16: return DataType::bf16;
    case Unit::fp8: return codes == DataType::e5m2 ? codes : DataType::e4m3;
    case Unit::int8: return format_of(codes).is_signed ? DataType::s8 : DataType::u8;
    case Unit::bits: break;
  }
  return DataType::b1;
}

// Whether kernels/widening.cuh can make exact values of `type`, which has 16 bits.
bool can_widen(const Source& source, DataType type) {
  const DataType codes = source.storage.type;
  const Format& format = format_of(codes);
  if (format.is_float()) return (is_fp8(codes) || codes == DataType::e2m1) && !source.zero_points;
  if (format.bits < 2 || format.bits > 8) return false;
  if (!source.zero_points) return true;
  const Format& zero = format_of(source.zero_points->storage.type);
  if (zero.is_float() || zero.bits > 8) return false;
  const auto reach = [](const Format& from, const Format& taken) {
    return low_bits(from.bits) - from.sign_bit() + taken.sign_bit();
  };
  return std::max(reach(format, zero), reach(zero, format)) <= u64{2} << format_of(type).mantissa_bits;
}

// Scales apply to the sums of whole instructions, and only in F32.
bool can_scale(const Source& source, Unit unit, std::int64_t k) {
  const Scales* blocks = blocks_of(source);
  if (blocks == nullptr) return true;
  if (unit == Unit::f32 || unit == Unit::f64) return false;
  const int bits = source.scales ? stiletto::bits_of(source.scales->storage.type) : 8;
  return bits >= 8 && bits <= 32 && (blocks->block_depth >= k || blocks->block_depth % slice_depth(unit) == 0);
}

// Whether the kernel takes the operand's types as they are.
bool can_read(const Contraction& contraction, Which which, Unit unit) {
  const Source& source = source_of(contraction, which);
  const DataType codes = source.storage.type, type = type_for(unit, codes);
  if (!can_scale(source, unit, contraction.k)) return false;
  if (codes == type || (unit == Unit::tf32 && codes == DataType::f32 && contraction.math == Math::tf32))
    return !source.zero_points;
  // Beyond the end of K a zero point leaves values that are not zero, and so only one operand may have any.
  return bits_of(unit) == 16 && can_widen(source, type) && (which == Which::b || !source.zero_points);
}

bool can_decode(const Contraction& contraction, Which which, Unit unit) {
  const Source& source = source_of(contraction, which);
  const bool keeps_scales = source.scales && source.scales->storage.type == DataType::f32;
  return (!keeps_scales || can_scale(source, unit, contraction.k)) &&
         prepare::decodes_exactly(source, type_for(unit, source.storage.type));
}

Unit unit_for(const Contraction& contraction, const Target& target) {
  const Source &a = contraction.a, &b = contraction.b;
  const auto reads = [&](Unit unit) {
    return can_read(contraction, Which::a, unit) && can_read(contraction, Which::b, unit);
  };
  const auto decodes = [&](Unit unit) {
    return can_decode(contraction, Which::a, unit) && can_decode(contraction, Which::b, unit);
  };
  const auto serves = [&](Unit unit) {
    return std::ranges::all_of(std::array{Which::a, Which::b}, [&](Which which) {
      return can_read(contraction, which, unit) || can_decode(contraction, which, unit);
    });
  };
  // Block-scaled formats such as MXFP8 are promised the accuracy of 16-bit sums.
  const auto suits_fp8 = [](const Source& source) {
    return !source.scales || source.scales->storage.type == DataType::f32;
  };
  const bool may_be_tf32 =
      contraction.math == Math::tf32 || a.storage.type == DataType::tf32 || b.storage.type == DataType::tf32;

  if (contraction.sums == DataType::f64) return Unit::f64;
  if (reads(Unit::bits)) return Unit::bits;
  if (contraction.sums == DataType::s32 || reads(Unit::int8)) return Unit::int8;
  // The B200's mma.sync only widens FP8, which is better done once. So does Hopper's, but there it stands in for Ada's.
  const bool has_fp8 = target.compute_capability >= 89 && target.compute_capability / 10 != 10;
  if (has_fp8 && reads(Unit::fp8) && suits_fp8(a) && suits_fp8(b)) return Unit::fp8;
  // Only BF16 has the range for most scaled values, should they be decoded beforehand.
  if (decodes(Unit::bf16) && !decodes(Unit::f16)) return Unit::bf16;
  if (serves(Unit::f16)) return Unit::f16;
  if (serves(Unit::bf16)) return Unit::bf16;
  return may_be_tf32 && serves(Unit::tf32) ? Unit::tf32 : Unit::f32;
}

// Whether mma.sp takes both operands as they are.
bool can_stay_sparse(const Contraction& contraction, Unit unit) {
  const auto is_native = [&](const Source& source) {
    return blocks_of(source) == nullptr && source.storage.type == type_for(unit, source.storage.type);
  };
  return unit != Unit::f64 && unit != Unit::f32 && unit != Unit::bits && is_native(contraction.a) &&
         is_native(contraction.b);
}

Reading reading_of(const Contraction& contraction, Which which, Unit unit) {
  const Storage& storage = source_of(contraction, which).storage;
  const int bits = stiletto::bits_of(storage.type);
  const bool is_a = which == Which::a, gathers = is_a && contraction.gather;
  const std::optional<GroupTable>& groups = contraction.groups;

  // A group starts anywhere, and so lines had better not run along the axis that groups divide.
  const bool starts_anywhere = groups && groups->multiple % (128 / bits) != 0;
  bool k_major = storage.column_stride == 1 || std::abs(storage.column_stride) <= std::abs(storage.row_stride);
  if (starts_anywhere && !groups->divides_rows() && unit != Unit::f32) k_major = false;
  if (bits < 16 || gathers || (is_a && starts_anywhere && groups->shares_rows())) k_major = true;

  const bool has_one_line = k_major && !gathers && (is_a ? contraction.m : contraction.n) == 1;
  const std::int64_t line_stride = has_one_line ? 0 : k_major ? storage.row_stride : storage.column_stride;
  const bool lines_start_on_16 = storage.alignment >= 16 && (line_stride | storage.batch_stride) % (128 / bits) == 0;
  const bool is_contiguous = (k_major ? storage.column_stride : storage.row_stride) == 1;
  return {.multiplied_as = type_for(unit, storage.type),
          .widens = bits < bits_of(unit),
          .k_major = k_major,
          .is_aligned = is_contiguous && (lines_start_on_16 || (k_major && unit == Unit::f32)),
          .panel_type = storage.type};
}

Recipe recipe_of(Preparation preparation, Unit unit, std::string_view suffix) {
  const Reading a = reading_of(preparation.contraction(), Which::a, unit);
  const Reading b = reading_of(preparation.contraction(), Which::b, unit);
  return {std::move(preparation), unit, a, b, suffix};
}

// Nothing of a convolution is copied beforehand, so its loaders serve all strides and types.
Reading reading_in_convolution(const Contraction& contraction, Which which, Unit unit) {
  const Mapping mapping(contraction, which);
  const bool converts = !can_read(contraction, which, unit);
  const bool by_element = converts || contraction.path == ConvPath::analytic;
  Reading reading = reading_of(contraction, which, unit);
  if (!by_element && mapping.is_matrix() && reading.is_aligned) return reading;
  if (converts) reading.panel_type = reading.multiplied_as, reading.widens = false;
  reading.k_major = by_element || stiletto::bits_of(reading.panel_type) < 16 || !mapping.has_pieces(false);
  reading.is_aligned = !by_element && (unit == Unit::f32 || mapping.has_pieces(reading.k_major));
  reading.loader = reading.is_aligned ? Loader::window : Loader::element;
  return reading;
}

Recipe convolution_recipe(const Preparation& preparation, Unit unit) {
  const Contraction& contraction = preparation.contraction();
  if (unit != Unit::f64 && !(can_read(contraction, Which::a, unit) && can_read(contraction, Which::b, unit)))
    unit = Unit::f32;
  const Reading a = reading_in_convolution(contraction, Which::a, unit),
                b = reading_in_convolution(contraction, Which::b, unit);
  return {preparation, unit, a, b, (contraction.a.windows ? a : b).loader == Loader::element ? "_analytic" : ""};
}

Preparation aligned(Preparation preparation, Unit unit) {
  for (const Which which : {Which::a, Which::b}) {
    const Reading reading = reading_of(preparation.contraction(), which, unit);
    if (!reading.is_aligned && preparation.contraction().k > 0)
      preparation.align(which, prepare::Part::elements, reading.k_major);
  }
  return preparation;
}

void decode(Preparation& preparation, Which which, Unit unit) {
  const DataType type = type_for(unit, source_of(preparation.contraction(), which).storage.type);
  preparation.decode(which, type, unit == Unit::f32 || unit == Unit::f64);
}

}  // namespace

int bits_of(Unit unit) { return stiletto::bits_of(type_for(unit, DataType::u8)); }

const Scales* blocks_of(const Source& source) {
  if (source.scales) return &*source.scales;
  return source.zero_points ? &*source.zero_points : nullptr;
}

std::vector<Recipe> recipes_for(const Contraction& contraction, const Target& target, const PlanOptions& options) {
  Preparation least(contraction, target.site());
  const Unit unit = unit_for(least.contraction(), target);
  if (find_windows(least.contraction()) != nullptr) return {convolution_recipe(least, unit)};
  for (const Which which : {Which::a, Which::b})
    if (!can_read(least.contraction(), which, unit)) decode(least, which, unit);
  if (!can_stay_sparse(least.contraction(), unit)) least.decompress(Which::a), least.decompress(Which::b);

  std::vector<Recipe> recipes = {recipe_of(aligned(least, unit), unit, "")};
  if (options.any_m) return recipes;  // One recipe's kernels are fewer than a dozen.

  // A small operand is not worth a launch of its own.
  if (Recipe in_place = recipe_of(least, unit, "_inplace");
      contraction.k > 0 && !(in_place.a.is_aligned && in_place.b.is_aligned))
    recipes.push_back(std::move(in_place));

  // With many tiles, one transposition costs less than those in each of them.
  if (unit == Unit::f32 && !least.contraction().groups && contraction.k > 0 &&
      (recipes[0].a.k_major || recipes[0].b.k_major)) {
    Preparation turned = least;
    for (const Which which : {Which::a, Which::b}) turned.align(which, prepare::Part::elements, false);
    recipes.push_back(recipe_of(turned, unit, "_transposed"));
  }

  // Likewise it pays to widen each code once and not in each of them.
  Preparation widened = least;
  bool differs = false;
  for (const auto& [which, reading] : {std::pair{Which::a, recipes[0].a}, std::pair{Which::b, recipes[0].b}})
    if (reading.widens && can_decode(least.contraction(), which, unit)) decode(widened, which, unit), differs = true;
  if (differs && !contraction.batch_invariant) recipes.push_back(recipe_of(aligned(widened, unit), unit, "_decoded"));
  return recipes;
}

}  // namespace stiletto::gpu::portable
