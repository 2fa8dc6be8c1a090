// A problem as the list of what a call must pass. Validation, counts and lowering all walk this one list.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "epilogue/usage.h"
#include "problem/contraction.h"
#include "stiletto/problem.h"

namespace stiletto {

struct Slot {
  enum class Role {
    output,
    a,
    b,
    a_scales,
    a_zero_points,
    a_tensor_scale,
    a_order,
    a_positions,
    b_scales,
    b_zero_points,
    b_tensor_scale,
    b_order,
    b_positions,
    groups,
    gather,
    scatter,
    alpha,
    imaginary_alpha,  // Only of a complex product, as is that of beta.
    beta,
    imaginary_beta,
    c,
    input
  };

  enum class Batch {
    own,       // Tightly packed, each entry has its own. A call may still pass one source for all.
    optional,  // Tightly packed, all entries share it. A call may still pass one for each.
    none,      // The groups share it.
  };

  Role role;
  // How messages refer to it: a field of GemmArguments, such as "a.scales", "output 1" or "the input 'bias'".
  std::string label;
  DataType type = DataType::f32;  // For a number, the epilogue's precision.
  // Along which axes it varies. Outputs, vectors of indices, and scales that stay with their operand, are `full`.
  InputShape shape = InputShape::value;
  std::int64_t rows = 1, columns = 1;  // As stored: after a scatter, before a gather, and of the kept values.
  Layout layout = Layout::row_major;
  std::string input_name = {};
  // An axis that a call may leave out, as it may that of a reduction or an index.
  bool needs_row_axis = true, needs_column_axis = true;
  int pitch_multiple = 1;                    // Of the lines, when it is packed.
  std::optional<double> default_value = {};  // Of an optional input.
  bool is_seed = false;
  Batch batch = Batch::own;
  bool is_planar = false, has_pointers = false;
  // In a convolution, the shape with D's rank in which it may come, if it has one. A and B come in no other.
  Extents image = {};
  bool lies_as_image = false;  // When packed it has that shape, and `layout` is for that.

  bool is_block_scales() const { return role == Role::a_scales || role == Role::b_scales; }
  bool is_zero_points() const { return role == Role::a_zero_points || role == Role::b_zero_points; }
  bool is_tensor_scale() const { return role == Role::a_tensor_scale || role == Role::b_tensor_scale; }
  bool is_scale_of_sum() const { return (is_block_scales() || is_tensor_scale()) && shape != InputShape::full; }
  bool is_positions() const { return role == Role::a_positions || role == Role::b_positions; }
  bool is_of_groups() const { return role == Role::groups || role == Role::gather || role == Role::scatter; }
  bool is_matrix() const { return shape == InputShape::full || shape == InputShape::table; }
  bool varies_by_row() const { return is_matrix() || shape == InputShape::per_row; }
  bool varies_by_column() const { return is_matrix() || shape == InputShape::per_column; }
  bool is_batched() const { return batch == Batch::own && shape != InputShape::value; }
  bool is_in_pieces() const { return is_planar || has_pointers; }
  bool may_be_interleaved() const {
    return role == Role::a || role == Role::b || role == Role::c || role == Role::output ||
           (role == Role::input && is_matrix());
  }
};

// Whether A or B is complex.
bool has_complex_product(const GemmProblem& problem);

// All but the outputs, in the order of their roles, and the inputs in the problem's order. Blocks must be positive.
std::vector<Slot> source_slots(const GemmProblem& problem, const epilogue::Usage& usage);

std::vector<Slot> output_slots(const GemmProblem& problem, const epilogue::Graph& graph);

std::string label_of_output(std::size_t index, const GemmProblem& problem);
std::string label_of_input(std::string_view name);
std::string text_of(const Block& block);

// Gives scales for blocks of this shape the layout that a GEMM reads fastest.
void lay_out_as_scales(Slot& slot, const Block& block);

// That of a slot which lies as an image is for channels last, whatever its layout.
Storage packed_storage(const Slot& slot, std::int64_t batch_count);

// In bytes. A complex number needs only that of its parts, as in C++.
int least_alignment(DataType type);

// Throws Status::invalid_argument if no address space could hold that many.
std::int64_t packed_bytes(const Slot& slot, std::int64_t batch_count);

// The most that a checked view can span, so that sums of a few offsets cannot overflow.
inline constexpr std::int64_t max_tensor_bytes = (std::int64_t{1} << 60) - 1;

}  // namespace stiletto
