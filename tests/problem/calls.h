#pragma once

#include <cstdint>

#include "stiletto/arguments.h"
#include "stiletto/problem.h"

namespace stiletto {

// Lowering never reads memory, so views can lie at made-up addresses, far apart.
inline void* address(std::intptr_t region, std::intptr_t offset = 0) {
  return reinterpret_cast<void*>((region << 40) + offset);  // NOLINT(performance-no-int-to-ptr)
}

// Tightly packed arguments, made without any help from the code under test.
inline GemmArguments packed_arguments(const GemmProblem& problem) {
  std::intptr_t region = 0;
  const auto view = [&](DataType type, const Extents& shape, Layout layout) {
    return packed_view(address(++region), type, shape, layout);
  };
  const auto operand = [&](const Operand& declared, std::int64_t rows, std::int64_t columns) {
    const TensorView data = view(declared.type, {problem.batch_count, rows, columns}, declared.layout);
    if (!declared.scales) return OperandView(data);
    const auto count = [](std::int64_t size, std::int64_t side) {
      return side == Block::whole ? 1 : (size + side - 1) / side;
    };
    const auto& [block, layout, type] = *declared.scales;
    const Extents shape = {problem.batch_count, count(rows, block.rows), count(columns, block.columns)};
    return OperandView(data, view(type, shape, layout), block);
  };

  GemmArguments arguments{.a = operand(problem.a, problem.m, problem.k),
                          .b = operand(problem.b, problem.k, problem.n),
                          .d = operand(problem.d, problem.m, problem.n).data};
  if (problem.c) {
    arguments.c = operand(*problem.c, problem.m, problem.n).data;
    arguments.beta = 1;
  }
  for (const auto& [name, type, shape, layout, rows, columns] : problem.inputs) {
    const std::int64_t width = columns != 0 ? columns : problem.n;
    auto& input = arguments.inputs[name];
    switch (shape) {
      case InputShape::value: input = 0.5; break;
      case InputShape::scalar: input = view(type, {}, layout); break;
      case InputShape::per_column: input = view(type, {width}, layout); break;
      case InputShape::per_row: input = view(type, {problem.m, 1}, layout); break;
      case InputShape::full: input = view(type, {problem.batch_count, problem.m, width}, layout); break;
      case InputShape::table: input = view(type, {rows, width}, layout); break;
    }
  }
  return arguments;
}

// It has one of everything, and no two sizes alike.
inline GemmProblem rich_problem() {
  return {.m = 130,
          .n = 192,
          .k = 300,
          .batch_count = 2,
          .a = {DataType::e4m3, Layout::row_major, BlockScales{Block::per_row()}},
          .b = {DataType::e5m2, Layout::column_major, BlockScales{{128, 32}}},
          .c = Operand{DataType::bf16},
          .d = {DataType::bf16},
          .epilogue = "acc * alpha + bias",
          .inputs = {{"bias", DataType::f16, InputShape::per_column}, {"alpha"}}};
}

}  // namespace stiletto
