#pragma once

#include <optional>
#include <span>

#include "stiletto/arguments.h"

namespace stiletto {

// GemmArguments by reference, so that `gemm` and `apply` can hand on what they were passed without copying it.
struct Passed {
  Passed(const GemmArguments& all) : Passed(all.a, all.b, all.c, all.d, all.inputs, all.extra_outputs) {
    alpha = all.alpha;
    beta = all.beta;
  }
  Passed(const OperandView& left, const OperandView& right, const std::optional<TensorView>& addend,
         const TensorView& first_output, const Inputs& named, std::span<const TensorView> other_outputs)
      : a(left), b(right), c(addend), d(first_output), inputs(named), extra_outputs(other_outputs) {}

  GemmArguments copy() const { return {a, b, c, d, alpha, beta, inputs, {extra_outputs.begin(), extra_outputs.end()}}; }

  std::size_t output_count() const { return 1 + extra_outputs.size(); }
  const TensorView& output(std::size_t index) const { return index == 0 ? d : extra_outputs[index - 1]; }

  // Visits every tensor that is not an output.
  template <class Visit>
  void for_each_source(const Visit& visit) const {
    for (const OperandView* operand : {&a, &b}) {
      visit(operand->data);
      for (const auto* part : {&operand->scales, &operand->zero_points, &operand->tensor_scale})
        if (*part) visit(**part);
    }
    if (c && beta != 0.0) visit(*c);
    for (const auto& [name, input] : inputs)
      if (const auto* view = std::get_if<TensorView>(&input)) visit(*view);
  }

  const OperandView &a, &b;
  const std::optional<TensorView>& c;
  const TensorView& d;
  const Inputs& inputs;
  std::span<const TensorView> extra_outputs;
  std::complex<double> alpha = 1, beta = 0;
};

}  // namespace stiletto
