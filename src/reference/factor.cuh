// What each element of an operand stands for, and what is known of a sum of their products. For host and GPU alike.
#pragma once

#include "reference/image.cuh"
#include "reference/matrix.cuh"

namespace stiletto::reference {

constexpr double size_of(double value) { return value < 0 ? -value : value; }

struct Term {
  double element = 0;  // Less its zero point.
  double scale = 1;
};

// A, or B transposed, for one entry of the batch: its columns run along K. Any matrix but `elements` may be absent.
struct Factor {
  // A complex product is summed as
  //
  //   re = sum of (a.re * b.re - a.im * b.im),   im = sum of (a.re * b.im + a.im * b.re).
  //
  // So both factors have two columns for each value of K, and the right one has a row for each part of the result.
  enum class Side { real, complex_left, complex_right };
  // What stands in the triangle that is not stored.
  enum class OtherTriangle { stored, zero, mirrored, conjugate };

  Matrix elements, scales, zero_points, tensor_scale, positions;
  Matrix gather;  // One column.
  Image image;    // Of a convolution, whose `elements` are one column that spans the operand's memory.
  i64 stored_rows = 0;
  const int* stored_depths = nullptr;  // For each place along K, if the operand is reordered; or -1.
  i64 block_rows = 1, block_depth = 1;
  i64 first_depth = 0, first_block = 0;  // Of a group along K.
  Side side = Side::real;
  OtherTriangle other_triangle = OtherTriangle::stored;
  bool stores_lower = false, has_unit_diagonal = false, is_conjugated = false;
  bool bits_are_signs = false;  // 0 stands for 1, and 1 for -1.
  double smallest_normal = 0;

  Term at(i64 row, i64 depth) const {
    int part = 0;
    bool is_negated = false;
    if (side != Side::real) {
      const bool for_imaginary = side == Side::complex_right && row % 2 == 1;
      part = static_cast<int>(depth % 2) ^ (for_imaginary ? 1 : 0);
      is_negated = part == 1 && is_conjugated != (side == Side::complex_right && !for_imaginary);
      depth /= 2;
    }
    row = stored_row(row);
    if (stored_depths != nullptr) depth = stored_depths[depth];
    Term term;
    if (row >= 0 && depth >= 0) {
      term = {structured(row, first_depth + depth, part), stored_scale(row, depth)};
      if (zero_points.exists() && part == 0) term.element -= of_block(zero_points, row, depth);
    }
    if (bits_are_signs) term.element = 1 - 2 * term.element;
    return {is_negated ? -term.element : term.element, term.scale};
  }

  // Tensor cores align a product by its operands' exponent fields, so a subnormal costs its neighbours as many bits as
  // the smallest normal number does.
  double magnitude_of(const Term& term) const {
    const double size = size_of(term.element);
    return (size > 0 && size < smallest_normal ? smallest_normal : size) * size_of(term.scale);
  }

  // For scales that do not vary along K.
  double scale_of(i64 row) const { return stored_row(row) < 0 ? 1 : stored_scale(stored_row(row), 0); }

 private:
  // Negative if there is none.
  i64 stored_row(i64 row) const {
    if (side == Side::complex_right) row /= 2;
    if (!gather.exists()) return row;
    const double index = gather.at(row, 0);
    return index >= 0 && index < static_cast<double>(stored_rows) ? static_cast<i64>(index) : -1;
  }

  double of_block(const Matrix& matrix, i64 row, i64 depth) const {
    return matrix.at(row / block_rows, first_block + depth / block_depth);
  }

  double stored_scale(i64 row, i64 depth) const {
    return (scales.exists() ? of_block(scales, row, depth) : 1) * (tensor_scale.exists() ? tensor_scale.at(0, 0) : 1);
  }

  double structured(i64 row, i64 depth, int part) const {
    if (image.reading != Image::Reading::none) {
      const Image::Element element = image.at(row, depth);
      return element.exists ? elements.at(element.offset, 0, part) : 0;
    }
    const bool is_mirrored = other_triangle != OtherTriangle::stored && (stores_lower ? depth > row : depth < row);
    const bool is_hermitian_part = other_triangle == OtherTriangle::conjugate && part == 1;
    if (row == depth && (has_unit_diagonal || is_hermitian_part)) return part == 0 ? 1 : 0;
    if (is_mirrored && other_triangle == OtherTriangle::zero) return 0;
    const i64 column = is_mirrored ? row : positions.exists() ? kept_column(row, depth) : depth;
    if (column < 0) return 0;
    const double value = elements.at(is_mirrored ? depth : row, column, part);
    return is_mirrored && is_hermitian_part ? -value : value;
  }

  // Of a sparse operand; negative for one of its zeros. A nibble names two of four places, of which a TF32 takes two.
  i64 kept_column(i64 row, i64 depth) const {
    const bool is_tf32 = elements.format.padding_bits > 0;
    const i64 run = is_tf32 ? depth / 2 : depth / 4;
    const auto nibble = static_cast<i64>(positions.code_at(row, run / 8) >> run % 8 * 4 & 15);
    if (is_tf32) return nibble % 4 / 2 == depth % 2 ? run : -1;
    if (nibble % 4 == depth % 4) return 2 * run;
    return nibble / 4 == depth % 4 ? 2 * run + 1 : -1;
  }
};

// What the reference knows of one element of A * B, scales included.
struct Sum {
  double value = 0;
  double magnitude = 0;  // The sum of |a * b|.
  double peak = 0;       // The largest |running sum|, looked at after every `peak_interval` terms and after the last.
};

inline constexpr int peak_interval = 128;

// A rectangle of one entry of the result.
struct Panel {
  i64 first_row = 0, first_column = 0;
  i64 rows = 0, columns = 0;
};

struct PanelProduct {
  Factor a, b;
  i64 k = 0;
  bool is_s32 = false;  // The sums wrap, and meet their scales only then.
  Panel panel;
  Sum* sums = nullptr;  // Row-major, with the panel's shape.
  i64 row_stride = 0;
  // A GPU sums each slice of K by itself, so that a few long sums can fill it.
  i64 slice_depth = 0, slice_stride = 0;

  Term term(const Factor& factor, i64 row, i64 depth) const {
    const Term scaled = factor.at(row, depth);
    return {scaled.element, is_s32 ? 1 : scaled.scale};
  }

  // Takes the sum of the terms' products, for a place in the panel.
  void store(i64 row, i64 column, Sum sum) const {
    if (is_s32) {
      // The product of two signs is 1 where the bits agree, and -1 where they differ.
      const auto whole = static_cast<i64>(sum.value);
      const auto wrapped = static_cast<int>(a.bits_are_signs ? (k - whole) / 2 : whole);
      const double value = wrapped * a.scale_of(panel.first_row + row) * b.scale_of(panel.first_column + column);
      sum = {value, size_of(value), size_of(value)};
    }
    sums[row * row_stride + column] = sum;
  }
};

// The GPU kernel's blocks.
inline constexpr int gpu_tile_side = 64, gpu_tile_threads = 256;

}  // namespace stiletto::reference
