// What to compute. A problem holds no pointers, so it can be compared, printed and planned before any memory exists.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "stiletto/block.h"
#include "stiletto/convolution.h"
#include "stiletto/data_type.h"
#include "stiletto/groups.h"
#include "stiletto/structure.h"
#include "stiletto/tensor.h"

namespace stiletto {

struct BlockScales {
  Block block = {};
  Layout layout = Layout::row_major;
  DataType type = DataType::f32;
  bool operator==(const BlockScales&) const = default;
};

struct Operand {
  DataType type = DataType::f32;
  Layout layout = Layout::row_major;
  std::optional<BlockScales> scales = {};
  // As in OperandView. Both need scales, and zero points share their blocks and layout.
  std::optional<DataType> zero_point_type = {};
  bool has_tensor_scale = false;
  Form form = {};
  // Whether it has the `positions` and the `order` of an OperandView, and which Pieces.
  bool is_sparse = false, is_reordered = false;
  bool is_planar = false, has_pointers = false;
  bool operator==(const Operand&) const = default;
};

// How an epilogue's input spreads over the M x N result.
enum class InputShape {
  value,       // A number that is passed by value.
  scalar,      // [] in memory.
  per_column,  // [N]: a bias.
  per_row,     // [M, 1]
  full,        // [M, N]
  table,       // [rows, N], whose rows the epilogue looks up by an index.
};

struct EpilogueInput {
  std::string name;
  DataType type = DataType::f32;
  InputShape shape = InputShape::value;
  Layout layout = Layout::row_major;
  // A table's rows; and the columns of an input that has not N of them, such as one that follows a gate. 0 means M or
  // N.
  std::int64_t rows = 0, columns = 0;
  bool operator==(const EpilogueInput&) const = default;
};

// D = epilogue(alpha * A * B + beta * C) for each entry of a batch. A is M x K, B is K x N, C and D are M x N.
struct GemmProblem {
  std::int64_t m = 0, n = 0, k = 0;
  std::int64_t batch_count = 1;
  Operand a = {}, b = {};
  std::optional<Operand> c = {};
  Operand d = {};
  // Text such as "gelu_tanh(acc + bias)". Empty means "acc".
  std::string epilogue = {};
  std::vector<EpilogueInput> inputs = {};
  // Types and layouts for the outputs after D, if they are not to be those that `outputs_of` gives. An output that the
  // text casts has that type, a reduction has F32 or F64, and any other has the type given here, or else D's.
  std::vector<Operand> extra_outputs = {};
  // False for an epilogue by itself, which has no `acc`. K is then 0, and A and B mean nothing.
  bool has_product = true;
  // Lets FP8 sums stay in the tensor cores' narrower accumulator for all of K. No effect under scales that vary along
  // K.
  bool fast_accumulation = false;
  // Makes a row's bits independent of M, of its place in the matrix and of the plan, at some cost for few rows.
  bool batch_invariant = false;
  Math math = Math::standard;
  std::optional<Groups> groups = {};
  // For a structured D: adds the transpose of alpha * A * B, which is conjugated if D is Hermitian.
  bool adds_transpose = false;
  // M and N are then the epilogue's rows and columns, K is the length of one sum, and the layouts are those of images.
  std::optional<Convolution> convolution = {};
  bool operator==(const GemmProblem&) const = default;
};

// One output of an epilogue, for one entry of the batch. `quantize` gives two: its codes, and then their scales.
struct OutputDescription {
  DataType type = DataType::f32;
  std::int64_t rows = 1, columns = 1;
  // A reduction takes its axis away, as in NumPy. A call may pass such an output with or without that axis.
  bool has_row_axis = true, has_column_axis = true;
  // Any strides will do. These are the ones that the problem asks for, or for scales those that a GEMM reads fastest.
  std::int64_t row_stride = 0, column_stride = 0, batch_stride = 0;
  std::optional<Block> scale_block = {};  // Set for codes.
  bool has_batch_axis = true;             // False where groups share its rows.
};

// D comes first. Throws if the problem is invalid.
std::vector<OutputDescription> outputs_of(const GemmProblem& problem);

}  // namespace stiletto
