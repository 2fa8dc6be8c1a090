// A problem as the list of what a call must pass. Validation, counts and lowering all walk this one list.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "problem/contraction.h"
#include "stiletto/problem.h"

namespace stiletto {

struct Slot {
  enum class Role {
    d,
    a,
    b,
    a_scales,
    a_zero_points,
    a_tensor_scale,
    b_scales,
    b_zero_points,
    b_tensor_scale,
    alpha,
    beta,
    c,
    input
  };

  Role role;
  // How messages refer to it: a field of GemmArguments, such as "a.scales", or "the input 'bias'".
  std::string label;
  DataType type = DataType::f32;
  // Along which axes it varies. Only what is `full` varies along both; scales that stay with their operand are.
  InputShape shape = InputShape::value;
  std::int64_t rows = 1, columns = 1;
  Layout layout = Layout::row_major;
  std::string input_name = {};

  bool is_block_scales() const { return role == Role::a_scales || role == Role::b_scales; }
  bool is_zero_points() const { return role == Role::a_zero_points || role == Role::b_zero_points; }
  bool is_tensor_scale() const { return role == Role::a_tensor_scale || role == Role::b_tensor_scale; }
  bool varies_by_row() const { return shape == InputShape::full || shape == InputShape::per_row; }
  bool varies_by_column() const { return shape == InputShape::full || shape == InputShape::per_column; }
  // Whether, tightly packed, each entry of a batch has its own.
  bool is_batched() const { return role == Role::input ? shape == InputShape::full : shape != InputShape::value; }
};

// In the order of their roles, so D comes first, and the inputs in the problem's order. Blocks must be positive.
std::vector<Slot> slots_of(const GemmProblem& problem);

std::string label_of_input(std::string_view name);

Storage packed_storage(const Slot& slot, std::int64_t batch_count);

// Throws Status::invalid_argument if no address space could hold that many.
std::int64_t packed_bytes(const Slot& slot, std::int64_t batch_count);

// The most that a checked view can span, so that sums of a few offsets cannot overflow.
inline constexpr std::int64_t max_tensor_bytes = (std::int64_t{1} << 60) - 1;

}  // namespace stiletto
