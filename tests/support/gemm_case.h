// A problem with its tensors, for tests:
//
//   GemmTensors tensors({.problem = problem, .spacing = Spacing::padded}, operation.device());
//   const reference::Verdict verdict = tensors.run_and_verify(operation);
//   EXPECT_TRUE(verdict.passed) << verdict.summary;
#pragma once

#include <fmt/core.h>

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "reference/verify.h"
#include "stiletto/stiletto.h"
#include "support/guarded_tensor.h"
#include "tensor/fill.h"

namespace stiletto {

// Whole numbers, with scales in halves, must give exact sums. Positive ones are the worst for a truncating accumulator.
enum class Numbers { whole, positive_whole, gaussian, positive };

struct GemmCase {
  GemmProblem problem;
  double alpha = 1, beta = 0;
  Numbers numbers = Numbers::whole;
  Spacing spacing = Spacing::packed;
  bool d_is_c = false;           // The problem's c must equal its d.
  bool shares_operands = false;  // Some inputs, chosen at random, serve the whole batch.
  std::uint64_t seed = 0;
};

// Such as "fe4m3:row/1x128:column".
inline std::string describe(const Operand& operand) {
  const auto order = [](Layout layout) { return layout == Layout::row_major ? "row" : "column"; };
  const auto side = [](std::int64_t size) { return size == Block::whole ? "all" : std::to_string(size); };
  std::string elements = fmt::format("{}:{}", name_of(operand.type), order(operand.layout));
  if (!operand.scales) return elements;
  const BlockScales& scales = *operand.scales;
  return fmt::format("{}/{}x{}:{}", elements, side(scales.block.rows), side(scales.block.columns),
                     order(scales.layout));
}

inline std::string describe(const GemmCase& gemm) {
  const GemmProblem& problem = gemm.problem;
  std::string text = fmt::format("m={} n={} k={} batch={}{} A={} B={} C={} D={} alpha={:.3g} beta={:.3g}{} {} {}",
                                 problem.m, problem.n, problem.k, problem.batch_count,
                                 gemm.shares_operands ? "(shared)" : "", describe(problem.a), describe(problem.b),
                                 gemm.d_is_c ? "D"
                                 : problem.c ? describe(*problem.c)
                                             : "none",
                                 describe(problem.d), gemm.alpha, gemm.beta, problem.fast_accumulation ? " fast" : "",
                                 std::array{"whole", "positive_whole", "gaussian", "positive"}[int(gemm.numbers)],
                                 std::array{"packed", "padded", "odd"}[int(gemm.spacing)]);
  if (problem.batch_invariant) text += " invariant";
  if (!problem.epilogue.empty()) text += fmt::format(" '{}'", problem.epilogue);
  for (const EpilogueInput& input : problem.inputs)
    text += fmt::format(" {}={}{}", input.name, describe(Operand{input.type, input.layout}),
                        std::array{"", "[]", "[n]", "[m,1]", "[m,n]"}[int(input.shape)]);
  return text;
}

// Every gap holds NaN, and so does D unless it is C. Nothing here compiles a kernel: values are made and checked on the
// host. The same case has the same values on any device.
class GemmTensors {
 public:
  GemmTensors(const GemmCase& gemm, Device device) : gemm_(gemm), device_(device), dice_(gemm.seed) {
    const GemmProblem& problem = gemm.problem;
    arguments_ = originals_ = {.alpha = gemm.alpha, .beta = gemm.beta};
    add_operand(problem.a, problem.m, problem.k, arguments_.a, originals_.a);
    add_operand(problem.b, problem.k, problem.n, arguments_.b, originals_.b);
    for (const EpilogueInput& input : problem.inputs) add_epilogue_input(input);
    if (problem.c && !gemm.d_is_c) {
      // C is not to be read under a beta of 0, so then it stays NaN.
      const GuardedTensor c = make_input(problem.c->type, shape_of(problem.m, problem.n), problem.c->layout,
                                         gemm.beta != 0 ? std::optional(elements()) : std::nullopt);
      arguments_.c = c.view();
      originals_.c = c.original();
    }
    tensors_.push_back(make_tensor(problem.d.type, shape_of(problem.m, problem.n, true), problem.d.layout, true));
    arguments_.d = d().view();
    if (gemm.d_is_c) {
      if (gemm.beta != 0) fill(d().original(), elements(), dice_.seed());
      arguments_.c = d().view();
      originals_.c = d().original();
    }
    reset_output();
  }

  const GemmArguments& arguments() const { return arguments_; }

  void reset_output() { d().upload(); }

  // D as it is now, on the host. Wait for any stream but the default one first.
  TensorView result() { return d().download(); }

  // Checks D, and the memory around it.
  reference::Verdict verify(reference::Accumulation accumulation) {
    originals_.d = result();
    // Many operations give the same bits, and the reference takes far longer than any of them.
    const ByteSpan span = byte_span(originals_.d);
    const std::string_view bits(static_cast<const char*>(originals_.d.data) + span.begin, span.size());
    std::optional<reference::Verdict>& known = verdicts_[{accumulation, std::hash<std::string_view>()(bits)}];
    if (!known) known = reference::verify(gemm_.problem, originals_, accumulation);
    const reference::Verdict verdict = *known;
    const std::string stray = d().stray_writes();
    return stray.empty() ? verdict : reference::Verdict{false, "D has " + stray + "; " + verdict.summary};
  }
  reference::Verdict verify(const Operation& operation) {
    return verify(operation.kernel().tensor_cores ? reference::Accumulation::tensor_cores
                                                  : reference::Accumulation::f32);
  }

  // With a poisoned output, and a poisoned workspace of just the size that the operation asks for.
  reference::Verdict run_and_verify(const Operation& operation) {
    reset_output();
    const std::size_t bytes = operation.workspace_bytes(arguments_);
    if (bytes == 0) {
      operation.run(arguments_);
      return verify(operation);
    }
    GuardedTensor workspace({nullptr, DataType::e4m3, {static_cast<std::int64_t>(bytes)}, {1}, device_}, 0, true);
    workspace.upload();
    operation.run(arguments_, nullptr, {workspace.view().data, bytes});
    workspace.download();
    const std::string stray = workspace.stray_writes();
    return stray.empty() ? verify(operation) : reference::Verdict{false, "the workspace has " + stray};
  }

 private:
  GuardedTensor& d() { return tensors_.back(); }

  bool is_whole() const { return gemm_.numbers == Numbers::whole || gemm_.numbers == Numbers::positive_whole; }
  Distribution scales() const { return {Distribution::Kind::uniform, 0.5, 2, is_whole() ? 1 : -1}; }
  Distribution elements() const {
    return std::array{Distribution::whole_numbers(-3, 3), Distribution::whole_numbers(0, 5),
                      Distribution::gaussian(0, 1), Distribution::uniform(0, 1)}[int(gemm_.numbers)];
  }

  // A shared tensor has either no batch axis, or one of length 1.
  Extents shape_of(std::int64_t rows, std::int64_t columns, bool is_output = false) {
    const bool shared = gemm_.problem.batch_count == 1 || (gemm_.shares_operands && !is_output && dice_.one_in(2));
    if (!shared) return {gemm_.problem.batch_count, rows, columns};
    return gemm_.shares_operands && dice_.one_in(2) ? Extents{1, rows, columns} : Extents{rows, columns};
  }

  GuardedTensor make_tensor(DataType type, const Extents& shape, Layout layout, bool has_guard_bands) {
    // A few well-placed tensors among odd ones give the mixtures in which only a part is repacked.
    const Spacing spacing = gemm_.spacing == Spacing::odd && dice_.one_in(3) ? Spacing::padded : gemm_.spacing;
    const Extents strides = spaced_strides(type, shape, layout, spacing, dice_);
    const std::int64_t offset = spacing == Spacing::odd && dice_.one_in(2) ? dice_.between(1, 7) : 0;
    return {{nullptr, type, shape, strides, device_}, offset, has_guard_bands};
  }

  GuardedTensor make_input(DataType type, const Extents& shape, Layout layout, std::optional<Distribution> values) {
    const GuardedTensor& tensor = tensors_.emplace_back(make_tensor(type, shape, layout, false));
    const std::uint64_t seed = dice_.seed();
    if (values) fill(tensor.original(), *values, seed);
    tensor.upload();
    return tensor;
  }

  void add_operand(const Operand& operand, std::int64_t rows, std::int64_t columns, OperandView& argument,
                   OperandView& original) {
    const GuardedTensor data = make_input(operand.type, shape_of(rows, columns), operand.layout, elements());
    argument = data.view();
    original = data.original();
    if (!operand.scales) return;
    const auto [block, layout, type] = *operand.scales;
    const auto count = [](std::int64_t length, std::int64_t side) {
      return side == Block::whole ? 1 : divide_up(length, side);
    };
    const GuardedTensor block_scales =
        make_input(type, shape_of(count(rows, block.rows), count(columns, block.columns)), layout, scales());
    argument = {data.view(), block_scales.view(), block};
    original = {data.original(), block_scales.original(), block};
  }

  void add_epilogue_input(const EpilogueInput& input) {
    if (input.shape == InputShape::value) {
      arguments_.inputs[input.name] = originals_.inputs[input.name] = is_whole() ? 3.0 : 0.7;
      return;
    }
    const bool has_rows = input.shape == InputShape::per_row || input.shape == InputShape::full;
    const bool has_columns = input.shape == InputShape::per_column || input.shape == InputShape::full;
    Extents shape = shape_of(has_rows ? gemm_.problem.m : 1, has_columns ? gemm_.problem.n : 1);
    if (!has_rows && shape.rank() == 2) shape = has_columns ? Extents{gemm_.problem.n} : Extents{};
    const GuardedTensor tensor = make_input(input.type, shape, input.layout, elements());
    arguments_.inputs[input.name] = tensor.view();
    originals_.inputs[input.name] = tensor.original();
  }

  GemmCase gemm_;
  Device device_;
  Dice dice_;
  std::vector<GuardedTensor> tensors_;  // D comes last.
  GemmArguments arguments_, originals_;
  std::map<std::pair<reference::Accumulation, std::size_t>, std::optional<reference::Verdict>> verdicts_;
};

}  // namespace stiletto
