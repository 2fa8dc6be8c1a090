// Epilogues written in C++. An expression computes nothing: `text` turns it into the epilogue language, which
// docs/epilogues.md describes, and each function here means what it does there.
//
//   using namespace stiletto::symbolic;
//   const Value h = acc() + Input("residual");
//   options.epilogue = text(cast(h, DataType::bf16), sum(h * h, Block::per_row()));
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "stiletto/block.h"
#include "stiletto/data_type.h"
#include "stiletto/quantize.h"
#include "stiletto/rounding.h"

namespace stiletto::symbolic {

struct Term;  // Opaque.

// Immutable, and cheap to copy. A value that is used twice is written out once.
class Value {
 public:
  Value(double number);

 private:
  friend struct Term;
  explicit Value(std::shared_ptr<const Term> term) : term_(std::move(term)) {}

  std::shared_ptr<const Term> term_;
};

class Input : public Value {
 public:
  explicit Input(std::string_view name);

  // The rows of this table.
  Value operator[](const Input& index) const;
};

class Seed {
 public:
  Seed(std::uint64_t number = 0);
  Seed(const Input& input) : value_(input) {}

 private:
  friend struct Term;

  Value value_;
};

// What can be stored. The codes and scales of `quantize` are one of these, and so cannot be computed with.
class Output {
 public:
  Output(Value value) : value_(std::move(value)) {}

 private:
  friend struct Term;

  Value value_;
};

// The first output is D.
std::string text(const std::vector<Output>& outputs);
template <class... More>
std::string text(const Output& d, const More&... more) {
  return text(std::vector<Output>{d, more...});
}

Value acc();
Value optional(const Input& input, double default_value);
// Any function of the language whose arguments are values.
Value call(std::string_view function, const std::vector<Value>& arguments);

Value operator-(const Value& x);
Value operator+(const Value& a, const Value& b);
Value operator-(const Value& a, const Value& b);
Value operator*(const Value& a, const Value& b);
Value operator/(const Value& a, const Value& b);
Value operator<(const Value& a, const Value& b);
Value operator<=(const Value& a, const Value& b);
Value operator>(const Value& a, const Value& b);
Value operator>=(const Value& a, const Value& b);
Value operator==(const Value& a, const Value& b);
Value operator!=(const Value& a, const Value& b);
Value pow(const Value& x, int exponent);

// One value for each block of x, which by default is all of it. Block::per_row() is axis=-1.
Value reduce(std::string_view reduction, const Value& x, Block block, bool keepdims);

// Only the names are repeated here. What they mean is in the language's one table.
// clang-format off
#define STILETTO_UNARY(name) inline Value name(const Value& x) { return call(#name, {x}); }
#define STILETTO_REDUCTION(name) \
  inline Value name(const Value& x, Block block = {}, bool keepdims = false) { return reduce(#name, x, block, keepdims); }
STILETTO_UNARY(abs) STILETTO_UNARY(exp) STILETTO_UNARY(log) STILETTO_UNARY(sqrt) STILETTO_UNARY(rsqrt)
STILETTO_UNARY(erf) STILETTO_UNARY(erfc) STILETTO_UNARY(mask)
STILETTO_UNARY(real) STILETTO_UNARY(imag) STILETTO_UNARY(conj)
STILETTO_UNARY(tanh) STILETTO_UNARY(tanh_grad)
STILETTO_UNARY(sigmoid) STILETTO_UNARY(sigmoid_grad)
STILETTO_UNARY(relu) STILETTO_UNARY(relu_grad)
STILETTO_UNARY(leaky_relu) STILETTO_UNARY(leaky_relu_grad)
STILETTO_UNARY(silu) STILETTO_UNARY(silu_grad)
STILETTO_UNARY(hardswish) STILETTO_UNARY(hardswish_grad)
STILETTO_UNARY(gelu) STILETTO_UNARY(gelu_grad)
STILETTO_UNARY(gelu_tanh) STILETTO_UNARY(gelu_tanh_grad)
STILETTO_REDUCTION(sum) STILETTO_REDUCTION(prod) STILETTO_REDUCTION(mean)
STILETTO_REDUCTION(max) STILETTO_REDUCTION(min) STILETTO_REDUCTION(amax)
#undef STILETTO_UNARY
#undef STILETTO_REDUCTION

inline Value leaky_relu(const Value& x, const Value& slope) { return call("leaky_relu", {x, slope}); }
// clang-format on
inline Value leaky_relu_grad(const Value& x, const Value& slope) { return call("leaky_relu_grad", {x, slope}); }
inline Value complex(const Value& a, const Value& b) { return call("complex", {a, b}); }
inline Value minimum(const Value& a, const Value& b) { return call("minimum", {a, b}); }
inline Value maximum(const Value& a, const Value& b) { return call("maximum", {a, b}); }
inline Value fma(const Value& a, const Value& b, const Value& c) { return call("fma", {a, b, c}); }
inline Value clamp(const Value& x, const Value& low, const Value& high) { return call("clamp", {x, low, high}); }
inline Value where(const Value& condition, const Value& a, const Value& b) { return call("where", {condition, a, b}); }

std::array<Value, 2> halves(const Value& x, std::optional<std::int64_t> block = {});
std::array<Value, 2> pairs(const Value& x);
std::vector<Value> split(const Value& x, const std::vector<std::int64_t>& widths);
// x[:, first:end]
Value columns(const Value& x, std::int64_t first, std::optional<std::int64_t> end = {});
Value join_halves(const Value& a, const Value& b, std::optional<std::int64_t> block = {});
inline Value join_pairs(const Value& a, const Value& b) { return call("join_pairs", {a, b}); }
inline Value concatenate(const std::vector<Value>& parts) { return call("concatenate", parts); }
inline Value tile(const Value& x, const Value& like) { return call("tile", {x, like}); }
Value spread(const Value& x, const Value& like, Block block);

inline Value row() { return call("row", {}); }
inline Value row(const Value& like) { return call("row", {like}); }
inline Value column() { return call("column", {}); }
inline Value column(const Value& like) { return call("column", {like}); }

Value uniform(const Value& like, const Seed& seed);
Value dropout(const Value& x, const Value& p, const Seed& seed);
Value cast(const Value& x, DataType type, std::optional<Rounding> rounding = {}, const std::optional<Seed>& seed = {});
// The scheme may have neither zero points nor a tensor scale.
Output quantize(const Value& x, const QuantizationScheme& scheme);

}  // namespace stiletto::symbolic
