// What each element of a copy is, for host and device code alike. A kernel's recipe is a constant, so that only its own
// case is left of each function. The choices that remain are selections, not branches, which lets all the loads of a
// thread be in flight at once.
#pragma once

#include "numeric/tf32.cuh"
#include "prepare/recipe.cuh"
#include "quantize/sparsity.cuh"

namespace stiletto::prepare {

// Where a cell comes from. If it is zero, the place is still one that exists, unless rows are gathered from none.
struct Origin {
  Coordinates place;
  bool is_zero = false, is_mirrored = false;
};

// Codes in the format of `from`.
struct Cell {
  u64 real = 0, imaginary = 0;
  bool is_zero = false;
};

// The factor that an F32 has in each of three TF32 products. The two small products come first: added to the large one
// they would lose their low bits. They leave out what is not finite, or infinity would meet a small part of 0.
constexpr u32 tf32_factor(float value, int product, bool is_of_b) {
  const Tf32Parts parts = split_tf32(value);
  const u32 bits = __builtin_bit_cast(u32, value);
  u32 large = __builtin_bit_cast(u32, parts.large), small = __builtin_bit_cast(u32, parts.small);
  // For the same reason, what is too small for TF32 becomes the difference of two equal parts.
  if (large << 1 == 0 && bits << 1 != 0) large |= 0x2000, small = large ^ 0x80000000;
  if (product == 2) return large;
  if (product == (is_of_b ? 1 : 0)) return small;
  return (bits & 0x7f800000) == 0x7f800000 ? 0 : large;
}

// `Numbers` turns codes into values of its type Real, and back, in the way that suits the device.
template <class Numbers>
class Cells {
 public:
  using Real = typename Numbers::Real;

  Cells(Recipe recipe, const Arguments& arguments, Numbers numbers)
      : recipe_(recipe), arguments_(arguments), numbers_(numbers) {}

  Coordinates place_of(i64 entry, i64 line, i64 position) const {
    return recipe_.runs_along_rows ? Coordinates{entry, line, position} : Coordinates{entry, position, line};
  }

  Origin origin_of(Coordinates place) const {
    const i64 entry = place.entry;
    i64 row = inside(place).row, column = inside(place).column;
    bool is_zero = row != place.row || column != place.column;
    const auto follow = [&](i64 index) {
      is_zero |= index < 0;
      return index < 0 ? 0 : index;
    };
    if (recipe_.maps_columns) {
      const i64 group = recipe_.maps_columns_by_group ? follow(arguments_.groups_of_rows.place(32, 0, row)) : entry;
      column = follow(arguments_.columns.place(32, group, column));
    }
    if (recipe_.row_index_bits > 0)
      row = follow(arguments_.rows.place(recipe_.row_index_bits, 0, row)) / recipe_.rows_per_origin;
    if (recipe_.is_sparse) {
      const quantization::Sparsity sparsity = quantization::Sparsity::of(recipe_.from.format);
      const u64 word = arguments_.positions.load({formats::u32}, {entry, row, sparsity.word_of_column(column)});
      column = follow(sparsity.kept_column(static_cast<u32>(word), column));
    }
    const bool is_mirrored = recipe_.symmetry != Symmetry::general && is_in_other_triangle({entry, row, column});
    return {{entry, is_mirrored ? column : row, is_mirrored ? row : column},
            is_zero || (is_mirrored && recipe_.symmetry >= Symmetry::triangular),
            is_mirrored};
  }

  Cell read(Coordinates place) const {
    if (recipe_.folding.rows > 0)
      return recipe_.folding.has_small_planes ? read_from_images<u32, int>(place) : read_from_images<u64, i64>(place);
    const Origin origin = origin_of(place);
    const Access from = recipe_.from;
    const bool exists = recipe_.row_index_bits == 0 || arguments_.rows.extent > 0;
    const u64 real = exists ? arguments_.from.load(from, origin.place) : 0;
    const u64 imaginary = exists && from.is_complex ? arguments_.from.load(from, origin.place, 1) : 0;

    const bool is_hermitian = recipe_.symmetry == Symmetry::hermitian,
               is_diagonal = origin.place.row == origin.place.column;
    const bool is_one = is_diagonal && recipe_.symmetry == Symmetry::unit_triangular;
    const bool conjugates = recipe_.conjugates != (is_hermitian && origin.is_mirrored);
    return {is_one ? one() : real, is_one || (is_diagonal && is_hermitian) ? 0 : negated_if(conjugates, imaginary),
            origin.is_zero};
  }

  Real scale_at(Coordinates place) const {
    if (recipe_.scales.format.bits == 0) return 1;
    return numbers_.scale(code_of_block(recipe_.scales, arguments_.scales, place));
  }
  Real zero_point_at(Coordinates place) const {
    if (recipe_.zero_points.format.bits == 0) return 0;
    return numbers_.zero_point(code_of_block(recipe_.zero_points, arguments_.zero_points, place));
  }

  // One of the codes that a cell becomes.
  u64 code(const Cell& cell, Real scale, Real zero_point, int plane, int part) const {
    const u64 result = formula(cell, scale, zero_point, plane, part);
    return cell.is_zero ? 0 : result;
  }

  bool is_written(Coordinates place) const { return !arguments_.writes_triangle || !is_in_other_triangle(place); }

 private:
  Coordinates inside(Coordinates place) const {
    const Coordinates shape = arguments_.shape;
    return {place.entry, place.row < shape.row ? place.row : shape.row - 1,
            recipe_.has_whole_runs || place.column < shape.column ? place.column : shape.column - 1};
  }

  // Address arithmetic is what limits this copy, so it is done in 32 bits where it can be. Outside the image it may
  // wrap.
  template <class Unsigned, class Signed>
  Cell read_from_images(Coordinates place) const {
    const FoldedImages& images = arguments_.images;
    const auto [rows, channels, stored_channels, has_small_planes] = recipe_.folding;
    const u64 column = place.column;
    const auto channel = static_cast<int>(column % channels);
    bool is_zero = channel >= stored_channels;
    Unsigned offset = static_cast<Unsigned>(channel) * static_cast<Unsigned>(images.channel_stride);
    const auto step = [&](const FoldedImages::Axis& axis, u64 count) {
      const u32 coordinate = static_cast<u32>(axis.first) + static_cast<u32>(count);
      is_zero |= coordinate >= static_cast<u32>(axis.extent);
      offset += coordinate * static_cast<Unsigned>(axis.stride);
    };
    step(images.width, column / static_cast<u32>(rows * channels));
    step(images.height, place.row * rows + column / channels % rows);

    const auto plane = static_cast<u32>(place.entry), depth = static_cast<u32>(images.depth.extent);
    const i64 first = plane / depth * images.image_stride + plane % depth * images.depth.stride;
    const Matrix pixels = {
        static_cast<u8*>(arguments_.from.data) + first * (recipe_.from.format.bits / 8), nullptr, {0, 0, 1}};
    return {is_zero ? 0 : pixels.load(recipe_.from, {0, 0, static_cast<Signed>(offset)})};
  }

  bool is_in_other_triangle(Coordinates place) const {
    return arguments_.is_upper ? place.row > place.column : place.row < place.column;
  }

  u64 negated_if(bool negates, u64 code) const { return code ^ (negates ? recipe_.from.format.sign_bit() : 0); }

  u64 one() const {
    const Format format = recipe_.from.format;
    return format.is_float() ? static_cast<u64>(format.bias) << (format.mantissa_bits + format.padding_bits) : 1;
  }

  u64 code_of_block(Blocks blocks, const Matrix& matrix, Coordinates place) const {
    const auto [entry, row, column] = inside(place);
    const u64 along_k = recipe_.looks_up_blocks ? arguments_.blocks_of_columns.number(32, 0, column)
                                                : static_cast<u64>(column) / blocks.columns;
    return matrix.load({blocks.format},
                       {entry, static_cast<i64>(static_cast<u64>(row) / blocks.rows), static_cast<i64>(along_k)});
  }

  u64 formula(const Cell& cell, Real scale, Real zero_point, int plane, int part) const {
    const auto real = [&] { return numbers_.element(cell.real); };
    const auto imaginary = [&] { return recipe_.from.is_complex ? numbers_.element(cell.imaginary) : Real{0}; };
    switch (recipe_.formula) {
      case Formula::same: return part == 0 ? cell.real : cell.imaginary;
      case Formula::decoded: return numbers_.code(((part == 0 ? real() : imaginary()) - zero_point) * scale);
      case Formula::times_alpha: return numbers_.code(times_alpha(real(), imaginary(), part));
      case Formula::complex_rows: return plane == 0 ? cell.real : cell.imaginary;
      case Formula::complex_blocks:
        return negated_if(part == 1 && (plane == 0) != recipe_.is_variant, plane == part ? cell.real : cell.imaginary);
      case Formula::tf32_planes:
      case Formula::tf32_triples: return tf32_factor(static_cast<float>(real()), plane + part, recipe_.is_variant);
      case Formula::complex_factors:
        return numbers_.code(plane == 0 ? real() : plane == 1 ? imaginary() : real() + imaginary());
    }
    return 0;
  }

  // A real alpha keeps an infinity within its own part.
  Real times_alpha(Real real, Real imaginary, int part) const {
    const auto alpha = static_cast<Real>(arguments_.alpha), other = static_cast<Real>(arguments_.imaginary_alpha);
    const Real crossed = other == 0 ? 0 : other * (part == 0 ? -imaginary : real);
    return alpha * (part == 0 ? real : imaginary) + crossed;
  }

  const Recipe recipe_;
  const Arguments& arguments_;
  const Numbers numbers_;
};

}  // namespace stiletto::prepare
