#pragma once

#include <complex>
#include <cstddef>
#include <optional>
#include <span>

#include "stiletto/arguments.h"

namespace stiletto {

// GemmArguments by reference, so that `gemm` and `apply` can hand on what they were passed without copying it.
struct Passed {
  Passed(const GemmArguments& all) : Passed(all.a, all.b, all.d, all) {}
  // `rest` is GemmArguments or GemmOptions, which have the other fields in common.
  template <class Rest>
  Passed(const OperandView& left, const OperandView& right, const TensorView& first_output, const Rest& rest)
      : a(left),
        b(right),
        c(rest.c),
        d(first_output),
        inputs(rest.inputs),
        extra_outputs(rest.extra_outputs),
        alpha(rest.alpha),
        beta(rest.beta),
        groups(rest.groups),
        gather(rest.gather),
        scatter(rest.scatter),
        c_pieces(rest.c_pieces),
        d_pieces(rest.d_pieces) {}
  // Without a product. There is at least one output.
  Passed(const Inputs& named, std::span<const TensorView> outputs)
      : a(nothing.a),
        b(nothing.b),
        c(nothing.c),
        d(outputs.front()),
        inputs(named),
        extra_outputs(outputs.subspan(1)),
        groups(nothing.groups),
        gather(nothing.gather),
        scatter(nothing.scatter),
        c_pieces(nothing.c_pieces),
        d_pieces(nothing.d_pieces) {}

  GemmArguments copy() const {
    return {a,      b,      c,       d,        alpha,   beta, inputs, {extra_outputs.begin(), extra_outputs.end()},
            groups, gather, scatter, c_pieces, d_pieces};
  }

  std::size_t output_count() const { return 1 + extra_outputs.size(); }
  const TensorView& output(std::size_t index) const { return index == 0 ? d : extra_outputs[index - 1]; }

  // Visits every tensor that is not an output.
  template <class Visit>
  void for_each_source(const Visit& visit) const {
    for (const OperandView* operand : {&a, &b}) {
      visit(operand->data);
      for (const auto* part :
           {&operand->scales, &operand->zero_points, &operand->tensor_scale, &operand->order, &operand->positions})
        if (*part) visit(**part);
    }
    if (c && beta != 0.0) visit(*c);
    for (const auto* indices : {&groups, &gather, &scatter})
      if (*indices) visit(**indices);
    for (const auto& [name, input] : inputs)
      if (const auto* view = std::get_if<TensorView>(&input)) visit(*view);
  }

  const OperandView &a, &b;
  const std::optional<TensorView>& c;
  const TensorView& d;
  const Inputs& inputs;
  std::span<const TensorView> extra_outputs;
  std::complex<double> alpha = 1, beta = 0;
  const std::optional<TensorView>&groups, &gather, &scatter;
  const Pieces &c_pieces, &d_pieces;

 private:
  static inline const GemmArguments nothing = {};
};

inline bool is_planar(const Pieces& pieces) {
  return pieces.imaginary != nullptr || pieces.imaginary_entries != nullptr;
}
inline bool has_pointers(const Pieces& pieces) { return pieces.entries != nullptr; }

}  // namespace stiletto
