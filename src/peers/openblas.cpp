// OpenBLAS as a peer on the CPU, through its CBLAS interface with 32-bit integers.

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <string>
#include <type_traits>

#include "numeric/names.h"
#include "numeric/types.h"
#include "peers/peer.h"
#include "runtime/characters.h"
#include "runtime/fail.h"
#include "runtime/shared_library.h"
#include "runtime/threads.h"

namespace stiletto::peers {
namespace {

// The values of CBLAS's enumerations.
constexpr int row_major = 101, column_major = 102;
constexpr int as_it_is = 111, transposed = 112, conjugate_transposed = 113, conjugated = 114;
constexpr int upper = 121, lower = 122, non_unit = 131, unit = 132, left = 141, right = 142;

SharedLibrary load() {
  // By default its idle threads spin for tens of milliseconds, and so would take the cores during our turn.
  setenv("OPENBLAS_THREAD_TIMEOUT", "20", 0);  // NOLINT(concurrency-mt-unsafe): no other thread is at work.
  const std::string names[] = {"libopenblas.so.0", "libopenblas.so"};
  const auto found = SharedLibrary::open(names);
  if (!found)
    fail(Status::unavailable,
         "{} was not found; install OpenBLAS (in Debian and Ubuntu, libopenblas0-pthread), or add its folder to "
         "LD_LIBRARY_PATH",
         names[0]);
  return *found;
}

const SharedLibrary& library() {
  static const SharedLibrary loaded = load();
  return loaded;
}

// The arguments must have the very types that the function declares.
template <class Result = void, class... Parameters>
Result call(const std::string& name, Parameters... parameters) {
  Result (*function)(Parameters...) = nullptr;
  library().bind(function, name.c_str());
  return function(parameters...);
}

// A real factor is passed by value, and a complex one by its address.
template <class Real>
Real factor(const Real& value) {
  return value;
}
template <class Real>
const void* factor(const std::complex<Real>& value) {
  return &value;
}

template <class Element>
Element element_from(std::complex<double> value) {
  if constexpr (std::is_floating_point_v<Element>) {
    return static_cast<Element>(value.real());
  } else {
    return Element(value);
  }
}

// One entry of a batch, as CBLAS takes a matrix.
struct Matrix {
  Matrix(const TensorView& view, const Operand& operand, std::int64_t entry)
      : data(static_cast<std::byte*>(view.data) + bytes_of(view.type, entry * view.shape[-2] * view.shape[-1])),
        bytes(bytes_of(view.type, view.shape[-2] * view.shape[-1])),
        stride(static_cast<int>(view.shape[operand.layout == Layout::row_major ? -1 : -2])) {}

  void* data;
  std::size_t bytes;
  int stride;
};

bool is_structured(const Operand& operand) { return operand.form.structure != Structure::general; }
bool is_hermitian(const Operand& operand) { return operand.form.structure == Structure::hermitian; }
int triangle_of(const Operand& operand) { return operand.form.triangle == Triangle::lower ? lower : upper; }

int operation_on(const Operand& operand, const Operand& result) {
  const bool conjugates = operand.form.conjugated && is_complex(operand.type);
  if (operand.layout == result.layout) return conjugates ? conjugated : as_it_is;
  return conjugates ? conjugate_transposed : transposed;
}

std::string routine_for(const GemmProblem& problem, const GemmArguments& arguments) {
  if (is_structured(problem.d)) {
    if (!problem.adds_transpose && arguments.a.data.data != arguments.b.data.data)
      fail(Status::not_supported, "OpenBLAS computes one triangle only of a matrix times its own transpose");
    return fmt::format("{}r{}k", is_hermitian(problem.d) ? "he" : "sy", problem.adds_transpose ? "2" : "");
  }
  const Operand& square = is_structured(problem.a) ? problem.a : problem.b;
  if (!is_structured(square)) return "gemm";
  if (square.form.structure == Structure::symmetric || is_hermitian(square))
    return is_hermitian(square) ? "hemm" : "symm";
  if (arguments.beta != 0.0) fail(Status::not_supported, "OpenBLAS's trmm has no beta");
  return "trmm";
}

// BLAS works in place, so D first gets a copy of C, or for trmm of B.
template <class Element>
void run(const std::string& name, const GemmProblem& problem, const GemmArguments& arguments, std::int64_t entry) {
  const auto alpha = element_from<Element>(arguments.alpha), beta = element_from<Element>(arguments.beta);
  const Matrix a(arguments.a.data, problem.a, entry), b(arguments.b.data, problem.b, entry),
      d(arguments.d, problem.d, entry);
  const int m = static_cast<int>(problem.m), n = static_cast<int>(problem.n), k = static_cast<int>(problem.k);
  const int order = problem.d.layout == Layout::row_major ? row_major : column_major;
  if (arguments.c && arguments.beta != 0.0) std::memcpy(d.data, Matrix(*arguments.c, problem.d, entry).data, d.bytes);

  const bool is_left = is_structured(problem.a);
  const Operand& structured = is_structured(problem.d) ? problem.d : is_left ? problem.a : problem.b;
  const Matrix &square = is_left ? a : b, &other = is_left ? b : a;
  const int side = is_left ? left : right, triangle = triangle_of(structured);
  if (name.ends_with("gemm")) {
    call(name, order, operation_on(problem.a, problem.d), operation_on(problem.b, problem.d), m, n, k, factor(alpha),
         a.data, a.stride, b.data, b.stride, factor(beta), d.data, d.stride);
  } else if (name.ends_with("gemv")) {
    call(name, problem.b.layout == Layout::row_major ? row_major : column_major, transposed, k, n, factor(alpha),
         b.data, b.stride, a.data, 1, factor(beta), d.data, 1);
  } else if (name.ends_with("syrk")) {
    call(name, order, triangle, as_it_is, n, k, factor(alpha), a.data, a.stride, factor(beta), d.data, d.stride);
  } else if (name.ends_with("herk")) {
    call(name, order, triangle, as_it_is, n, k, std::real(alpha), a.data, a.stride, std::real(beta), d.data, d.stride);
  } else if (name.ends_with("syr2k")) {
    call(name, order, triangle, as_it_is, n, k, factor(alpha), a.data, a.stride, b.data, b.stride, factor(beta), d.data,
         d.stride);
  } else if (name.ends_with("her2k")) {
    call(name, order, triangle, as_it_is, n, k, factor(alpha), a.data, a.stride, b.data, b.stride, std::real(beta),
         d.data, d.stride);
  } else if (name.ends_with("trmm")) {
    std::memcpy(d.data, other.data, d.bytes);
    call(name, order, side, triangle, as_it_is,
         structured.form.structure == Structure::unit_triangular ? unit : non_unit, m, n, factor(alpha), square.data,
         square.stride, d.data, d.stride);
  } else {
    call(name, order, side, triangle, m, n, factor(alpha), square.data, square.stride, other.data, other.stride,
         factor(beta), d.data, d.stride);
  }
}

struct Precision {
  DataType type;
  char letter;
  decltype(&run<float>) run_entry;
};

constexpr Precision precisions[] = {{DataType::f32, 's', run<float>},
                                    {DataType::f64, 'd', run<double>},
                                    {DataType::cf32, 'c', run<std::complex<float>>},
                                    {DataType::cf64, 'z', run<std::complex<double>>}};

// The narrowest that holds both operands.
const Precision& precision_for(const GemmProblem& problem) {
  const bool is_wide =
      row_of(problem.a.type).part_type == DataType::f64 || row_of(problem.b.type).part_type == DataType::f64;
  return precisions[(is_complex(problem.a.type) ? 2 : 0) + (is_wide ? 1 : 0)];
}

std::optional<StandIn> stand_in_for(const GemmProblem& problem) {
  GemmProblem plain = plain_problem(problem);
  const DataType type = precision_for(problem).type;
  plain.a.type = plain.b.type = plain.d.type = type;
  plain.math = Math::standard;
  plain.fast_accumulation = false;
  if (plain.c) plain.c = {type, plain.d.layout};
  // Only gemm has a layout for each matrix.
  const Layout across = plain.d.layout == Layout::row_major ? Layout::column_major : Layout::row_major;
  if (is_structured(plain.a) || is_structured(plain.b) || is_structured(plain.d)) {
    plain.a.layout = plain.d.layout;
    plain.b.layout = is_structured(plain.d) ? across : plain.d.layout;
  }
  if (plain == problem) return std::nullopt;
  const bool keeps_values = !problem.groups && !problem.a.is_sparse && !problem.b.is_sparse && !problem.a.is_planar;
  return StandIn{plain, fmt::format("_in_{}", name_of(type)),
                 fmt::format("multiplied {} as plain matrices of {}",
                             keeps_values ? "the same values" : "others of that size", name_of(type)),
                 keeps_values};
}

void require(Device device) {
  if (device.is_cuda()) fail(Status::unavailable, "OpenBLAS runs on the CPU; add --backend=cpu");
  call("openblas_set_num_threads", thread_count());
}

PeerGemm plan(const GemmProblem& problem, std::span<const GemmArguments> copies, int /*sm_limit*/) {
  if (problem.convolution) fail(Status::not_supported, "OpenBLAS runs no convolutions");
  if (!problem.has_product || !problem.epilogue.empty()) fail(Status::not_supported, "OpenBLAS runs no epilogues");
  const auto [smallest, largest] = std::minmax({problem.m, problem.n, problem.k});
  if (smallest < 1 || largest > std::numeric_limits<int>::max())
    fail(Status::not_supported, "OpenBLAS is compared only for sizes from 1 to 2^31 - 1");
  const GemmArguments& first = copies.front();
  std::vector<std::string> routines = {routine_for(problem, first)};
  if ((routines.front() == "herk" && first.alpha.imag() != 0) || (is_hermitian(problem.d) && first.beta.imag() != 0))
    fail(Status::not_supported, "OpenBLAS's {} takes real factors", routines.front());
  if (routines.front() == "gemm" && problem.m == 1 && !is_complex(problem.a.type)) routines.emplace_back("gemv");

  // An old release takes a new CPU for a far weaker one, which the name then shows.
  const std::string core = lower_case(call<const char*>("openblas_get_corename"));
  const Precision& precision = precision_for(problem);
  PeerGemm gemm = {problem, {}};
  for (const std::string& routine : routines) {
    const auto launch = [=, name = fmt::format("cblas_{}{}", precision.letter, routine)](int copy, Stream /*stream*/) {
      for (std::int64_t entry = 0; entry < problem.batch_count; ++entry)
        precision.run_entry(name, problem, copies[copy], entry);
    };
    gemm.candidates.push_back({fmt::format("openblas_{}{}_{}", precision.letter, routine, core), launch});
  }
  return gemm;
}

}  // namespace

const Peer openblas = {"openblas", "OpenBLAS", plan, require, stand_in_for};

}  // namespace stiletto::peers
