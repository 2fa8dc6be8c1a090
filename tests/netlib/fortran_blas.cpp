// The level-3 routines of the Fortran BLAS on top of Stiletto, so that Netlib's test programs can load this library in
// place of theirs. Arguments come by address, and matrices are column-major. STILETTO_NETLIB_GPU=1 runs them on GPU 0.
#include <cctype>
#include <complex>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <type_traits>

#include "runtime/memory.h"
#include "stiletto/blas.h"
#include "tensor/views.h"

namespace stiletto {
namespace {

using Letter = const char*;
using Size = const int*;

// The count shows that this library ran, and not the system's.
struct Census {
  ~Census() { std::printf("Stiletto served %ld calls\n", calls); }

  long calls = 0;
} census;

const Device device = std::getenv("STILETTO_NETLIB_GPU") != nullptr ? Device::cuda() : Device::host();

template <class Number>
constexpr DataType type_of = std::is_same_v<Number, float>                 ? DataType::f32
                             : std::is_same_v<Number, double>              ? DataType::f64
                             : std::is_same_v<Number, std::complex<float>> ? DataType::cf32
                                                                           : DataType::cf64;

bool is(Letter letter, char capital) { return std::toupper(*letter) == capital; }
Triangle triangle_of(Letter uplo) { return is(uplo, 'L') ? Triangle::lower : Triangle::upper; }
Side side_of(Letter side) { return is(side, 'L') ? Side::left : Side::right; }

// A copy of a matrix on the device, with the gaps between its columns, which the test programs watch too.
class Matrix {
 public:
  template <class Number>
  Matrix(const Number* data, int rows, int columns, int pitch)
      : view_{nullptr, type_of<Number>, {rows, columns}, {1, pitch}, device},
        bytes_(byte_span(view_).size()),
        memory_(allocate(device, bytes_)) {
    view_.data = memory_.get();
    copy_bytes(data, Device::host(), view_.data, device, bytes_);
  }

  // One that has these rows and columns once `trans` is applied to it.
  template <class Number>
  Matrix(Letter trans, const Number* data, int rows, int columns, int pitch)
      : Matrix(data, is(trans, 'N') ? rows : columns, is(trans, 'N') ? columns : rows, pitch) {}

  const TensorView& view() const { return view_; }
  OperandView applied(Letter trans) const {
    if (is(trans, 'N')) return view_;
    return is(trans, 'T') ? OperandView(view_).transposed() : OperandView(view_).transposed().conjugated();
  }

  void store(void* data) const {
    copy_bytes(view_.data, device, data, Device::host(), bytes_);
    ++census.calls;
  }

 private:
  TensorView view_;
  std::size_t bytes_;
  std::shared_ptr<void> memory_;
};

template <class Number>
void general(Letter transa, Letter transb, int m, int n, int k, Number alpha, const Number* a, int lda, const Number* b,
             int ldb, Number beta, Number* c, int ldc) {
  const Matrix left(transa, a, m, k, lda), right(transb, b, k, n, ldb), result(c, m, n, ldc);
  gemm(left.applied(transa), right.applied(transb), result.view(), {.c = result.view(), .alpha = alpha, .beta = beta});
  result.store(c);
}

template <auto routine, class Number>
void structured(Letter side, Letter uplo, int m, int n, Number alpha, const Number* a, int lda, const Number* b,
                int ldb, Number beta, Number* c, int ldc) {
  const int order = is(side, 'L') ? m : n;
  const Matrix square(a, order, order, lda), other(b, m, n, ldb), result(c, m, n, ldc);
  routine(side_of(side), triangle_of(uplo), square.view(), other.view(), result.view(),
          {.c = result.view(), .alpha = alpha, .beta = beta});
  result.store(c);
}

template <class Number>
void triangular(Letter side, Letter uplo, Letter trans, Letter diag, int m, int n, Number alpha, const Number* a,
                int lda, Number* b, int ldb) {
  const int order = is(side, 'L') ? m : n;
  const Matrix square(a, order, order, lda), other(b, m, n, ldb), result(b, m, n, ldb);
  const Triangle triangle = is(uplo, 'L') == is(trans, 'N') ? Triangle::lower : Triangle::upper;
  trmm(side_of(side), triangle, is(diag, 'U'), square.applied(trans), other.view(), result.view(), {.alpha = alpha});
  result.store(b);
}

// Rank 2k if `b` is given. With nothing to add, Fortran's routines leave even the diagonal's imaginary parts alone.
template <bool is_hermitian, class Number, class Alpha, class Beta>
void update(Letter uplo, Letter trans, int n, int k, Alpha alpha, const Number* a, int lda, const Number* b, int ldb,
            Beta beta, Number* c, int ldc) {
  if (is_hermitian && (k == 0 || alpha == Alpha(0)) && beta == Beta(1)) return;
  const Matrix first(trans, a, n, k, lda), result(c, n, n, ldc);
  const GemmOptions options = {.c = result.view(), .alpha = alpha, .beta = beta};
  if (b == nullptr) {
    (is_hermitian ? herk : syrk)(triangle_of(uplo), first.applied(trans), result.view(), options);
  } else {
    const Matrix second(trans, b, n, k, ldb);
    (is_hermitian ? her2k : syr2k)(triangle_of(uplo), first.applied(trans), second.applied(trans), result.view(),
                                   options);
    synchronize(device);
  }
  result.store(c);
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types.
#define STRUCTURED(name, routine, Number)                                                                              \
  void name(Letter side, Letter uplo, Size m, Size n, const Number* alpha, const Number* a, Size lda, const Number* b, \
            Size ldb, const Number* beta, Number* c, Size ldc) {                                                       \
    structured<routine>(side, uplo, *m, *n, *alpha, a, *lda, b, *ldb, *beta, c, *ldc);                                 \
  }

#define UPDATES(rank_k, rank_2k, is_hermitian, Number, Scalar)                                            \
  void rank_k(Letter uplo, Letter trans, Size n, Size k, const Scalar* alpha, const Number* a, Size lda,  \
              const Scalar* beta, Number* c, Size ldc) {                                                  \
    update<is_hermitian, Number>(uplo, trans, *n, *k, *alpha, a, *lda, nullptr, 0, *beta, c, *ldc);       \
  }                                                                                                       \
  void rank_2k(Letter uplo, Letter trans, Size n, Size k, const Number* alpha, const Number* a, Size lda, \
               const Number* b, Size ldb, const Scalar* beta, Number* c, Size ldc) {                      \
    update<is_hermitian>(uplo, trans, *n, *k, *alpha, a, *lda, b, *ldb, *beta, c, *ldc);                  \
  }

// TRSM is no product, and is not tested. The programs only need its name in order to load.
#define ROUTINES(prefix, Number)                                                                                 \
  void prefix##gemm_(Letter transa, Letter transb, Size m, Size n, Size k, const Number* alpha, const Number* a, \
                     Size lda, const Number* b, Size ldb, const Number* beta, Number* c, Size ldc) {             \
    general(transa, transb, *m, *n, *k, *alpha, a, *lda, b, *ldb, *beta, c, *ldc);                               \
  }                                                                                                              \
  void prefix##trmm_(Letter side, Letter uplo, Letter trans, Letter diag, Size m, Size n, const Number* alpha,   \
                     const Number* a, Size lda, Number* b, Size ldb) {                                           \
    triangular(side, uplo, trans, diag, *m, *n, *alpha, a, *lda, b, *ldb);                                       \
  }                                                                                                              \
  void prefix##trsm_() { std::abort(); }                                                                         \
  STRUCTURED(prefix##symm_, symm, Number)                                                                        \
  UPDATES(prefix##syrk_, prefix##syr2k_, false, Number, Number)

#define COMPLEX_ROUTINES(prefix, Real)                \
  ROUTINES(prefix, std::complex<Real>)                \
  STRUCTURED(prefix##hemm_, hemm, std::complex<Real>) \
  UPDATES(prefix##herk_, prefix##her2k_, true, std::complex<Real>, Real)
// NOLINTEND(bugprone-macro-parentheses)

extern "C" {
ROUTINES(s, float)
ROUTINES(d, double)
COMPLEX_ROUTINES(c, float)
COMPLEX_ROUTINES(z, double)
}

}  // namespace stiletto
