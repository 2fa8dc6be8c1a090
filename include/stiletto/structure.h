// What a matrix's memory stands for, where that is more than its elements.
#pragma once

namespace stiletto {

enum class Triangle { lower, upper };

// Of a structured operand only one triangle is used, with the diagonal; a unit diagonal is not read, nor are the
// imaginary parts of a Hermitian one. Of a structured D only that triangle is written, and only that of C is used.
enum class Structure { general, symmetric, hermitian, triangular, unit_triangular };

struct Form {
  Structure structure = Structure::general;
  Triangle triangle = Triangle::lower;
  bool conjugated = false;  // For A and B. It has no effect on real numbers.
  bool operator==(const Form&) const = default;
};

// A matrix that does not lie in one piece. Its view still gives the type, shape and strides.
struct Pieces {
  // The imaginary parts of planar complex numbers. The view's `data` then has the real parts, and strides count parts.
  void* imaginary = nullptr;
  // Arrays on the view's device, with the address of each entry of the batch. They replace `data` and `imaginary`.
  void* const* entries = nullptr;
  void* const* imaginary_entries = nullptr;
};

// How products are taken and summed. docs/accuracy.md gives each one's error.
enum class Math {
  standard,        // Exact products, summed in F32, F64 or S32. For b1 that counts the bits of A AND B.
  tf32,            // F32 operands are rounded to TF32.
  three_tf32,      // Each F32 is split into two TF32, and three of their four products are summed.
  f16_sums,        // F16 operands are summed in F16.
  three_products,  // Complex numbers take three real multiplications, not four.
  xor_count,       // For b1: counts the bits of A XOR B.
};

}  // namespace stiletto
