#include "profiler/arguments.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <span>

#include "epilogue/graph.h"
#include "numeric/names.h"
#include "numeric/random.cuh"
#include "problem/names.h"
#include "profiler/text.h"
#include "profiler/tile_arguments.h"
#include "runtime/fail.h"
#include "runtime/integers.cuh"

namespace stiletto::profiler {
namespace {

using Kind = Argument::Kind;

// Their help says why.
constexpr std::string_view arguments_without_effect =
    "raster_order,swizzle_size,enable_sm90_mixed_dtype_shuffle_test,eq_gemm_provider";
constexpr std::string_view positive_arguments =
    "num_groups,group_multiple,g,stride_d,stride_h,stride_w,dilation_d,dilation_h,dilation_w";

// "rand:min:max:count[:multiple]". Each argument draws its own sizes, and the same in every run.
void read_random_sizes(const Argument& argument, const Words& parts, std::int64_t floor, ValueList& values) {
  constexpr std::int64_t ceiling = std::int64_t{1} << 52;  // Doubles hold them all.
  if (parts.size() != 4 && parts.size() != 5)
    fail(Status::invalid_argument, "random sizes are written {}:min:max:count[:multiple]", parts[0]);
  const bool is_logarithmic = parts[0] == "randlg2";
  const std::int64_t min = read_integer(parts[1], is_logarithmic ? 1 : floor, ceiling);
  const std::int64_t max = read_integer(parts[2], min, ceiling);
  const std::int64_t multiple = parts.size() == 5 ? read_integer(parts[4], 1, ceiling) : 1;
  if (round_up(min, multiple) > max)
    fail(Status::invalid_argument, "no multiple of {} lies from {} to {}; widen the range", multiple, min, max);
  auto seed = static_cast<std::uint64_t>(values.size());
  for (const char letter : argument.name()) seed = random_bits(seed, static_cast<unsigned char>(letter));
  values.add_random({round_up(min, multiple), max - max % multiple, multiple, is_logarithmic, seed},
                    read_integer(parts[3], 1, max_problems));
}

// "v", "first:last" or "first:last:step", with both ends included.
void read_range(const Argument& argument, std::string_view text, ValueList& values) {
  const std::int64_t floor = is_listed(argument.name(), positive_arguments) ? 1 : 0;
  const Words parts = split(text, ':');
  if (is_spelled(parts[0], "rand|randlg2")) return read_random_sizes(argument, parts, floor, values);
  if (parts.size() > 3) fail(Status::invalid_argument, "'{}' is not a range; write first:last:step", text);
  const std::int64_t first = read_integer(parts[0], floor);
  const std::int64_t last = parts.size() > 1 ? read_integer(parts[1], floor) : first;
  const std::int64_t step = parts.size() > 2 ? read_integer(parts[2]) : 1;
  if (step == 0 || (last != first && (last < first) != (step < 0)))
    fail(Status::invalid_argument, "steps of {} do not lead from {} to {}; write first:last:step", step, first, last);
  values.add(first, std::min((last - first) / step, max_problems) + 1, step);
}

// "type[:layout[:stride...]]". A width stands for its usual encoding, which a run-time data type may replace.
TensorChoice read_tensor(const Argument& argument, std::string_view text, Warnings& warnings) {
  constexpr std::pair<std::string_view, DataType> widths[] = {
      {"f8", DataType::e4m3}, {"f6", DataType::e3m2}, {"f4", DataType::e2m1}};
  const Words parts = split(text, ':');
  const std::string_view type = TypeSelector::parse(parts[0]).name();
  TensorChoice tensor{.is_void = type == "void"};
  for (const auto& [width, encoding] : widths)
    if (type == width) tensor.type = encoding;
  if (!tensor.type && !tensor.is_void && !means_any(type)) tensor.type = parse_data_type(type);
  if (parts.size() > 1 && !parts[1].empty() && !means_any(parts[1])) tensor.layout = parse_layout(parts[1]);
  for (std::size_t stride = 2; stride < parts.size(); ++stride) {
    read_integer(parts[stride]);
    warnings.add(fmt::format("tensors are tightly packed; going on without the strides of --{}", argument.name()));
  }
  return tensor;
}

// "[MxNxK][MxNxK]...", perhaps in the quotes that it has in a CSV.
std::vector<Shape> read_shapes(std::string_view text) {
  if (text.size() >= 2 && text.starts_with('\'') && text.ends_with('\'')) text = text.substr(1, text.size() - 2);
  std::vector<Shape> shapes;
  while (!text.empty()) {
    const std::size_t end = text.find(']');
    if (!text.starts_with('[') || end == std::string_view::npos)
      fail(Status::invalid_argument, "'{}' is not a list of sizes; write [MxNxK][MxNxK]...", text);
    shapes.push_back(read_shape(text.substr(1, end - 1)));
    text.remove_prefix(end + 1);
  }
  return shapes;
}

template <std::size_t Count>
Words with_names(const std::string_view (&names)[Count], const Words& others = {}) {
  Words all(std::begin(names), std::end(names));
  all.insert(all.end(), others.begin(), others.end());
  return all;
}

void read_item(const Argument& argument, std::string_view text, ValueList& values, Warnings& warnings) {
  switch (argument.kind) {
    case Kind::size:
    case Kind::count: read_range(argument, text, values); break;
    case Kind::number: values.add(read_complex_number(text)); break;
    case Kind::boolean: values.add(read_boolean(text)); break;
    case Kind::tensor: values.add(read_tensor(argument, text, warnings)); break;
    case Kind::choice: values.add(usual_spelling(argument.choices[read_choice(text, argument.choices)])); break;
    case Kind::type: values.add(means_any(text) ? "*" : name_of(parse_data_type(text))); break;
    case Kind::shapes: values.add(read_shapes(text)); break;
    case Kind::path: values.add(text); break;
  }
}

}  // namespace

std::string to_string(const Value& value) {
  const auto tensor_text = [](const TensorChoice& tensor) {
    const std::string_view type = tensor.type ? name_of(*tensor.type) : tensor.is_void ? "void" : "*";
    return fmt::format("{}:{}", type, tensor.layout ? name_of(*tensor.layout) : "*");
  };
  const auto number_text = [](const std::complex<double>& number) {
    return number.imag() == 0 ? fmt::format("{}", number.real()) : fmt::format("{}{:+}i", number.real(), number.imag());
  };
  const auto shapes_text = [](const std::vector<Shape>& shapes) {
    std::string text;
    for (const auto& [m, n, k] : shapes) text += fmt::format("[{}x{}x{}]", m, n, k);
    return text;
  };
  return std::visit(epilogue::Match{tensor_text, number_text, shapes_text, [](std::monostate) { return std::string(); },
                                    [](const auto& plain) { return fmt::format("{}", plain); }},
                    value);
}

void ValueList::add(const Value& first, std::int64_t count, std::int64_t step) {
  if (size() + count > max_problems)
    fail(Status::invalid_argument, "that is more than the limit of {} values; use a larger step", max_problems);
  runs_.push_back({first, step, size(), size() + count});
}

void ValueList::add_random(const RandomSizes& sizes, std::int64_t count) {
  add({}, count);
  runs_.back().random = sizes;
}

Value ValueList::operator[](std::int64_t index) const {
  const Run& run = *std::ranges::upper_bound(runs_, index, {}, &Run::end);
  if (run.random) return (*run.random)[index - run.begin];
  return run.step == 0 ? run.first : std::get<std::int64_t>(run.first) + (index - run.begin) * run.step;
}

std::int64_t RandomSizes::operator[](std::int64_t index) const {
  const double share = static_cast<double>(random_bits(seed, index) >> 11) * 0x1p-53;
  if (!is_logarithmic) {
    const std::int64_t choices = (most - least) / multiple + 1;
    return least + static_cast<std::int64_t>(share * static_cast<double>(choices)) * multiple;
  }
  const auto first = static_cast<double>(least);
  const double size = first * std::pow(static_cast<double>(most) / first, share);
  return std::clamp<std::int64_t>(std::llround(size / static_cast<double>(multiple)) * multiple, least, most);
}

std::string_view Argument::name() const { return usual_spelling(spellings); }

void Argument::read(std::string_view text, ValueList& values, Warnings& warnings) const {
  for (const std::string_view item : split(text, ',')) {
    if (item.empty() && !text.empty()) fail(Status::invalid_argument, "an item is empty; leave out its comma");
    if (kind == Kind::choice && means_any(item) && item != default_text) {
      read(default_text, values, warnings);
    } else if (!is_listed(name(), arguments_without_effect)) {
      read_item(*this, item, values, warnings);
    } else {
      // Each value still makes a problem, and its row shows the one that was used.
      ValueList asked, usual;
      read_item(*this, item, asked, warnings);
      read_item(*this, default_text, usual, warnings);
      if (asked.size() > 1 || asked[0] != usual[0])
        warnings.add(fmt::format("going on without --{}. {}", name(), help));
      values.add(usual[0], asked.size());
    }
  }
}

Value Argument::first_value(std::string_view text) const {
  ValueList values;
  Warnings unheard;
  read(text, values, unheard);
  return values[0];
}

const std::vector<Argument>& all_arguments() {
  static const Words runtime_types = {"invalid", "e4m3", "e5m2", "e3m2", "e2m3", "e2m1"};
  static const std::vector<Argument> arguments = {
      {"m|problem-size::m", Kind::size, "1024", "Rows of A and D"},
      {"n|problem-size::n|input_n", Kind::size, "1024", "Columns of B and D; or images"},
      {"k|problem-size::k|filter_k", Kind::size, "1024", "Columns of A and rows of B; or the Output's channels"},
      {"batch_count|batch-count", Kind::count, "1", "Products in a batch"},
      {"scale_vec_size_m|scale-vec-size-m", Kind::count, "1", "Rows of A that share a scale"},
      {"scale_vec_size_n|scale-vec-size-n", Kind::count, "128", "Columns of B that share a scale"},
      {"scale_vec_size_k|scale-vec-size-k", Kind::count, "128", "Values along K that share a scale"},
      {"A", Kind::tensor, "*", "By default B's type, or what the other arguments call for, or the common types; row"},
      {"B", Kind::tensor, "*", "By default A's type, with K contiguous"},
      {"C", Kind::tensor, "*", "By default void if beta is 0, or else like D"},
      {"D", Kind::tensor, "*", "By default like C, or else the wider of A and B, but at least bf16, or s32; row"},
      {"E", Kind::tensor, "*", "The positions of the kept values, which are u32"},
      {"alpha|epilogue::alpha", Kind::number, "1", "Multiplies A * B; complex as in 1.5-2i"},
      {"beta|epilogue::beta", Kind::number, "0", "Multiplies C"},
      {"gemm_kind",
       Kind::choice,
       "universal",
       "Planar: real and imaginary parts lie apart",
       {"universal|Universal|gemm|Gemm", "planar_complex|PlanarComplex", "planar_complex_array|PlanarComplexArray",
        "spgemm|Sparse", "grouped|Grouped"}},
      {"accum|accumulator-type", Kind::type, "*", "Of the sums; f16 asks for F16 sums of F16 operands"},
      {"math", Kind::choice, "standard", "How products are taken and summed", with_names(math_names)},
      {"conjugate", Kind::choice, "none", "Which complex operands are conjugated", {"none", "a", "b", "both"}},
      {"pointer_arrays|pointer-arrays", Kind::boolean, "false", "Arrays hold the address of each entry of the batch"},
      {"use_pdl|use-pdl", Kind::boolean, "true", "Programmatic dependent launch"},
      {"scales",
       Kind::choice,
       "none",
       "Scales of those operands that have at most 8 bits",
       {"none", "tensor", "row_column", "blockwise", "block_scaled"}},
      {"group_size|group-size", Kind::count, "0", "Narrow weights: values of a column of B that share a scale"},
      {"scale_type|scale-type", Kind::type, "*", "Of those scales, or of block scales"},
      {"zero_points|zero-points", Kind::boolean, "false", "B has a zero point with each scale"},
      {"activation_order|activation-order", Kind::boolean, "false", "B's rows are stored in another order, as by GPTQ"},
      {"sparse_operand|sparse-operand", Kind::choice, "a", "Which operand is sparse", {"a", "b"}},
      {"side_mode", Kind::choice, "left", "Where A stands", {"left|Left", "right|Right"}},
      // In the order of Triangle.
      {"fill_mode", Kind::choice, "lower", "The triangle that is used", {"lower|Lower", "upper|Upper"}},
      {"diag_type", Kind::choice, "nonunit", "A unit diagonal is not read", {"nonunit|NonUnit", "unit|Unit"}},
      {"blas_mode",
       Kind::choice,
       "symmetric",
       "Hermitian conjugates as it transposes",
       {"symmetric|Symmetric", "hermitian|Hermitian"}},
      {"num_groups|num-groups", Kind::count, "8", "Groups whose mean size is m x n x k"},
      {"problem-sizes", Kind::shapes, "", "The size of each group"},
      {"problem-sizes-file", Kind::path, "", "The same, with one MxNxK a line"},
      {"grouping", Kind::choice, "list", "Unrelated products, or groups whose sizes lie on the device",
       with_names(grouping_names, {"list"})},
      {"size_distribution|size-distribution",
       Kind::choice,
       "even",
       "How the groups share m, or under depth_ends k",
       {"even", "random", "zipf"}},
      {"group_multiple|group-multiple", Kind::count, "1", "Their shares are rounded up to a multiple of this"},
      {"gather", Kind::boolean, "false", "Rows of A are read through a random permutation"},
      {"scatter", Kind::boolean, "false", "Rows of D are written through one"},
      // These two are in the order of ConvKind and ConvPath.
      {"conv_kind",
       Kind::choice,
       "fprop,dgrad,wgrad",
       "Forward, data gradient or weight gradient",
       {"fprop", "dgrad", "wgrad"}},
      {"iterator_algorithm|iterator_algo",
       Kind::choice,
       "none",
       "How the windows are read; none leaves that to the planner",
       {"none", "analytic", "optimized", "fixed_channels", "few_channels"}},
      {"conv_mode", Kind::choice, "cross", "conv flips the filter", {"cross", "conv"}},
      {"d|input_d", Kind::size, "1", "Depth of the Activation"},
      {"h|input_h", Kind::size, "16", "Height of the Activation"},
      {"w|input_w", Kind::size, "16", "Its width"},
      {"c|input_c", Kind::size, "64", "Its channels"},
      {"t|filter_t", Kind::size, "1", "Depth of the Filter"},
      {"r|filter_r", Kind::size, "3", "Height of the Filter"},
      {"s|filter_s", Kind::size, "3", "Its width"},
      {"z|output_z", Kind::count, "0",
       "Depth of the Output, which sets the padding at the end; 0 pads both ends alike"},
      {"p|output_p", Kind::count, "0",
       "Height of the Output, which sets the padding at the end; 0 pads both ends alike"},
      {"q|output_q", Kind::count, "0", "Its width"},
      {"g|groups", Kind::count, "1", "Groups of channels"},
      {"pad_d", Kind::count, "1", "Zeros in front"},
      {"pad_h", Kind::count, "1", "Zeros above"},
      {"pad_w", Kind::count, "1", "Zeros on the left"},
      {"stride_d", Kind::count, "1", "Step of the windows in depth"},
      {"stride_h", Kind::count, "1", "Step of the windows in height"},
      {"stride_w", Kind::count, "1", "And in width"},
      {"dilation_d", Kind::count, "1", "Step of the taps in depth"},
      {"dilation_h", Kind::count, "1", "Step of the taps in height"},
      {"dilation_w", Kind::count, "1", "And in width"},
      {"Activation", Kind::tensor, "*", "By default the type of Filter or Output, or the common types; channels last"},
      {"Filter", Kind::tensor, "*", "By default the Activation's type; channels last"},
      {"Output", Kind::tensor, "*", "Likewise; of the three, the one that is computed has the defaults of D"},
      {"fast_accumulation|fast-accumulation", Kind::boolean, "false", "FP8 sums stay in the narrower accumulator"},
      {"batch_invariant|batch-invariant", Kind::boolean, "false", "A row's bits do not depend on M"},
      {"constant_weights|constant-weights", Kind::boolean, "false", "B may be loaded before the previous kernel ends"},
      // In the order of SplitK.
      {"split_k_mode|split-k-mode",
       Kind::choice,
       "automatic",
       "How K is shared among thread blocks",
       {"automatic", "none", "serial", "parallel", "stream"}},
      {"split_k_slices|split-k-slices", Kind::count, "0", "Into how many slices; 0 is any number, and 1 is no split"},
      {"runtime_input_datatype_a|runtime-input-datatype::a", Kind::choice, "invalid",
       "The encoding of an A of f8, f6 or f4; invalid is none", runtime_types},
      {"runtime_input_datatype_b|runtime-input-datatype::b", Kind::choice, "invalid", "The same of B", runtime_types},
      {"rank_k_kind", Kind::choice, "universal", "There is one kind", {"universal|Universal"}},
      {"trmm_kind", Kind::choice, "universal", "There is one kind", {"universal|Universal"}},
      {"symm_kind", Kind::choice, "universal", "There is one kind", {"universal|Universal"}},

      {"raster_order|raster-order",
       Kind::choice,
       "heuristic",
       "It has no effect, since the planner orders the tiles",
       {"heuristic|H", "along_m|M", "along_n|N"}},
      {"swizzle_size|swizzle-size", Kind::count, "1", "It has no effect, since the planner orders the tiles"},
      {"enable_sm90_mixed_dtype_shuffle_test|enable-sm90-mixed-dtype-shuffle-test", Kind::boolean, "false",
       "It has no effect, since narrow weights are read as they lie"},
      {"eq_gemm_provider|eq-gemm-provider",
       Kind::choice,
       "none",
       "It has no effect; --operation=eq_gemm runs the equivalent GEMM",
       {"none|None", "cutlass|CUTLASS|stiletto", "cublas|cuBLAS", "cudnn|cuDNN", "host|reference_host",
        "device|reference_device"}},
  };
  return arguments;
}

const Argument* find_argument(std::string_view spelling) {
  static const auto by_spelling = [] {
    std::map<std::string_view, const Argument*> all;
    for (const std::span<const Argument> table : {std::span(all_arguments()), tile_arguments()})
      for (const Argument& argument : table)
        for (const std::string_view each : split(argument.spellings, '|')) all[each] = &argument;
    return all;
  }();
  const auto found = by_spelling.find(spelling);
  return found != by_spelling.end() ? found->second : nullptr;
}

}  // namespace stiletto::profiler
