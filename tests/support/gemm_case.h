// A problem with its tensors, for tests:
//
//   GemmTensors tensors({.problem = problem, .spacing = Spacing::padded}, operation.device());
//   const reference::Verdict verdict = tensors.run_and_verify(operation);
//   EXPECT_TRUE(verdict.passed) << verdict.summary;
#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "epilogue/parser.h"
#include "reference/verify.h"
#include "stiletto/stiletto.h"
#include "support/case_description.h"
#include "support/guarded_tensor.h"
#include "tensor/fill.h"

namespace stiletto {

// Every gap holds NaN, and so does each output unless it is C. Nothing here compiles a kernel: values are made and
// checked on the host. The same case has the same values on any device.
class GemmTensors {
 public:
  GemmTensors(const GemmCase& gemm, Device device) : gemm_(gemm), device_(device), dice_(gemm.seed) {
    const GemmProblem& problem = gemm.problem;
    arguments_ = originals_ = {.alpha = gemm.alpha, .beta = gemm.beta};
    if (problem.has_product) {
      add_operand(problem.a, problem.m, problem.k, arguments_.a, originals_.a);
      add_operand(problem.b, problem.k, problem.n, arguments_.b, originals_.b);
    }
    if (!problem.inputs.empty()) find_indices_and_seeds(epilogue::parse(problem));
    for (const EpilogueInput& input : problem.inputs) add_epilogue_input(input);
    if (problem.c && !gemm.d_is_c) {
      // C is not to be read under a beta of 0, so then it stays NaN.
      const GuardedTensor c = make_input(problem.c->type, shape_of(problem.m, problem.n), problem.c->layout,
                                         gemm.beta != 0 ? std::optional(elements()) : std::nullopt);
      arguments_.c = c.view();
      originals_.c = c.original();
    }
    for (const OutputDescription& output : outputs_of(problem)) outputs_.push_back(make_output(output));
    const GuardedTensor& d = outputs_.front();
    arguments_.d = d.view();
    for (std::size_t index = 1; index < outputs_.size(); ++index)
      arguments_.extra_outputs.push_back(outputs_[index].view());
    if (gemm.d_is_c) {
      if (gemm.beta != 0) fill(d.original(), elements(), dice_.seed());
      arguments_.c = d.view();
      originals_.c = d.original();
    }
    reset_output();
  }

  const GemmArguments& arguments() const { return arguments_; }

  // All of them.
  void reset_output() {
    for (const GuardedTensor& output : outputs_) output.upload();
  }

  // An output as it is now, on the host; 0 is D. Here and below, wait for any stream but the default one first.
  TensorView result(std::size_t output = 0) { return outputs_.at(output).download(); }

  // The bytes of all outputs as they are now, with the gaps between their elements.
  std::string result_bytes() {
    std::string bytes;
    for (GuardedTensor& output : outputs_) {
      const TensorView view = output.download();
      const ByteSpan span = byte_span(view);
      bytes.append(static_cast<const char*>(view.data) + span.begin, span.size());
    }
    return bytes;
  }

  // Checks every output, and the memory around it.
  reference::Verdict verify(reference::Accumulation accumulation) {
    // Many operations give the same bits, and the reference takes far longer than any of them.
    std::optional<reference::Verdict>& known = verdicts_[{accumulation, std::hash<std::string>()(result_bytes())}];
    if (!known) {
      originals_.d = result();
      originals_.extra_outputs.clear();
      for (std::size_t index = 1; index < outputs_.size(); ++index) originals_.extra_outputs.push_back(result(index));
      known = reference::verify(gemm_.problem, originals_, accumulation);
    }
    for (std::size_t index = 0; index < outputs_.size(); ++index) {
      const std::string name = index == 0 ? "D" : fmt::format("output {}", index);
      if (const std::string stray = outputs_[index].stray_writes(); !stray.empty())
        return {false, fmt::format("{} has {}; {}", name, stray, known->summary)};
    }
    return *known;
  }
  reference::Verdict verify(const Operation& operation) {
    return verify(operation.kernel().tensor_cores ? reference::Accumulation::tensor_cores
                                                  : reference::Accumulation::f32);
  }

  // With poisoned outputs, and a poisoned workspace of just the size that the operation asks for.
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

  struct Arrangement {
    Extents strides;
    std::int64_t offset;
  };

  Arrangement arrange(DataType type, const Extents& shape, Layout layout) {
    // A few well-placed tensors among odd ones give the mixtures in which only a part is repacked.
    const Spacing spacing = gemm_.spacing == Spacing::odd && dice_.one_in(3) ? Spacing::padded : gemm_.spacing;
    const Extents strides = spaced_strides(type, shape, layout, spacing, dice_);
    return {strides, spacing == Spacing::odd && dice_.one_in(2) ? dice_.between(1, 7) : 0};
  }

  GuardedTensor make_output(const OutputDescription& output) {
    const Extents shape = shape_of(output.rows, output.columns, true);
    const bool by_columns = output.row_stride == 1 && output.column_stride != 1;
    auto [strides, offset] = arrange(output.type, shape, by_columns ? Layout::column_major : Layout::row_major);
    if (gemm_.spacing == Spacing::packed) {
      strides[-1] = output.column_stride;
      strides[-2] = output.row_stride;
      if (shape.rank() == 3) strides[0] = output.batch_stride;
    }
    // A reduction's output may come with or without the axes that it took away.
    const bool keeps_axes = (output.has_row_axis && output.has_column_axis) || dice_.one_in(2);
    const auto kept = [&](const Extents& all) {
      std::vector<std::int64_t> values(all.begin(), all.end() - 2);
      if (keeps_axes || output.has_row_axis) values.push_back(all[-2]);
      if (keeps_axes || output.has_column_axis) values.push_back(all[-1]);
      return Extents(values);
    };
    return {{nullptr, output.type, kept(shape), kept(strides), device_}, offset, true};
  }

  GuardedTensor make_input(DataType type, const Extents& shape, Layout layout, std::optional<Distribution> values) {
    const auto [strides, offset] = arrange(type, shape, layout);
    const GuardedTensor& tensor =
        inputs_.emplace_back(TensorView{nullptr, type, shape, strides, device_}, offset, false);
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

  // Indices stay inside their tables, and seeds are whole, unless the case says otherwise.
  void find_indices_and_seeds(const epilogue::Graph& graph) {
    std::map<std::string, std::int64_t> limits;
    for (const epilogue::Node& node : graph.nodes) {
      if (const auto* lookup = std::get_if<epilogue::Lookup>(&node)) {
        const std::int64_t last = graph.inputs[lookup->table].rows - 1;
        std::int64_t& limit = limits.emplace(graph.inputs[lookup->index].name, last).first->second;
        limit = std::min(limit, last);
      } else if (const auto* random = std::get_if<epilogue::Random>(&node); random && random->seed_input) {
        gemm_.distributions.emplace(graph.inputs[*random->seed_input].name, Distribution::whole_numbers(5, 100));
      }
    }
    for (const auto& [name, last] : limits)
      gemm_.distributions.emplace(name, Distribution::whole_numbers(0, static_cast<int>(last)));
  }

  Distribution values_of(const EpilogueInput& input) const {
    if (gemm_.distributions.contains(input.name)) return gemm_.distributions.at(input.name);
    if (input.shape == InputShape::value) return Distribution::constant(is_whole() ? 3 : 0.7);
    return input.type == DataType::ue8m0 || input.type == DataType::ue4m3 ? scales() : elements();
  }

  void add_epilogue_input(const EpilogueInput& input) {
    using enum InputShape;
    if (gemm_.left_out.contains(input.name)) return;
    if (input.shape == value) {
      arguments_.inputs[input.name] = originals_.inputs[input.name] = values_of(input).first;
      return;
    }
    const bool has_rows = input.shape != scalar && input.shape != per_column;
    const bool has_columns = input.shape != scalar && input.shape != per_row;
    const std::int64_t rows = input.rows != 0 ? input.rows : gemm_.problem.m;
    const std::int64_t columns = input.columns != 0 ? input.columns : gemm_.problem.n;
    Extents shape = shape_of(has_rows ? rows : 1, has_columns ? columns : 1);
    if (!has_rows && shape.rank() == 2) shape = has_columns ? Extents{columns} : Extents{};
    const GuardedTensor tensor = make_input(input.type, shape, input.layout, values_of(input));
    arguments_.inputs[input.name] = tensor.view();
    originals_.inputs[input.name] = tensor.original();
  }

  GemmCase gemm_;
  Device device_;
  Dice dice_;
  std::vector<GuardedTensor> inputs_, outputs_;
  GemmArguments arguments_, originals_;
  std::map<std::pair<reference::Accumulation, std::size_t>, std::optional<reference::Verdict>> verdicts_;
};

}  // namespace stiletto
