#include "epilogue/complex.h"

#include <algorithm>
#include <numbers>
#include <utility>

#include "numeric/types.h"

namespace stiletto::epilogue {
namespace {

using enum Primitive;

// One column has no stride to speak of, and equal cuts must be equal nodes.
Take side_of(NodeId pairs, std::int64_t columns, int side) { return {pairs, side, 1, columns == 1 ? 1 : 2, columns}; }

NodeId stretched(GraphBuilder& builder, NodeId value, Shape target) {
  const Shape own = builder.shape(value);
  if (own == target) return value;
  const Block block{own.rows == target.rows ? 1 : Block::whole, own.columns == target.columns ? 1 : Block::whole};
  return builder.add(Spread{value, block, target});
}

// Names its intermediate results wherever two are operands of one node, so that the nodes' order is the same under
// every compiler.
class Arithmetic {
 public:
  explicit Arithmetic(GraphBuilder& builder) : builder_(builder) {}

  Complex sum(Primitive sign, Complex x, Complex y) {
    const NodeId real = of(sign, {x.real, y.real});
    if (x.imaginary && y.imaginary) return both(real, of(sign, {*x.imaginary, *y.imaginary}));
    if (!x.imaginary && !y.imaginary) return {real};
    return both(real, x.imaginary ? *x.imaginary : sign == add ? *y.imaginary : of(negate, {*y.imaginary}));
  }

  Complex product(Complex x, Complex y) {
    if (!x.imaginary) std::swap(x, y);
    if (!y.imaginary) return each_part(x, [&](NodeId part) { return of(multiply, {part, y.real}); });
    const NodeId real = of(multiply_add, {x.real, y.real, of(negate, {of(multiply, {*x.imaginary, *y.imaginary})})});
    return both(real, of(multiply_add, {x.real, *y.imaginary, of(multiply, {*x.imaginary, y.real})}));
  }

  // The divisor is scaled to a size near 1 first, because its square could overflow.
  Complex quotient(Complex x, Complex y) {
    if (!y.imaginary) return each_part(x, [&](NodeId part) { return of(divide, {part, y.real}); });
    const NodeId size = of(maximum, magnitudes(y));
    const NodeId c = of(divide, {y.real, size}), d = of(divide, {*y.imaginary, size});
    const NodeId norm = of(multiply_add, {y.real, c, of(multiply, {*y.imaginary, d})});
    return quotient(product(x, {c, of(negate, {d})}), {norm});
  }

  // Likewise. Parts that are both 0, or both infinite, have no ratio.
  NodeId magnitude(Complex x) {
    const NodeId large = of(maximum, magnitudes(x)), small = of(minimum, magnitudes(x)), one = builder_.constant(1);
    const NodeId ratio = of(where, {of(equal, {small, large}), one, of(divide, {small, large})});
    return of(multiply, {large, of(sqrt, {of(multiply_add, {ratio, ratio, one})})});
  }

  Complex choice(Complex condition, Complex x, Complex y) {
    const NodeId holds = condition.imaginary ? of(add, magnitudes(condition)) : condition.real;
    const NodeId real = of(where, {holds, x.real, y.real});
    if (!x.imaginary && !y.imaginary) return {real};
    return both(real, of(where, {holds, imaginary_of(x), imaginary_of(y)}));
  }

  NodeId equality(Complex x, Complex y) {
    return of(multiply, {of(equal, {x.real, y.real}), of(equal, {imaginary_of(x), imaginary_of(y)})});
  }

  // Takes whole half turns out of the angle, with pi as the sum of two numbers. That leaves at most a quarter turn,
  // for which short series do.
  Complex exponential(Complex x) {
    const bool is_wide = builder_.precision() == DataType::f64;
    const double high = is_wide ? std::numbers::pi : double{std::numbers::pi_v<float>};
    const double low = (std::numbers::pi - high) + 1.2246467991473532e-16;
    const auto times = [&](NodeId value, double factor) { return of(multiply, {value, builder_.constant(factor)}); };
    const auto nearest = [&](NodeId value) { return builder_.cast(is_wide ? DataType::s64 : DataType::s32, value); };
    const auto plus_times = [&](NodeId base, NodeId value, double factor) {
      return of(multiply_add, {value, builder_.constant(factor), base});
    };
    const NodeId angle = imaginary_of(x), turns = nearest(times(angle, std::numbers::inv_pi));
    const NodeId rest = plus_times(plus_times(angle, turns, -high), turns, -low);
    const NodeId is_odd = plus_times(turns, nearest(times(turns, 0.5)), -2);
    const NodeId length = of(exp, {x.real}), factor = of(where, {is_odd, of(negate, {length}), length});

    const NodeId square = of(multiply, {rest, rest});
    const int terms = is_wide ? 12 : 7;
    const NodeId cosine = series(square, 0, terms), sine = of(multiply, {rest, series(square, 1, terms)});
    return product({cosine, sine}, {factor});
  }

  template <class Function>
  Complex each_part(Complex x, Function function) {
    const NodeId real = function(x.real);
    return x.imaginary ? both(real, function(*x.imaginary)) : Complex{real};
  }

 private:
  NodeId of(Primitive primitive, std::vector<NodeId> operands) {
    return builder_.apply(primitive, std::move(operands));
  }
  Complex both(NodeId real, NodeId imaginary) { return complex_of(builder_, real, imaginary); }
  NodeId imaginary_of(Complex x) { return x.imaginary ? *x.imaginary : builder_.constant(0); }
  std::vector<NodeId> magnitudes(Complex x) { return {of(abs, {x.real}), of(abs, {imaginary_of(x)})}; }

  // The sum of (-square)^i / (first + 2 i)! over the first `terms` values of i. `first` is 0 or 1.
  NodeId series(NodeId square, int first, int terms) {
    std::vector<double> coefficients = {1};
    for (int power = first + 2; std::ssize(coefficients) < terms; power += 2)
      coefficients.push_back(-coefficients.back() / (power * (power - 1)));
    NodeId total = builder_.constant(coefficients.back());
    for (int i = terms - 2; i >= 0; --i) total = of(multiply_add, {total, square, builder_.constant(coefficients[i])});
    return total;
  }

  GraphBuilder& builder_;
};

}  // namespace

EpilogueInput as_pairs(EpilogueInput input) {
  if (!is_complex(input.type)) return input;
  input.type = row_of(input.type).part_type;
  input.columns *= 2;
  if (input.shape == InputShape::scalar) input.shape = InputShape::per_column;
  if (input.shape == InputShape::per_row) input.shape = InputShape::full;
  return input;
}

Complex complex_of(GraphBuilder& builder, NodeId real, NodeId imaginary) {
  const Shape first = builder.shape(real), second = builder.shape(imaginary);
  const Shape common{first.rows == 1 ? second.rows : first.rows, first.columns == 1 ? second.columns : first.columns};
  return {stretched(builder, real, common), stretched(builder, imaginary, common)};
}

Complex parts_of(GraphBuilder& builder, NodeId pairs) {
  const std::int64_t columns = builder.shape(pairs).columns / 2;
  if (columns == 0) return {pairs, pairs};
  return {builder.add_or_cancel(side_of(pairs, columns, 0)), builder.add_or_cancel(side_of(pairs, columns, 1))};
}

NodeId pairs_of(GraphBuilder& builder, Complex value) {
  const Shape shape = builder.shape(value.real);
  const NodeId imaginary = value.imaginary ? *value.imaginary : stretched(builder, builder.constant(0), shape);
  // With no columns there are no runs. A sum has the same shape, and still needs both parts.
  if (shape.columns == 0) return value.real == imaginary ? imaginary : builder.apply(add, {value.real, imaginary});
  return builder.add_or_cancel(Join{{value.real, imaginary}, {1, 1}, 2 * shape.columns});
}

bool has_complex_meaning(Primitive primitive) {
  constexpr Primitive meaningful[] = {add, subtract, multiply, divide, negate, abs, equal, where, exp, multiply_add};
  return std::ranges::count(meaningful, primitive) > 0;
}

Complex apply_complex(GraphBuilder& builder, Primitive primitive, const std::vector<Complex>& operands) {
  if (std::ranges::none_of(operands, [](const Complex& operand) { return operand.imaginary.has_value(); })) {
    std::vector<NodeId> nodes(operands.size());
    std::ranges::transform(operands, nodes.begin(), &Complex::real);
    return {builder.apply(primitive, std::move(nodes))};
  }
  Arithmetic arithmetic(builder);
  const Complex x = operands.front();
  switch (primitive) {
    case multiply: return arithmetic.product(x, operands[1]);
    case multiply_add: return arithmetic.sum(add, arithmetic.product(x, operands[1]), operands[2]);
    case divide: return arithmetic.quotient(x, operands[1]);
    case negate: return arithmetic.each_part(x, [&](NodeId part) { return builder.apply(negate, {part}); });
    case abs: return {arithmetic.magnitude(x)};
    case equal: return {arithmetic.equality(x, operands[1])};
    case where: return arithmetic.choice(x, operands[1], operands[2]);
    case exp: return arithmetic.exponential(x);
    default: return arithmetic.sum(primitive, x, operands[1]);
  }
}

}  // namespace stiletto::epilogue
