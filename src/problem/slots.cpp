#include "problem/slots.h"

#include <algorithm>
#include <span>
#include <utility>

#include "epilogue/rows.h"
#include "numeric/types.h"
#include "problem/axes.h"
#include "problem/caller.h"
#include "problem/convolution.h"
#include "problem/grouping.h"
#include "problem/images.h"
#include "quantize/job.h"
#include "runtime/fail.h"
#include "runtime/integers.cuh"

namespace stiletto {
namespace {

using Role = Slot::Role;
using Batch = Slot::Batch;

// The roles of one operand's parts.
struct Side {
  const char* TensorNames::* name;
  Role data, scales, zero_points, tensor_scale, order, positions;
};
constexpr Side side_a{&TensorNames::a,      Role::a,       Role::a_scales,   Role::a_zero_points,
                      Role::a_tensor_scale, Role::a_order, Role::a_positions};
constexpr Side side_b{&TensorNames::b,      Role::b,       Role::b_scales,   Role::b_zero_points,
                      Role::b_tensor_scale, Role::b_order, Role::b_positions};

// Makes the slots of an operand, whose parts all have one axis along K and one across it.
class OperandSlots {
 public:
  OperandSlots(const Side& side, const GemmProblem& problem)
      : side_(side),
        problem_(problem),
        is_a_(side.data == Role::a),
        operand_(is_a_ ? problem.a : problem.b),
        across_(is_a_ ? problem.m : problem.n) {
    if (is_a_ && problem.groups && problem.groups->gather) {
      across_ = problem.groups->gather->rows;
      is_gathered_ = true;
    }
    if (divides_depth(problem) || (is_a_ && shares_rows(problem))) batch_ = Batch::none;
  }

  Slot data() const {
    Slot slot =
        part(side_.data, "", operand_.type, across_, operand_.is_sparse ? kept_count() : problem_.k, operand_.layout);
    if (operand_.is_sparse) slot.pitch_multiple = 128 / bits_of(operand_.type);
    slot.is_planar = operand_.is_planar;
    slot.has_pointers = operand_.has_pointers;
    return slot;
  }

  void add_others(std::vector<Slot>& slots) const {
    if (operand_.scales) add_scaling(*operand_.scales, slots);
    if (operand_.is_reordered) slots.push_back(part(side_.order, ".order", DataType::s32, 1, problem_.k, along_k()));
    if (operand_.is_sparse) {
      const std::int64_t words = divide_up(problem_.k, operand_.type == DataType::tf32 ? 16 : 32);
      const Layout across_k = is_a_ ? Layout::column_major : Layout::row_major;
      slots.emplace_back(part(side_.positions, ".positions", DataType::u32, across_, words, across_k)).pitch_multiple =
          4;
    }
  }

 private:
  Layout along_k() const { return is_a_ ? Layout::row_major : Layout::column_major; }
  std::int64_t kept_count() const {
    return operand_.type == DataType::tf32 ? divide_up(problem_.k, 2) : 2 * divide_up(problem_.k, 4);
  }

  Slot part(Role role, const char* suffix, DataType type, std::int64_t across, std::int64_t depth,
            Layout layout) const {
    Slot slot{role,
              std::string(tensor_names(problem_).*side_.name) + suffix,
              type,
              InputShape::full,
              is_a_ ? across : depth,
              is_a_ ? depth : across,
              layout};
    slot.batch = batch_;
    return slot;
  }

  // Even of an operand that the groups share, each may have its own.
  void make_scalar(Slot& slot) const {
    slot.shape = InputShape::scalar;
    if (slot.batch == Batch::none) slot.batch = Batch::optional;
  }

  void add_scaling(const BlockScales& scales, std::vector<Slot>& slots) const {
    const auto [block_across, block_depth] = is_a_ ? scales.block : Block{scales.block.columns, scales.block.rows};
    const std::int64_t across = quantization::shape_of_scales({across_, 1}, {block_across, 1})[0];
    const std::int64_t depth = scale_count_along_k(problem_, block_depth);

    // A scale that is constant along K can wait until after the sum; but the epilogue's inputs are never gathered.
    Slot& slot = slots.emplace_back(part(side_.scales, ".scales", scales.type, across, depth, scales.layout));
    if (block_depth == Block::whole && block_across == Block::whole) make_scalar(slot);
    if (block_depth == Block::whole && block_across == 1 && !is_gathered_)
      slot.shape = is_a_ ? InputShape::per_row : InputShape::per_column;

    if (operand_.zero_point_type)
      slots.push_back(part(side_.zero_points, ".zero_points", *operand_.zero_point_type, across, depth, scales.layout));
    if (operand_.has_tensor_scale)
      make_scalar(
          slots.emplace_back(part(side_.tensor_scale, ".tensor_scale", DataType::f32, 1, 1, Layout::row_major)));
  }

  const Side& side_;
  const GemmProblem& problem_;
  bool is_a_;
  const Operand& operand_;
  std::int64_t across_;
  bool is_gathered_ = false;
  Batch batch_ = Batch::own;
};

void add_group_slots(const Groups& groups, const GemmProblem& problem, std::vector<Slot>& slots) {
  const auto add = [&](Role role, const char* label, DataType type, std::int64_t length) {
    Slot& slot = slots.emplace_back(Slot{role, label, type, InputShape::full, length});
    slot.needs_column_axis = false;
    slot.batch = Batch::none;
  };
  add(Role::groups, "groups", groups.type, groups.kind == Grouping::row_labels ? problem.m : problem.batch_count);
  if (groups.gather) add(Role::gather, "gather", groups.gather->type, problem.m);
  if (groups.scatter) add(Role::scatter, "scatter", groups.scatter->type, problem.m);
}

Slot c_slot(const Operand& c, const GemmProblem& problem) {
  Slot slot{Role::c, "c", c.type, InputShape::full, problem.m, problem.n, c.layout};
  if (shares_rows(problem)) slot.batch = Batch::none;
  slot.is_planar = c.is_planar;
  slot.has_pointers = c.has_pointers;
  return slot;
}

Slot input_slot(const EpilogueInput& input, const GemmProblem& problem, const epilogue::Usage& usage) {
  Slot slot{Role::input, label_of_input(input.name), input.type, input.shape, 1, 1, input.layout, input.name};
  if (slot.varies_by_row()) slot.rows = input.rows != 0 || input.shape == InputShape::table ? input.rows : problem.m;
  if (slot.varies_by_column()) slot.columns = input.columns != 0 ? input.columns : problem.n;
  if (input.shape != InputShape::full) slot.batch = Batch::optional;
  if (shares_rows(problem) && slot.varies_by_row() && input.shape != InputShape::table) slot.batch = Batch::none;
  const bool is_of_lookup = usage.tables.contains(input.name) || usage.indices.contains(input.name);
  slot.needs_column_axis = !is_of_lookup || slot.columns != 1;
  slot.is_seed = usage.seeds.contains(input.name);
  // One number cannot stand in for both parts of a complex tensor.
  const auto found = usage.defaults.find(input.name);
  if (found != usage.defaults.end() && !is_of_lookup && !is_complex(input.type)) slot.default_value = found->second;
  return slot;
}

void give_images(std::span<Slot> slots, const Convolution& convolution) {
  const ConvShapes shapes = shapes_of(convolution);
  for (Slot& slot : slots) {
    const bool is_d = slot.role == Role::output && &slot == slots.data();
    if (slot.role == Role::a || slot.role == Role::b) {
      slot.image = slot.role == Role::a ? shapes.a : shapes.b;
      const auto [pixels, channels] = matrix_shape(slot.image, true);
      slot.rows = pixels;
      slot.columns = channels;
      slot.lies_as_image = true;
    } else if (slot.role == Role::output || slot.role == Role::c ||
               (slot.role == Role::input && slot.shape != InputShape::value && slot.shape != InputShape::table)) {
      slot.image = image_shape(slot.rows, slot.columns, shapes.d, has_pixel_rows(convolution.kind));
      const bool has_layout_of_image = is_d || slot.role == Role::c || !matrix_layout(slot.layout);
      slot.lies_as_image =
          has_layout_of_image && slot.image.rank() > 0 && slot.needs_row_axis && slot.needs_column_axis;
      if (has_layout_of_image && !slot.lies_as_image) slot.layout = Layout::row_major;
    }
  }
}

}  // namespace

bool has_complex_product(const GemmProblem& problem) {
  return problem.has_product && (is_complex(problem.a.type) || is_complex(problem.b.type));
}

std::vector<Slot> source_slots(const GemmProblem& problem, const epilogue::Usage& usage) {
  std::vector<Slot> slots;
  if (problem.has_product) {
    const OperandSlots a(side_a, problem), b(side_b, problem);
    slots = {a.data(), b.data()};
    a.add_others(slots);
    b.add_others(slots);
    if (problem.groups) add_group_slots(*problem.groups, problem, slots);
    slots.push_back({Role::alpha, "alpha"});
    if (has_complex_product(problem)) slots.push_back({Role::imaginary_alpha, "alpha.imag"});
  }
  if (problem.c) {
    slots.push_back({Role::beta, "beta"});
    if (has_complex_product(problem)) slots.push_back({Role::imaginary_beta, "beta.imag"});
    slots.push_back(c_slot(*problem.c, problem));
  }
  for (const EpilogueInput& input : problem.inputs) slots.push_back(input_slot(input, problem, usage));
  if (problem.convolution) give_images(slots, *problem.convolution);
  return slots;
}

std::vector<Slot> output_slots(const GemmProblem& problem, const epilogue::Graph& graph) {
  const std::vector<bool> has_rows = epilogue::has_rows(graph, problem.m);
  std::vector<Slot> slots;
  for (std::size_t index = 0; index < graph.outputs.size(); ++index) {
    const epilogue::Output& output = graph.outputs[index];
    const auto [rows, columns] = graph.shapes[output.node];
    Slot slot{Role::output, label_of_output(index, problem), output.type, InputShape::full, rows, columns};
    slot.needs_row_axis = output.has_row_axis;
    slot.needs_column_axis = output.has_column_axis;
    if (output.is_complex) {
      slot.type = complex_type_of(output.type);
      slot.columns /= 2;
    }
    if (problem.groups && shares_rows(problem) && has_rows[output.node]) {
      slot.batch = Batch::none;
      if (problem.groups->scatter) slot.rows = problem.groups->scatter->rows;
    }
    if (index == 0) {
      slot.layout = problem.d.layout;
      slot.is_planar = problem.d.is_planar;
      slot.has_pointers = problem.d.has_pointers;
    } else if (const std::optional<Block>& block = graph.outputs[index - 1].scale_block) {
      lay_out_as_scales(slot, *block);
    } else if (index <= problem.extra_outputs.size()) {
      slot.layout = problem.extra_outputs[index - 1].layout;
    }
    slots.push_back(std::move(slot));
  }
  if (problem.convolution) give_images(slots, *problem.convolution);
  return slots;
}

std::string label_of_output(std::size_t index, const GemmProblem& problem) {
  return index == 0 && problem.has_product ? tensor_names(problem).d : fmt::format("output {}", index);
}

std::string label_of_input(std::string_view name) { return fmt::format("the input '{}'", name); }

std::string text_of(const Block& block) {
  const auto side = [](std::int64_t size) { return size == Block::whole ? "whole" : std::to_string(size); };
  return fmt::format("{} x {}", side(block.rows), side(block.columns));
}

// A GEMM loads the scales of one step of K for a whole tile, 16 bytes at a time if they lie side by side.
void lay_out_as_scales(Slot& slot, const Block& block) {
  slot.layout = block.rows == 1 ? Layout::column_major : Layout::row_major;
  if (block.rows == 1 || block.columns == 1) slot.pitch_multiple = 4;
}

Storage packed_storage(const Slot& slot, std::int64_t batch_count) {
  const auto [is_row_major, group] =
      slot.lies_as_image ? MatrixLayout{} : matrix_layout(slot.layout).value_or(MatrixLayout{});
  Storage storage{.type = slot.type, .is_planar = slot.is_planar, .has_pointers = slot.has_pointers};
  const std::int64_t pitch = round_up(is_row_major ? slot.columns : slot.rows, slot.pitch_multiple) * group;
  const std::int64_t lines = divide_up(is_row_major ? slot.rows : slot.columns, group);
  if (slot.is_batched() && batch_count > 1 && !slot.has_pointers) storage.batch_stride = pitch * lines;
  if (slot.varies_by_row()) storage.row_stride = is_row_major ? pitch : group;
  if (slot.varies_by_column()) storage.column_stride = is_row_major ? group : pitch;
  if (group > 1) storage.interleave = {is_row_major ? 0 : 1, group};
  if (slot.has_pointers) storage.alignment = least_alignment(slot.type);
  return storage;
}

int least_alignment(DataType type) { return std::max(bits_of(row_of(type).part_type) / 8, 1); }

std::int64_t packed_bytes(const Slot& slot, std::int64_t batch_count) {
  if (slot.shape == InputShape::value) return 0;
  const std::int64_t entries = slot.is_batched() ? batch_count : 1;
  const int bits = bits_of(slot.type);
  std::int64_t bytes = divide_up(bits, 8);
  for (const std::int64_t extent : {slot.rows, slot.columns, entries})
    if (__builtin_mul_overflow(bytes, extent, &bytes) || bytes > max_tensor_bytes)
      fail(Status::invalid_argument, "{} would hold {} x {} x {} values, which is 2^60 bytes or more; check the sizes",
           slot.label, entries, slot.rows, slot.columns);
  return bits < 8 ? divide_up(bytes * bits, 8) : bytes;
}

}  // namespace stiletto
