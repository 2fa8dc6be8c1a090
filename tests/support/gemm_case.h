// A problem with its tensors, for tests:
//
//   GemmTensors tensors({.problem = problem, .spacing = Spacing::padded}, operation.device());
//   const reference::Verdict verdict = tensors.run_and_verify(operation);
//   EXPECT_TRUE(verdict.passed) << verdict.summary;
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "epilogue/parser.h"
#include "numeric/types.h"  // Before any test of a batch says `using enum DataType`, which makes its u64 ambiguous.
#include "reference/verify.h"
#include "stiletto/stiletto.h"
#include "support/case_description.h"
#include "support/guarded_tensor.h"
#include "tensor/fill.h"

namespace stiletto {

// Every gap holds NaN, and so does each output unless it is C, and all that is not to be used: the other triangle, and
// what belongs to no group. Nothing here compiles a kernel: values are made and checked on the host. The same case has
// the same values on any device.
class GemmTensors {
 public:
  GemmTensors(const GemmCase& gemm, Device device);

  const GemmArguments& arguments() const { return arguments_; }

  // The inputs on the host. A test may change them, and then send them to the addresses of `arguments`.
  const GemmArguments& originals() const { return originals_; }
  void upload_inputs();

  // All of them.
  void reset_output();

  // An output as it is now, on the host; 0 is D. Here and below, wait for any stream but the default one first.
  TensorView result(std::size_t output = 0);

  // The bytes of all outputs as they are now, with the gaps between their elements.
  std::string result_bytes();

  // Checks every output, what of it was not to be written, and the memory around it.
  reference::Verdict verify(reference::Accumulation accumulation);
  reference::Verdict verify(const Operation& operation);

  // With poisoned outputs, and a poisoned workspace of just the size that the operation asks for.
  reference::Verdict run_and_verify(const Operation& operation);

 private:
  enum class Batch { none, optional, own };
  struct Placed {
    TensorView view;
    Pieces pieces;
  };
  // Whether the part, 0 or 1, of element (entry, row, column) is not to be used.
  using IsUnused = std::function<bool(std::int64_t, std::int64_t, std::int64_t, int)>;

  bool is_whole() const;
  Distribution scales() const;
  Distribution elements() const;
  Distribution elements_of_operand(DataType type) const;
  Distribution values_of(const EpilogueInput& input) const;

  Extents shape_of(std::int64_t rows, std::int64_t columns, Batch batch);
  Batch batch_of_rows() const;
  std::optional<Extents> image_for(std::int64_t rows, std::int64_t columns) const;
  std::pair<TensorView, std::int64_t> arrange(DataType type, const Extents& shape, Layout layout);
  GuardedTensor make_matrix(const Operand& operand, const Extents& shape, bool is_output);
  GuardedTensor make_image(DataType type, const Extents& shape, Layout layout, bool is_output);
  GuardedTensor make_output(const OutputDescription& output);
  GuardedTensor make_input(DataType type, const Extents& shape, Layout layout, const Distribution& values);
  GuardedTensor make_indices(DataType type, const Extents& shape, const std::vector<double>& values);
  Placed placed(const TensorView& memory, const Operand& operand);
  TensorView joined(const TensorView& memory, const Operand& operand);
  void fill_matrix(const GuardedTensor& memory, const Operand& operand, const Distribution& values,
                   const IsUnused& is_unused);

  std::vector<double> random_groups();
  void make_hostile(std::vector<double>& indices, std::int64_t limit);
  void add_groups();
  IsUnused unused_in_operand(bool is_a) const;
  void add_operand(bool is_a);
  void add_scales(bool is_a, std::int64_t rows, std::int64_t columns, Batch batch);
  void add_positions(bool is_a, const TensorView& values_kept);
  void add_epilogue_input(const EpilogueInput& input);
  void find_indices_and_seeds(const epilogue::Graph& graph);
  void add_c_and_outputs();

  GemmCase gemm_;
  Device device_;
  Dice dice_;
  std::vector<GuardedTensor> inputs_, outputs_;
  std::vector<std::shared_ptr<void>> pointer_arrays_;
  std::vector<Tensor> joined_;
  GemmArguments arguments_, originals_;
  std::map<std::pair<reference::Accumulation, std::size_t>, std::optional<reference::Verdict>> verdicts_;
};

}  // namespace stiletto
