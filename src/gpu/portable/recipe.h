// Which instruction multiplies a contraction's operands, and what must be done to them before the kernel can read them.
#pragma once

#include <string_view>
#include <vector>

#include "gpu/launch.h"
#include "prepare/preparation.h"

namespace stiletto::gpu::portable {

// A family of instructions. All but `f32`, which is FMA, belong to the tensor cores.
enum class Unit { f64, f32, tf32, f16, bf16, fp8, int8, bits };

// Of the values that it multiplies; and of K in one dense instruction of the tensor cores.
int bits_of(Unit unit);
inline int slice_depth(Unit unit) { return 256 / bits_of(unit); }

// Those of a convolution are in kernels/portable/window_loader.cuh.
enum class Loader { panel, window, element };

// How the kernel finds one operand.
struct Reading {
  DataType multiplied_as;
  bool widens;      // It converts narrower codes in registers.
  bool k_major;     // It copies lines that run along K.
  bool is_aligned;  // As in OperandArguments. If not, it copies the elements one by one.
  Loader loader = Loader::panel;
  DataType panel_type = {};  // That of the codes, unless the loader converts them.
};

struct Recipe {
  prepare::Preparation preparation;
  Unit unit;
  Reading a, b;
  std::string_view suffix;  // Of the plans' names.

  bool is_sparse() const { return preparation.contraction().a.positions || preparation.contraction().b.positions; }
  int instruction_depth() const { return (is_sparse() ? 2 : 1) * slice_depth(unit); }
};

// At least one. Under `batch_invariant` they all give the same bits.
std::vector<Recipe> recipes_for(const Contraction& contraction, const Target& target, const PlanOptions& options);

// The blocks that an operand's scales and zero points share, or null.
const Scales* blocks_of(const Source& source);

}  // namespace stiletto::gpu::portable
