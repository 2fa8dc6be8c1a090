#include "support/gemm_case.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <iterator>

#include "numeric/codes.cuh"
#include "numeric/types.h"
#include "problem/convolution.h"
#include "reference/entries.h"
#include "reference/resident_tensor.h"

namespace stiletto {
namespace {

bool lies_in_pieces(const Operand& operand) { return operand.is_planar || operand.has_pointers; }

Extents with_first(std::int64_t first, const Extents& others) {
  std::vector<std::int64_t> values = {first};
  values.insert(values.end(), others.begin(), others.end());
  return Extents(values);
}

Extents without_first(const Extents& all) { return Extents(std::span(all.begin() + 1, all.end())); }

std::byte* element_at(const TensorView& view, std::int64_t offset) {
  return static_cast<std::byte*>(view.data) + offset * bits_of(view.type) / 8;
}

// For an operand, or for C under the form of D.
bool is_outside(const Form& form, std::int64_t row, std::int64_t column, int part, bool is_operand) {
  if (form.structure == Structure::general) return false;
  if (row != column) return (form.triangle == Triangle::lower) != (row > column);
  return (is_operand && form.structure == Structure::unit_triangular) ||
         (form.structure == Structure::hermitian && part == 1);
}

std::int64_t count_of_blocks(std::int64_t length, std::int64_t side) {
  return side == Block::whole ? 1 : divide_up(length, side);
}

}  // namespace

GemmTensors::GemmTensors(const GemmCase& gemm, Device device) : gemm_(gemm), device_(device), dice_(gemm.seed) {
  const GemmProblem& problem = gemm.problem;
  arguments_ = originals_ = {.alpha = {gemm.alpha, gemm.imaginary_alpha}, .beta = {gemm.beta, gemm.imaginary_beta}};
  if (problem.groups) add_groups();
  if (problem.has_product)
    for (const bool is_a : {true, false}) add_operand(is_a);
  if (!problem.inputs.empty()) find_indices_and_seeds(epilogue::parse(problem));
  for (const EpilogueInput& input : problem.inputs) add_epilogue_input(input);
  add_c_and_outputs();
  upload_inputs();
  reset_output();
}

void GemmTensors::upload_inputs() {
  for (const GuardedTensor& input : inputs_) input.upload();
  verdicts_.clear();
}

void GemmTensors::reset_output() {
  for (const GuardedTensor& output : outputs_) output.upload();
}

TensorView GemmTensors::result(std::size_t output) {
  return joined(outputs_.at(output).download(), output == 0 ? gemm_.problem.d : Operand{});
}

std::string GemmTensors::result_bytes() {
  std::string bytes;
  for (GuardedTensor& output : outputs_) {
    const TensorView view = output.download();
    const ByteSpan span = byte_span(view);
    bytes.append(static_cast<const char*>(view.data) + span.begin, span.size());
  }
  return bytes;
}

reference::Verdict GemmTensors::verify(reference::Accumulation accumulation) {
  // Many operations give the same bits, and the reference takes far longer than any of them.
  std::optional<reference::Verdict>& known = verdicts_[{accumulation, std::hash<std::string>()(result_bytes())}];
  if (!known) {
    originals_.d = result();
    originals_.extra_outputs.clear();
    std::vector<TensorView> before = {joined(outputs_.front().original(), gemm_.problem.d)};
    for (std::size_t index = 1; index < outputs_.size(); ++index) {
      originals_.extra_outputs.push_back(result(index));
      before.push_back(outputs_[index].original());
    }
    known = reference::verify(gemm_.problem, originals_, accumulation, before);
  }
  for (std::size_t index = 0; index < outputs_.size(); ++index) {
    const std::string name = index == 0 ? "D" : fmt::format("output {}", index);
    if (const std::string stray = outputs_[index].stray_writes(); !stray.empty())
      return {false, fmt::format("{} has {}; {}", name, stray, known->summary)};
  }
  return *known;
}

reference::Verdict GemmTensors::verify(const Operation& operation) {
  return verify(operation.kernel().tensor_cores ? reference::Accumulation::tensor_cores : reference::Accumulation::f32);
}

reference::Verdict GemmTensors::run_and_verify(const Operation& operation) {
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

// Values.

bool GemmTensors::is_whole() const {
  return gemm_.numbers == Numbers::whole || gemm_.numbers == Numbers::positive_whole;
}

Distribution GemmTensors::scales() const { return {Distribution::Kind::uniform, 0.5, 2, is_whole() ? 1 : -1}; }

Distribution GemmTensors::elements() const {
  return std::array{Distribution::whole_numbers(-3, 3), Distribution::whole_numbers(0, 5), Distribution::gaussian(0, 1),
                    Distribution::uniform(0, 1)}[int(gemm_.numbers)];
}

// A decoder must meet every code.
Distribution GemmTensors::elements_of_operand(DataType type) const {
  const Format& format = format_of(type);
  if (!format.is_float()) {
    const int count = 1 << std::min(format.bits, 8), least = format.is_signed ? -count / 2 : 0;
    return Distribution::whole_numbers(least, least + count - 1);
  }
  if (format.bits >= 8) return elements();
  return is_whole() ? Distribution::whole_numbers(-6, 6) : Distribution::gaussian(0, type == DataType::e3m2 ? 6 : 2.5);
}

Distribution GemmTensors::values_of(const EpilogueInput& input) const {
  if (gemm_.distributions.contains(input.name)) return gemm_.distributions.at(input.name);
  if (input.shape == InputShape::value) return Distribution::constant(is_whole() ? 3 : 0.7);
  return input.type == DataType::ue8m0 || input.type == DataType::ue4m3 ? scales() : elements();
}

// Memory.

// A shared tensor has either no batch axis, or one of length 1.
Extents GemmTensors::shape_of(std::int64_t rows, std::int64_t columns, Batch batch) {
  if (batch == Batch::none) return {rows, columns};
  const bool shared =
      gemm_.problem.batch_count == 1 || (gemm_.shares_operands && batch != Batch::own && dice_.one_in(2));
  if (!shared) return {gemm_.problem.batch_count, rows, columns};
  return gemm_.shares_operands && dice_.one_in(2) ? Extents{1, rows, columns} : Extents{rows, columns};
}

GemmTensors::Batch GemmTensors::batch_of_rows() const {
  return reference::shares_rows(gemm_.problem) ? Batch::none : Batch::optional;
}

// D's shape, if the problem is a convolution and this is the shape of its matrix.
std::optional<Extents> GemmTensors::image_for(std::int64_t rows, std::int64_t columns) const {
  const GemmProblem& problem = gemm_.problem;
  if (!problem.convolution || rows != problem.m || columns != problem.n) return std::nullopt;
  return shapes_of(*problem.convolution).d;
}

// A view without memory, and how many elements it is to lie past 16 bytes.
std::pair<TensorView, std::int64_t> GemmTensors::arrange(DataType type, const Extents& shape, Layout layout) {
  TensorView view = packed_view(nullptr, type, shape, layout, device_);
  if (view.interleave.group > 1) return {view, 0};
  // A few well-placed tensors among odd ones give the mixtures in which only a part is repacked.
  const Spacing spacing = gemm_.spacing == Spacing::odd && dice_.one_in(3) ? Spacing::padded : gemm_.spacing;
  view.strides = spaced_strides(type, shape, layout, spacing, dice_);
  return {view, spacing == Spacing::odd && dice_.one_in(2) ? dice_.between(1, 7) : 0};
}

// Planar numbers get a first axis for their two parts.
GuardedTensor GemmTensors::make_matrix(const Operand& operand, const Extents& shape, bool is_output) {
  const Extents entries = operand.has_pointers ? Extents{gemm_.problem.batch_count, shape[-2], shape[-1]} : shape;
  auto [view, offset] =
      arrange(operand.is_planar ? row_of(operand.type).part_type : operand.type, entries, operand.layout);
  if (operand.is_planar) {
    const auto elements_spanned = static_cast<std::int64_t>(byte_span(view).size()) * 8 / bits_of(view.type);
    view.strides = with_first(round_up(elements_spanned, 16) + 16, view.strides);
    view.shape = with_first(2, view.shape);
    if (view.interleave.group > 1) ++view.interleave.axis;
  }
  const GuardedTensor tensor(view, offset, is_output);
  return (is_output ? outputs_ : inputs_).emplace_back(tensor);
}

GuardedTensor GemmTensors::make_image(DataType type, const Extents& shape, Layout layout, bool is_output) {
  TensorView view = packed_view(nullptr, type, shape, layout, device_);
  const bool is_plain = view.interleave.group == 1;
  if (is_plain) view.strides = spaced_image_strides(type, shape, layout, gemm_.spacing, dice_);
  const std::int64_t offset = is_plain && gemm_.spacing == Spacing::odd && dice_.one_in(2) ? dice_.between(1, 7) : 0;
  return (is_output ? outputs_ : inputs_).emplace_back(view, offset, is_output);
}

GuardedTensor GemmTensors::make_output(const OutputDescription& output) {
  const GemmProblem& problem = gemm_.problem;
  if (const auto image = image_for(output.rows, output.columns);
      image && output.has_row_axis && output.has_column_axis && (outputs_.empty() || dice_.one_in(2)))
    return make_image(output.type, *image, outputs_.empty() ? problem.d.layout : channels_last(image->rank()), true);
  const Extents shape = shape_of(output.rows, output.columns, output.has_batch_axis ? Batch::own : Batch::none);
  const bool is_plain = problem.d.layout == Layout::row_major || problem.d.layout == Layout::column_major;
  if (outputs_.empty() && !problem.convolution && (lies_in_pieces(problem.d) || !is_plain)) {
    Operand d = problem.d;
    d.type = output.type;
    return make_matrix(d, shape, true);
  }

  const bool by_columns = output.row_stride == 1 && output.column_stride != 1;
  auto [view, offset] = arrange(output.type, shape, by_columns ? Layout::column_major : Layout::row_major);
  if (gemm_.spacing == Spacing::packed) {
    view.strides[-1] = output.column_stride;
    view.strides[-2] = output.row_stride;
    if (shape.rank() == 3) view.strides[0] = output.batch_stride;
  }
  // A reduction's output may come with or without the axes that it took away.
  const bool keeps_axes = (output.has_row_axis && output.has_column_axis) || dice_.one_in(2);
  for (Extents* all : {&view.shape, &view.strides}) {
    std::vector<std::int64_t> values(all->begin(), all->end() - 2);
    if (keeps_axes || output.has_row_axis) values.push_back((*all)[-2]);
    if (keeps_axes || output.has_column_axis) values.push_back((*all)[-1]);
    *all = Extents(values);
  }
  return outputs_.emplace_back(view, offset, true);
}

GuardedTensor GemmTensors::make_input(DataType type, const Extents& shape, Layout layout, const Distribution& values) {
  const GuardedTensor tensor = make_matrix({type, layout}, shape, false);
  fill(tensor.original(), values, dice_.seed());
  return tensor;
}

GuardedTensor GemmTensors::make_indices(DataType type, const Extents& shape, const std::vector<double>& values) {
  const GuardedTensor tensor = make_matrix({type}, shape, false);
  write_values(values, tensor.original());
  return tensor;
}

// An array of pointers names the entries from the last to the first, so that no stride can stand in for it.
GemmTensors::Placed GemmTensors::placed(const TensorView& memory, const Operand& operand) {
  Placed result = {memory, {}};
  TensorView& view = result.view;
  if (operand.is_planar) {
    view = {memory.data, operand.type, without_first(memory.shape), without_first(memory.strides), memory.device};
    if (memory.interleave.group > 1) view.interleave = {memory.interleave.axis - 1, memory.interleave.group};
    result.pieces.imaginary = element_at(memory, memory.strides[0]);
  }
  if (!operand.has_pointers) return result;

  const std::int64_t count = view.shape[0];
  std::vector<void*> addresses(1);  // An array is never null, even without entries.
  for (int part = 0; part < (operand.is_planar ? 2 : 1); ++part)
    for (std::int64_t entry = count - 1; entry >= 0; --entry)
      addresses.push_back(element_at(memory, part * memory.strides[0] + entry * view.strides[0]));
  const std::size_t bytes = addresses.size() * sizeof(void*);
  void* const array = pointer_arrays_.emplace_back(allocate(memory.device, bytes)).get();
  copy_bytes(static_cast<const void*>(addresses.data()), Device::host(), array, memory.device, bytes);
  void* const* const entries = static_cast<void* const*>(array) + 1;
  result.pieces = {.entries = entries, .imaginary_entries = operand.is_planar ? entries + count : nullptr};
  view.data = nullptr;
  return result;
}

TensorView GemmTensors::joined(const TensorView& memory, const Operand& operand) {
  if (!lies_in_pieces(operand)) return memory;
  const auto [view, pieces] = placed(memory, operand);
  reference::join(view, pieces, joined_.emplace_back(view.type, view.shape));
  return joined_.back();
}

void GemmTensors::fill_matrix(const GuardedTensor& memory, const Operand& operand, const Distribution& values,
                              const IsUnused& is_unused) {
  const std::uint64_t seed = dice_.seed();
  if (!is_unused) return fill(memory.original(), values, seed);
  const auto [view, pieces] = placed(memory.original(), operand);
  const Tensor whole(view.type, view.shape);
  fill(whole, values, seed);
  const int bits = format_of(view.type).bits, parts = is_complex(view.type) ? 2 : 1;
  const std::int64_t rows = view.shape[-2], columns = view.shape[-1];
  std::int64_t index = 0;
  for (std::int64_t line = 0; line < (view.shape.rank() == 3 ? view.shape[0] : 1) * rows; ++line)
    for (std::int64_t column = 0; column < columns * parts; ++column, ++index)
      if (is_unused(line / rows, line % rows, column / parts, static_cast<int>(column % parts)))
        store_code(bits, whole.view().data, index, ~u64{0});
  reference::spread(whole, view, pieces);
}

// The arguments.

GemmTensors::IsUnused GemmTensors::unused_in_operand(bool is_a) const {
  const GemmProblem& problem = gemm_.problem;
  if (const Form form = (is_a ? problem.a : problem.b).form; form.structure != Structure::general)
    return [form](std::int64_t, std::int64_t row, std::int64_t column, int part) {
      return is_outside(form, row, column, part, true);
    };
  if (!problem.groups || problem.batch_count == 0 || (is_a ? problem.a : problem.b).is_sparse) return {};

  const std::vector<reference::Entry> entries = reference::entries_of(problem, originals_);
  if (problem.groups->kind == Grouping::depth_ends)
    return [is_a, end = entries.back().depth.end](std::int64_t, std::int64_t row, std::int64_t column, int) {
      return (is_a ? column : row) >= end;
    };
  if (!is_a || problem.groups->gather) return {};
  const std::int64_t entry_stride = reference::shares_rows(problem) || gemm_.shares_operands ? 0 : problem.m;
  std::vector<char> used(problem.batch_count * problem.m);
  for (const reference::Entry& entry : entries)
    for (const reference::Range& rows : entry.rows)
      std::fill_n(&used[entry.index * entry_stride + rows.first], rows.size(), 1);
  return [used, entry_stride](std::int64_t entry, std::int64_t row, std::int64_t, int) {
    return used[entry * entry_stride + row] == 0;
  };
}

void GemmTensors::add_operand(bool is_a) {
  const GemmProblem& problem = gemm_.problem;
  const Operand& operand = is_a ? problem.a : problem.b;
  OperandView &argument = is_a ? arguments_.a : arguments_.b, &original = is_a ? originals_.a : originals_.b;
  const bool is_split_along_k = problem.groups && problem.groups->kind == Grouping::depth_ends;
  const Batch batch = is_split_along_k ? Batch::none : is_a ? batch_of_rows() : Batch::optional;
  const std::int64_t m = problem.groups && problem.groups->gather ? problem.groups->gather->rows : problem.m;
  const std::int64_t run = operand.type == DataType::tf32 ? 2 : 4;
  const std::int64_t depth = operand.is_sparse ? round_up(problem.k, run) / 2 : problem.k;

  const Extents shape = shape_of(is_a ? m : depth, is_a ? depth : problem.n, batch);
  const ConvShapes images = problem.convolution ? shapes_of(*problem.convolution) : ConvShapes{};
  const GuardedTensor data = problem.convolution
                                 ? make_image(operand.type, is_a ? images.a : images.b, operand.layout, false)
                                 : make_matrix(operand, shape, false);
  fill_matrix(data, operand, elements_of_operand(operand.type), unused_in_operand(is_a));
  for (const auto& [view, memory] : {std::pair{&argument, data.view()}, std::pair{&original, data.original()}}) {
    const Placed matrix = placed(memory, operand);
    view->data = matrix.view;
    view->pieces = matrix.pieces;
    view->form = operand.form;
  }
  if (operand.is_sparse) add_positions(is_a, data.original());
  if (operand.scales) add_scales(is_a, is_a ? m : problem.k, is_a ? problem.k : problem.n, batch);
  if (operand.is_reordered) {
    const Extents orders = shape_of(is_a ? 1 : problem.k, is_a ? problem.k : 1, batch);
    std::vector<double> places;
    while (std::ssize(places) < element_count(orders))
      std::ranges::copy(dice_.permutation(problem.k), std::back_inserter(places));
    const GuardedTensor order = make_indices(DataType::s32, orders, places);
    argument.order = order.view();
    original.order = order.original();
  }
}

void GemmTensors::add_scales(bool is_a, std::int64_t rows, std::int64_t columns, Batch batch) {
  const GemmProblem& problem = gemm_.problem;
  const Operand& operand = is_a ? problem.a : problem.b;
  OperandView &argument = is_a ? arguments_.a : arguments_.b, &original = is_a ? originals_.a : originals_.b;
  const auto [block, layout, type] = *operand.scales;
  argument.block = original.block = block;
  std::array counts = {count_of_blocks(rows, block.rows), count_of_blocks(columns, block.columns)};
  const std::int64_t depth = is_a ? block.columns : block.rows;
  if (problem.groups && problem.groups->kind == Grouping::depth_ends && depth != Block::whole &&
      problem.groups->multiple % depth != 0)
    counts[is_a ? 1 : 0] = (problem.k + problem.batch_count * (depth - 1)) / depth;

  const auto add = [&](std::optional<TensorView> OperandView::* part, const GuardedTensor& tensor) {
    argument.*part = tensor.view();
    original.*part = tensor.original();
  };
  const Extents shape = shape_of(counts[0], counts[1], batch);
  add(&OperandView::scales, make_input(type, shape, layout, scales()));
  if (operand.zero_point_type)
    add(&OperandView::zero_points,
        make_input(*operand.zero_point_type, shape, layout, elements_of_operand(operand.type)));
  if (operand.has_tensor_scale)
    add(&OperandView::tensor_scale, make_input(DataType::f32, shape_of(1, 1, batch), Layout::row_major, scales()));
}

// As `compress` leaves them: past the end of K, a nibble is 0x4 and a kept value is 0.
void GemmTensors::add_positions(bool is_a, const TensorView& values_kept) {
  OperandView &argument = is_a ? arguments_.a : arguments_.b, &original = is_a ? originals_.a : originals_.b;
  const std::int64_t k = gemm_.problem.k, run = original.data.type == DataType::tf32 ? 2 : 4;
  const std::vector<u32> nibbles =
      run == 2 ? std::vector<u32>{0x4, 0xe} : std::vector<u32>{0x4, 0x8, 0xc, 0x9, 0xd, 0xe};
  Extents words = values_kept.shape;
  words[is_a ? -1 : -2] = divide_up(k, 8 * run);
  const GuardedTensor positions =
      make_matrix({DataType::u32, is_a ? Layout::column_major : Layout::row_major}, words, false);
  argument.positions = positions.view();
  original.positions = positions.original();

  const TensorView lines = is_a ? positions.original() : positions.original().transposed();
  std::vector<double> values(element_count(words));
  for (std::int64_t index = 0; index < std::ssize(values); ++index) {
    u32 word = 0;
    for (int nibble = 0; nibble < 8; ++nibble)
      word |= ((index % lines.shape[-1] * 8 + nibble + 1) * run <= k ? dice_.pick(nibbles) : 0x4) << 4 * nibble;
    values[index] = word;
  }
  write_values(values, lines);

  if (run == 2 || k % run != 1) return;
  const TensorView kept = is_a ? values_kept : values_kept.transposed();
  values = read_values(kept);
  for (std::int64_t end = kept.shape[-1]; end <= std::ssize(values); end += kept.shape[-1]) values[end - 1] = 0;
  write_values(values, kept);
}

void GemmTensors::add_epilogue_input(const EpilogueInput& input) {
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
  Extents shape = shape_of(has_rows ? rows : 1, has_columns ? columns : 1,
                           has_rows && input.shape != table ? batch_of_rows() : Batch::optional);
  if (!has_rows && shape.rank() == 2) shape = has_columns ? Extents{columns} : Extents{};
  // A convolution's residual comes in D's shape, and mostly with channels last.
  const std::optional<Extents> image = input.shape == full ? image_for(rows, columns) : std::nullopt;
  const bool follows_d = image && dice_.one_in(3) &&
                         packed_view(nullptr, input.type, *image, gemm_.problem.d.layout).interleave.group == 1;
  const GuardedTensor tensor =
      image ? make_image(input.type, *image, follows_d ? gemm_.problem.d.layout : channels_last(image->rank()), false)
            : make_matrix({input.type, input.layout}, shape, false);
  fill(tensor.original(), values_of(input), dice_.seed());
  arguments_.inputs[input.name] = tensor.view();
  originals_.inputs[input.name] = tensor.original();
}

// Indices stay inside their tables, and seeds are whole, unless the case says otherwise.
void GemmTensors::find_indices_and_seeds(const epilogue::Graph& graph) {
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

void GemmTensors::add_c_and_outputs() {
  const GemmProblem& problem = gemm_.problem;
  const auto add_c = [&](const GuardedTensor& c) {
    IsUnused is_unused;
    if (const Form form = problem.d.form; form.structure != Structure::general)
      is_unused = [form](std::int64_t, std::int64_t row, std::int64_t column, int part) {
        return is_outside(form, row, column, part, false);
      };
    // C is not to be read under a beta of 0, so then it stays NaN.
    if (arguments_.beta != 0.0) fill_matrix(c, *problem.c, elements(), is_unused);
    const Placed original = placed(c.original(), *problem.c);
    originals_.c = original.view;
    originals_.c_pieces = original.pieces;
    const Placed argument = gemm_.d_is_c ? Placed{arguments_.d, arguments_.d_pieces} : placed(c.view(), *problem.c);
    arguments_.c = argument.view;
    arguments_.c_pieces = argument.pieces;
  };

  if (problem.c && !gemm_.d_is_c) {
    const std::optional<Extents> image = image_for(problem.m, problem.n);
    add_c(image ? make_image(problem.c->type, *image, problem.c->layout, false)
                : make_matrix(*problem.c, shape_of(problem.m, problem.n, batch_of_rows()), false));
  }
  for (const OutputDescription& output : outputs_of(problem)) {
    const GuardedTensor tensor = make_output(output);
    if (outputs_.size() > 1) arguments_.extra_outputs.push_back(tensor.view());
  }
  const Placed d = placed(outputs_.front().view(), problem.d);
  arguments_.d = d.view;
  arguments_.d_pieces = d.pieces;
  if (gemm_.d_is_c) add_c(outputs_.front());
}

}  // namespace stiletto
