#include "stiletto/blas.h"

#include "problem/caller.h"
#include "runtime/fail.h"

namespace stiletto {
namespace {

void update(const char* name, const OperandView& a, const OperandView& b, const TensorView& d, Form form,
            bool adds_transpose, GemmOptions options) {
  if (options.d_form != Form{} || options.adds_transpose)
    fail(Status::invalid_argument,
         "{}: d_form or adds_transpose is set, but the routine decides those; leave them alone", name);
  options.d_form = form;
  options.adds_transpose = adds_transpose;
  const OperandView transpose = form.structure == Structure::hermitian ? b.transposed().conjugated() : b.transposed();
  on_behalf_of(name, [&] { gemm(a, transpose, d, options); });
}

void multiply(const char* name, Side side, Triangle triangle, Structure structure, OperandView a, const OperandView& b,
              const TensorView& d, const GemmOptions& options) {
  if (a.form.structure != Structure::general)
    fail(Status::invalid_argument,
         "{}: a has a structure already, but the routine gives it one; pass a general view, or call gemm", name);
  a.form.structure = structure;
  a.form.triangle = triangle;
  if (side == Side::left) return on_behalf_of(name, [&] { gemm(a, b, d, options); });
  try {
    gemm(b, a, d, options);
  } catch (const Error& error) {
    fail(error.status(), "{}: on the right side, a and b have each other's names in {}", name, error.what());
  }
}

}  // namespace

void syrk(Triangle triangle, const OperandView& a, const TensorView& d, const GemmOptions& options) {
  update("syrk", a, a, d, {Structure::symmetric, triangle}, false, options);
}

void herk(Triangle triangle, const OperandView& a, const TensorView& d, const GemmOptions& options) {
  update("herk", a, a, d, {Structure::hermitian, triangle}, false, options);
}

void syr2k(Triangle triangle, const OperandView& a, const OperandView& b, const TensorView& d,
           const GemmOptions& options) {
  update("syr2k", a, b, d, {Structure::symmetric, triangle}, true, options);
}

void her2k(Triangle triangle, const OperandView& a, const OperandView& b, const TensorView& d,
           const GemmOptions& options) {
  update("her2k", a, b, d, {Structure::hermitian, triangle}, true, options);
}

void symm(Side side, Triangle triangle, OperandView a, const OperandView& b, const TensorView& d,
          const GemmOptions& options) {
  multiply("symm", side, triangle, Structure::symmetric, a, b, d, options);
}

void hemm(Side side, Triangle triangle, OperandView a, const OperandView& b, const TensorView& d,
          const GemmOptions& options) {
  multiply("hemm", side, triangle, Structure::hermitian, a, b, d, options);
}

void trmm(Side side, Triangle triangle, bool unit_diagonal, OperandView a, const OperandView& b, const TensorView& d,
          const GemmOptions& options) {
  multiply("trmm", side, triangle, unit_diagonal ? Structure::unit_triangular : Structure::triangular, a, b, d,
           options);
}

}  // namespace stiletto
