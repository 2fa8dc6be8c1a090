#include "problem/accumulation.h"

#include <algorithm>

#include "epilogue/builder.h"
#include "epilogue/complex.h"
#include "numeric/types.h"

namespace stiletto {
namespace {

using epilogue::Complex;
using epilogue::NodeId;
using epilogue::Primitive;
using Role = Slot::Role;

class Accumulation {
 public:
  Accumulation(epilogue::GraphBuilder& builder, const GemmProblem& problem, std::span<const Slot> slots,
               Factors factors)
      : builder_(builder),
        problem_(problem),
        slots_(slots),
        factors_(factors),
        is_complex_(has_complex_product(problem)) {
    if (problem.adds_transpose || !problem.has_product) factors_.alpha = Factor::absent;
    const bool has_real_c = factors.beta != Factor::absent && !is_complex(slot_of(Role::c).type);
    const bool has_scales = std::ranges::any_of(slots, &Slot::is_scale_of_sum);
    has_parts_ = is_complex_ &&
                 (factors_.alpha == Factor::complex || factors.beta == Factor::complex || has_real_c || has_scales);
  }

  NodeId acc() {
    Complex sum = value_of(builder_.accumulator({problem_.m, is_complex_ ? 2 * problem_.n : problem_.n}), is_complex_);
    for (const Slot& slot : slots_)
      if (slot.is_scale_of_sum()) sum = apply(Primitive::multiply, sum, {load(slot)});
    if (factors_.alpha != Factor::absent)
      sum = apply(Primitive::multiply, sum, factor(factors_.alpha, Role::alpha, Role::imaginary_alpha));
    if (factors_.beta != Factor::absent) {
      const Complex beta = factor(factors_.beta, Role::beta, Role::imaginary_beta);
      const Slot& c = slot_of(Role::c);
      sum = apply(Primitive::add, sum, apply(Primitive::multiply, beta, value_of(load(c), is_complex(c.type))));
    }
    if (is_complex_ && problem_.d.form.structure == Structure::hermitian) clear_imaginary_diagonal(sum);
    return has_parts_ ? pairs_of(builder_, sum) : sum.real;
  }

 private:
  const Slot& slot_of(Role role) const { return *std::ranges::find(slots_, role, &Slot::role); }

  NodeId load(const Slot& slot) {
    const DataType type = slot.shape == InputShape::value ? DataType::f32 : slot.type;
    return builder_.load(builder_.declare(
        epilogue::as_pairs({name_in_graph(slot), type, slot.shape, slot.layout, slot.rows, slot.columns})));
  }

  Complex value_of(NodeId node, bool is_pairs) {
    return is_pairs && has_parts_ ? parts_of(builder_, node) : Complex{node};
  }

  Complex factor(Factor kind, Role real, Role imaginary) {
    Complex value{load(slot_of(real))};
    if (kind == Factor::complex) value.imaginary = load(slot_of(imaginary));
    return value;
  }

  Complex apply(Primitive primitive, Complex x, Complex y) { return apply_complex(builder_, primitive, {x, y}); }

  // Rounding leaves something there, and C may hold anything.
  void clear_imaginary_diagonal(Complex& sum) {
    NodeId place = builder_.add(epilogue::Index{epilogue::Axis::row, problem_.m});
    NodeId& part = sum.imaginary ? *sum.imaginary : sum.real;
    if (!has_parts_)
      place = builder_.apply(Primitive::multiply_add, {place, builder_.constant(2), builder_.constant(1)});
    const NodeId column = builder_.add(epilogue::Index{epilogue::Axis::column, builder_.shape(part).columns});
    part = builder_.apply(Primitive::where,
                          {builder_.apply(Primitive::equal, {place, column}), builder_.constant(0), part});
  }

  epilogue::GraphBuilder& builder_;
  const GemmProblem& problem_;
  std::span<const Slot> slots_;
  Factors factors_;
  bool is_complex_;
  // Real factors treat both parts alike, so they work on the pairs as those lie.
  bool has_parts_ = false;
};

}  // namespace

std::string name_in_graph(const Slot& slot) {
  return slot.role == Role::input ? slot.input_name : "gemm." + slot.label;
}

epilogue::Graph with_accumulation(const epilogue::Graph& written, const GemmProblem& problem,
                                  std::span<const Slot> slots, Factors factors) {
  epilogue::GraphBuilder builder(written.precision);
  const NodeId acc = Accumulation(builder, problem, slots, factors).acc();
  return builder.finish(builder.insert(written, acc));
}

}  // namespace stiletto
