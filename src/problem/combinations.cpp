#include "problem/combinations.h"

#include <cstdint>
#include <string_view>

#include "numeric/types.h"
#include "problem/caller.h"
#include "problem/names.h"
#include "problem/slots.h"
#include "runtime/fail.h"

namespace stiletto {
namespace {

constexpr Status invalid = Status::invalid_argument, unsupported = Status::not_supported;

bool is_structured(const Operand& operand) { return operand.form.structure != Structure::general; }

// What an operand has that makes its stored elements other than its values; null if nothing.
const char* encoding_of(const Operand& operand) {
  if (operand.scales) return "has scales";
  if (operand.is_sparse) return "is sparse";
  return operand.is_reordered ? "has an order" : nullptr;
}

void check_square(const char* name, const Operand& operand, std::int64_t rows, std::int64_t columns) {
  const std::string_view structure = name_of(operand.form.structure);
  if (is_structured(operand) && rows != columns)
    fail(invalid, "{} is {}, but {} x {}; it must be square", name, structure, rows, columns);
}

void check_operand(const char* name, const Operand& operand, const GemmProblem& problem) {
  const char* const encoding = encoding_of(operand);
  const char* const obstacle = is_complex(operand.type)          ? "a complex operand"
                               : is_structured(operand)          ? "a structured operand"
                               : problem.adds_transpose          ? "adds_transpose"
                               : problem.math == Math::xor_count ? "xor_count"
                                                                 : nullptr;
  if (encoding != nullptr && obstacle != nullptr)
    fail(unsupported, "{} {}, which is not supported for {}; pass its plain values", name, encoding, obstacle);
  if (operand.is_sparse &&
      (bits_of(operand.type) < 8 || operand.type == DataType::f64 || operand.type == DataType::ue8m0))
    fail(unsupported, "{} is sparse and has type {}; use a type of 8 to 32 bits that has a zero", name,
         name_of(operand.type));
  if (operand.is_sparse && operand.zero_point_type)
    fail(unsupported,
         "{} is sparse and has zero points, under which its zeros would not stand for 0; leave them out, or decompress "
         "it",
         name);
  if (is_structured(operand) && problem.math == Math::xor_count)
    fail(unsupported, "{} is structured, which is not supported for xor_count; pass the whole matrix", name);
}

void check_math(const GemmProblem& problem) {
  const DataType a = row_of(problem.a.type).part_type, b = row_of(problem.b.type).part_type;
  const TensorNames names = tensor_names(problem);
  const auto require = [&](bool holds, const char* wanted) {
    if (!holds)
      fail(invalid, "math is {}, which is for {}, but {} has type {} and {} {}; change those, or leave it at standard",
           name_of(problem.math), wanted, names.a, name_of(problem.a.type), names.b, name_of(problem.b.type));
  };
  const auto has_32_bits = [](DataType type) { return type == DataType::f32 || type == DataType::tf32; };
  switch (problem.math) {
    case Math::standard: return;
    case Math::tf32: return require(has_32_bits(a) && has_32_bits(b), "f32 operands");
    case Math::three_tf32: return require(a == DataType::f32 && b == DataType::f32, "f32 operands");
    case Math::f16_sums: return require(a == DataType::f16 && b == DataType::f16, "f16 operands");
    case Math::three_products:
      return require(is_complex(problem.a.type) && is_complex(problem.b.type), "two complex operands");
    case Math::xor_count: return require(a == DataType::b1 && b == DataType::b1, "b1 operands");
  }
  require(false, "nothing");
}

void check_operands(const GemmProblem& problem) {
  const Operand &a = problem.a, &b = problem.b;
  check_math(problem);
  check_operand(tensor_names(problem).a, a, problem);
  check_operand(tensor_names(problem).b, b, problem);
  check_square("a", a, problem.m, problem.k);
  check_square("b", b, problem.k, problem.n);
  if (a.is_sparse && b.is_sparse) fail(unsupported, "a and b are both sparse; decompress one of them");
  if (problem.adds_transpose && a.type != b.type)
    fail(unsupported, "adds_transpose lets a and b change places, but they have types {} and {}; convert one",
         name_of(a.type), name_of(b.type));
}

void check_results(const GemmProblem& problem) {
  const Form& form = problem.d.form;
  check_square("d", problem.d, problem.m, problem.n);
  if (form.conjugated)
    fail(invalid, "{} is conjugated, which only the operands can be; use conj in the epilogue",
         tensor_names(problem).d);
  if (form.structure == Structure::unit_triangular)
    fail(invalid, "d is unit_triangular, but its diagonal is computed; make it triangular");
  if (problem.adds_transpose && form.structure != Structure::symmetric && form.structure != Structure::hermitian)
    fail(invalid, "adds_transpose is set, but d is {}; make it symmetric or hermitian", name_of(form.structure));
  if (!problem.c) return;
  if (problem.c->form != Form{} && problem.c->form != form)
    fail(invalid, "c has a form of its own; give it that of d, or none");
  if (is_complex(problem.c->type) && !has_complex_product(problem))
    fail(unsupported, "c has type {}, but the product is real; add it in the epilogue, as an input",
         name_of(problem.c->type));
}

void check_without_product(const GemmProblem& problem) {
  const char* const feature = problem.groups                   ? "groups"
                              : problem.math != Math::standard ? "a choice of math"
                              : problem.adds_transpose         ? "adds_transpose"
                              : problem.d.form != Form{}       ? "a form for output 0"
                                                               : nullptr;
  if (feature != nullptr) fail(invalid, "the problem has {}, but no product; leave that out", feature);
}

}  // namespace

void check_combinations(const GemmProblem& problem) {
  if (!problem.has_product) return check_without_product(problem);
  check_operands(problem);
  check_results(problem);
}

}  // namespace stiletto
