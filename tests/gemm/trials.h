// Operations with their tensors, gathered so that all of their kernels can be compiled at once.
#pragma once

#include <gtest/gtest.h>

#include <deque>
#include <string>
#include <vector>

#include "library/precompile.h"
#include "support/gemm_case.h"

namespace stiletto {

inline constexpr Operand bf16_rows = {DataType::bf16}, bf16_columns = {DataType::bf16, Layout::column_major};
inline constexpr Operand blockwise_a = {DataType::e4m3, Layout::row_major, BlockScales{{1, 128}, Layout::column_major}};
inline constexpr Operand blockwise_b = {DataType::e4m3, Layout::column_major,
                                        BlockScales{{128, 128}, Layout::column_major}};

// All that a view with positive strides spans, on any device. Wait for any stream but the default one first.
inline std::string bytes_of(const TensorView& view) {
  std::string bytes(byte_span(view).size(), '\0');
  copy_bytes(view.data, view.device, bytes.data(), Device::host(), bytes.size());
  return bytes;
}

class Trials {
 public:
  void add(const GemmCase& gemm, const std::vector<Operation>& operations) {
    ASSERT_FALSE(operations.empty()) << describe(gemm);
    GemmTensors& tensors = tensors_.emplace_back(gemm, operations.front().device());
    for (const Operation& operation : operations) {
      trials_.push_back({&tensors, describe(gemm) + " on " + operation.name()});
      operations_.push_back(operation);
      arguments_.push_back(tensors.arguments());
    }
  }

  // Calls check(operation, tensors) for each.
  template <class Check>
  void for_each(const Check& check) {
    precompile(operations_, arguments_);
    for (std::size_t index = 0; index < trials_.size(); ++index) {
      SCOPED_TRACE(trials_[index].label);
      check(operations_[index], *trials_[index].tensors);
    }
  }

  // The first call has a poisoned workspace, and the second whatever the pool hands out.
  void expect_right_and_repeatable() {
    for_each([](const Operation& operation, GemmTensors& tensors) {
      const reference::Verdict verdict = tensors.run_and_verify(operation);
      EXPECT_TRUE(verdict.passed) << verdict.summary;
      const std::string first = tensors.result_bytes();
      tensors.reset_output();
      operation.run(tensors.arguments());
      EXPECT_TRUE(tensors.result_bytes() == first) << "a second call gave other bits";
    });
  }

 private:
  struct Trial {
    GemmTensors* tensors;
    std::string label;
  };

  std::deque<GemmTensors> tensors_;
  std::vector<Trial> trials_;
  std::vector<Operation> operations_;
  std::vector<GemmArguments> arguments_;
};

}  // namespace stiletto
