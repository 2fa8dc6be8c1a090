#include "profiler/descriptions.h"

#include <algorithm>
#include <array>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "epilogue/precision.h"
#include "numeric/types.h"
#include "problem/axes.h"
#include "problem/names.h"
#include "profiler/convolution_sizes.h"
#include "profiler/group_sizes.h"
#include "runtime/fail.h"
#include "stiletto/conv.h"

namespace stiletto::profiler {
namespace {

using enum DataType;

constexpr std::int64_t blockwise_side = 128;

// Types and layouts.

// A run-time data type gives the encoding of an operand that has its width, or no type yet.
void apply_runtime_type(Settings& settings, std::string_view name, std::string_view argument) {
  if (!settings.has(argument) || settings.word(argument) == "invalid") return;
  const DataType encoding = parse_data_type(settings.word(argument));
  std::optional<DataType>& type = settings.get<TensorChoice>(name).type;
  if (type && (!format_of(*type).is_float() || bits_of(*type) != bits_of(encoding)))
    fail(Status::not_supported, "--{} is {}, but --{} is {}; pass --{}=f{}", argument, settings.word(argument), name,
         name_of(*type), name, bits_of(encoding));
  type = encoding;
}

void apply_runtime_types(Settings& settings) {
  apply_runtime_type(settings, "A", "runtime_input_datatype_a");
  apply_runtime_type(settings, "B", "runtime_input_datatype_b");
}

Operand settle(Settings& settings, std::string_view name, DataType type, Layout layout) {
  auto& tensor = settings.get<TensorChoice>(name);
  if (tensor.is_void) fail(Status::invalid_argument, "--{} is void, which only C may be; name a type", name);
  const Operand operand = {tensor.type.value_or(type), tensor.layout.value_or(layout)};
  tensor = {operand.type, operand.layout};
  return operand;
}

std::optional<DataType> chosen_type(Settings& settings, std::string_view name) {
  if (!settings.has(name) || settings.word(name) == "*") return std::nullopt;
  return parse_data_type(settings.word(name));
}

// The operands' type if neither is given: one that the other arguments have a use for.
DataType fitting_type(Settings& settings, DataType usual) {
  const auto is_complex_number = [&](std::string_view name) {
    return settings.get<std::complex<double>>(name).imag() != 0;
  };
  if (const std::optional<DataType> sums = chosen_type(settings, "accum"); sums && sums != f32)
    return sums == s32 ? s8 : *sums;
  const auto math = settings.choice<Math>("math");
  if (math == Math::f16_sums) return f16;
  if (math == Math::xor_count) return b1;
  if (math == Math::three_products || is_complex_number("alpha") || is_complex_number("beta")) return cf32;
  return math == Math::standard || is_complex(usual) ? usual : f32;
}

void settle_operands(GemmProblem& problem, Settings& settings, DataType usual, Layout layout_of_b) {
  apply_runtime_types(settings);
  const DataType type = settings.get<TensorChoice>("B").type.value_or(fitting_type(settings, usual));
  problem.a = settle(settings, "A", type, Layout::row_major);
  problem.b = settle(settings, "B", problem.a.type, layout_of_b);
}

DataType usual_result_type(const GemmProblem& problem) {
  if (epilogue::sums_of(problem) == s32 && !problem.a.scales && !problem.b.scales) return s32;
  const DataType wider = bits_of(problem.b.type) > bits_of(problem.a.type) ? problem.b.type : problem.a.type;
  return bits_of(wider) < 16 ? bf16 : wider == tf32 ? f32 : wider == ctf32 ? cf32 : wider;
}

void settle_sums(GemmProblem& problem, Settings& settings) {
  const std::optional<DataType> wanted = chosen_type(settings, "accum");
  problem.math = settings.choice<Math>("math");
  if (wanted == f16 && problem.math == Math::standard && problem.a.type == f16 && problem.b.type == f16)
    problem.math = Math::f16_sums;
  // F32 reaches the tensor cores only as TF32.
  const bool is_f32 = problem.a.type == problem.b.type && row_of(problem.a.type).part_type == f32;
  if (is_f32 && problem.math == Math::standard && !settings.is_given("math") &&
      settings.has_word("op_class", "tensorop"))
    problem.math = Math::tf32;
  const DataType parts = epilogue::sums_of(problem);
  const DataType sums = !is_complex(problem.a.type) || parts == f16 ? parts : parts == f64 ? cf64 : cf32;
  if (wanted && wanted != sums)
    fail(Status::not_supported, "--accum is {}, but {} and {} are summed in {}; change the types, or leave it out",
         name_of(*wanted), name_of(problem.a.type), name_of(problem.b.type), name_of(sums));
  settings.set("accum", name_of(sums));
  settings.set("math", name_of(problem.math));
}

void require_complex(const GemmProblem& problem, std::string_view flag) {
  if (!is_complex(problem.a.type))
    fail(Status::not_supported, "{} needs complex operands, such as --A=cf32, not {}", flag, name_of(problem.a.type));
}

PlanOptions describe_planning(Settings& settings) {
  constexpr std::int64_t max_slices = std::numeric_limits<int>::max();
  // `serial` is cutlass_profiler's default, and by itself asks for no split.
  const bool is_one_slice = settings.word("split_k_mode") == "serial" && !settings.is_given("split_k_slices");
  const std::int64_t slices = is_one_slice ? 1 : settings.integer("split_k_slices");
  if (slices > max_slices) fail(Status::invalid_argument, "--split_k_slices is {}; use at most {}", slices, max_slices);
  return {.pdl = settings.get<bool>("use_pdl"),
          .constant_weights = settings.get<bool>("constant_weights"),
          .split_k = settings.choice<SplitK>("split_k_mode"),
          .split_k_slices = static_cast<int>(slices)};
}

// All that follows the sizes and the operands.
Case complete(GemmProblem problem, Settings& settings) {
  const auto alpha = settings.get<std::complex<double>>("alpha"), beta = settings.get<std::complex<double>>("beta");
  if (alpha.imag() != 0 || beta.imag() != 0) require_complex(problem, "a complex --alpha or --beta");
  if (settings.has("batch_count")) problem.batch_count = settings.integer("batch_count");
  problem.batch_invariant = settings.get<bool>("batch_invariant");
  if (settings.has_word("op_class", "sptensorop") && !problem.b.is_sparse) problem.a.is_sparse = true;
  settle_sums(problem, settings);

  auto& c = settings.get<TensorChoice>("C");
  problem.d = settle(settings, "D", c.type.value_or(usual_result_type(problem)), c.layout.value_or(Layout::row_major));
  if (c.is_void && beta != 0.0)
    fail(Status::not_supported, "--beta is {}, but --C is void; name a type for C, or pass --beta=0",
         to_string(Value(beta)));
  if (c.type || beta != 0.0) {
    problem.c = settle(settings, "C", problem.d.type, problem.d.layout);
  } else {
    c = {.layout = problem.d.layout, .is_void = true};
  }
  return {{std::move(problem)}, alpha, beta, describe_planning(settings)};
}

// For an operation that has no column D, whose C therefore gives the result's type whether it is read or not.
Case complete_without_d(GemmProblem problem, Settings& settings) {
  Case result = complete(std::move(problem), settings);
  if (result.beta != 0.0) return result;
  result.problem().c.reset();
  settings.set("C", settings.get<TensorChoice>("D"));
  return result;
}

GemmProblem sized(Settings& settings) {
  return {.m = settings.integer("m"), .n = settings.integer("n"), .k = settings.integer("k")};
}

void settle_kind(Settings& settings, std::string_view own) {
  if (const std::string_view kind = settings.word("gemm_kind"); kind != own && kind != "universal")
    fail(Status::not_supported, "--gemm_kind is {}, but this operation's is {}; leave it out", kind, own);
  settings.set("gemm_kind", own);
}

// Scales.

// Those operands that have at most 8 bits get them. As in cutlass_profiler, A's have M contiguous and B's have N, which
// is also how the kernels read them fastest.
void add_scales(GemmProblem& problem, Block a, Block b, DataType type = f32) {
  if (bits_of(problem.a.type) <= 8) problem.a.scales = {a, Layout::column_major, type};
  if (bits_of(problem.b.type) <= 8) problem.b.scales = {b, Layout::row_major, type};
  if (!problem.a.scales && !problem.b.scales)
    fail(Status::not_supported, "scales need A or B in a type of at most 8 bits, not in {} and {}",
         name_of(problem.a.type), name_of(problem.b.type));
}

// MX formats, or NVFP4.
void add_microscales(GemmProblem& problem, Settings& settings) {
  const DataType type = chosen_type(settings, "scale_type").value_or(ue8m0);
  if (type != ue8m0 && type != ue4m3)
    fail(Status::not_supported, "--scale_type is {}, but block scales are fue8m0 or fue4m3", name_of(type));
  const std::int64_t depth = type == ue8m0 ? 32 : 16;
  add_scales(problem, {1, depth}, {depth, 1}, type);
  settings.set("scale_type", name_of(type));
}

DataType usual_type_of_weight_scales(const GemmProblem& problem, std::int64_t group_size) {
  if (format_of(problem.b.type).is_float() && group_size == 32) return ue8m0;
  if (problem.b.type == e2m1 && group_size == 16) return ue4m3;
  return problem.a.type == f16 ? f16 : bf16;
}

void add_weight_scales(GemmProblem& problem, Settings& settings, std::int64_t group_size) {
  if (bits_of(problem.b.type) > 8)
    fail(Status::not_supported, "--group_size needs B in a type of at most 8 bits, not in {}", name_of(problem.b.type));
  const DataType type = chosen_type(settings, "scale_type").value_or(usual_type_of_weight_scales(problem, group_size));
  problem.b.scales = {{group_size, 1}, Layout::row_major, type};
  settings.set("scale_type", name_of(type));
}

// The operands of the operations that take every kind of scales.
void settle_scaled_operands(GemmProblem& problem, Settings& settings, DataType usual) {
  const std::string_view scales = settings.word("scales");
  const std::int64_t group_size = settings.integer("group_size");
  problem.fast_accumulation = settings.get<bool>("fast_accumulation");
  if (scales != "none" || problem.fast_accumulation) usual = e4m3;
  if (group_size != 0) {
    apply_runtime_types(settings);
    problem.a = settle(settings, "A", usual, Layout::row_major);
    problem.b = settle(settings, "B", settings.get<bool>("zero_points") ? u4 : s4, Layout::column_major);
  } else {
    settle_operands(problem, settings, usual, Layout::column_major);
  }
  if (problem.fast_accumulation && problem.a.type != e4m3 && problem.a.type != e5m2)
    fail(Status::not_supported, "--fast_accumulation needs FP8 operands, not {}", name_of(problem.a.type));

  if (scales == "tensor") add_scales(problem, Block::per_tensor(), Block::per_tensor());
  if (scales == "row_column") add_scales(problem, Block::per_row(), Block::per_column());
  if (scales == "blockwise") add_scales(problem, {1, blockwise_side}, {blockwise_side, blockwise_side});
  if (scales == "block_scaled") add_microscales(problem, settings);
  if (group_size != 0) add_weight_scales(problem, settings, group_size);
  if (chosen_type(settings, "scale_type") && scales != "block_scaled" && group_size == 0)
    fail(Status::not_supported, "--scale_type needs --group_size or --scales=block_scaled; add one");
  if (settings.get<bool>("zero_points")) problem.b.zero_point_type = problem.b.type;
  problem.b.is_reordered = settings.get<bool>("activation_order");
}

// BLAS 3.

Layout transposed(Layout layout) {
  const std::optional<MatrixLayout> given = matrix_layout(layout);
  if (!given) return layout;  // The library says why it has no use for that.
  int other = 0;
  while (matrix_layout(static_cast<Layout>(other)) != MatrixLayout{!given->is_row_major, given->group}) ++other;
  return static_cast<Layout>(other);
}

bool is_hermitian(Settings& settings) { return settings.has("blas_mode") && settings.word("blas_mode") == "hermitian"; }

DataType usual_blas_type(Settings& settings) { return is_hermitian(settings) ? cf32 : bf16; }

Structure symmetry_of(const GemmProblem& problem, Settings& settings) {
  if (!is_hermitian(settings)) return Structure::symmetric;
  require_complex(problem, "--blas_mode=hermitian");
  return Structure::hermitian;
}

// Both operands are given as n x k.
Case describe_update(GemmProblem problem, Settings& settings) {
  problem.m = problem.n = settings.integer("n");
  problem.k = settings.integer("k");
  problem.b.layout = transposed(problem.b.layout);
  problem.b.form.conjugated = is_hermitian(settings);
  Case result = complete_without_d(std::move(problem), settings);
  result.problem().d.form = {symmetry_of(result.problem(), settings), settings.choice<Triangle>("fill_mode")};
  return result;
}

// A is square, and stands on either side of B. By default, K is contiguous in B.
GemmProblem with_square_operand(Settings& settings, Structure (*structure_of)(const GemmProblem&, Settings&)) {
  const bool is_left = settings.word("side_mode") == "left";
  GemmProblem problem = {.m = settings.integer("m"), .n = settings.integer("n")};
  problem.k = is_left ? problem.m : problem.n;
  settle_operands(problem, settings, usual_blas_type(settings), is_left ? Layout::column_major : Layout::row_major);
  problem.a.form = {structure_of(problem, settings), settings.choice<Triangle>("fill_mode")};
  if (!is_left) std::swap(problem.a, problem.b);
  return problem;
}

// Convolution.

// Makes A, B and D stand for the tensors that have those parts in this kind.
void assign_parts(Settings& settings, ConvKind kind) {
  const auto [a, b, d] = tensors_of(kind);
  settings.alias("A", a);
  settings.alias("B", b);
  settings.alias("D", d);
}

// With layouts for A, B and D where none are given.
Case complete_convolution(GemmProblem problem, Settings& settings, const std::array<Layout, 3>& layouts) {
  DataType usual = fitting_type(settings, bf16);
  if (const std::optional<DataType> type = settings.get<TensorChoice>("Output").type; type && usual == bf16)
    usual = type == s32 ? s8 : *type;
  for (const char* name : {"Filter", "Activation"}) usual = settings.get<TensorChoice>(name).type.value_or(usual);
  problem.a = settle(settings, "A", usual, layouts[0]);
  problem.b = settle(settings, "B", usual, layouts[1]);
  std::optional<Layout>& of_result = settings.get<TensorChoice>("D").layout;
  of_result = of_result.value_or(layouts[2]);
  return complete(std::move(problem), settings);
}

Case describe_convolution(Settings& settings, int spatial_axes) {
  const Convolution convolution = convolution_of(settings, spatial_axes);
  const GemmProblem problem = conv_problem(convolution, f32, f32, f32);
  assign_parts(settings, convolution.kind);
  return complete_convolution(problem, settings, {problem.a.layout, problem.b.layout, problem.d.layout});
}

}  // namespace

Case describe_gemm(Settings& settings) {
  const std::string_view kind = settings.word("gemm_kind"), conjugate = settings.word("conjugate");
  const bool is_planar = kind.starts_with("planar_complex");
  if (!is_planar) settle_kind(settings, "universal");
  GemmProblem problem = sized(settings);
  settle_scaled_operands(problem, settings, is_planar || conjugate != "none" ? cf32 : bf16);
  if (is_planar) require_complex(problem, fmt::format("--gemm_kind={}", kind));
  if (conjugate != "none") require_complex(problem, "--conjugate");
  problem.a.form.conjugated = conjugate == "a" || conjugate == "both";
  problem.b.form.conjugated = conjugate == "b" || conjugate == "both";

  Case result = complete(std::move(problem), settings);
  const auto cut_in_pieces = [&](Operand& operand) {
    operand.is_planar = is_planar && is_complex(operand.type);
    operand.has_pointers = kind == "planar_complex_array" || settings.get<bool>("pointer_arrays");
  };
  GemmProblem& whole = result.problem();
  for (Operand* operand : {&whole.a, &whole.b, &whole.d}) cut_in_pieces(*operand);
  if (whole.c) cut_in_pieces(*whole.c);
  return result;
}

Case describe_block_scaled_gemm(Settings& settings) {
  settle_kind(settings, "universal");
  GemmProblem problem = sized(settings);
  settle_operands(problem, settings, chosen_type(settings, "scale_type") == ue4m3 ? e2m1 : e4m3, Layout::column_major);
  add_microscales(problem, settings);
  return complete(std::move(problem), settings);
}

Case describe_blockwise_gemm(Settings& settings) {
  const auto block_size = [&](std::string_view name) {
    auto& size = settings.get<std::int64_t>(name);
    if (size == 0) size = read_integer(find_argument(name)->default_text);  // 0 means any.
    return size;
  };
  settle_kind(settings, "universal");
  GemmProblem problem = sized(settings);
  settle_operands(problem, settings, e4m3, Layout::column_major);
  const std::int64_t depth = block_size("scale_vec_size_k");
  add_scales(problem, {block_size("scale_vec_size_m"), depth}, {depth, block_size("scale_vec_size_n")});
  return complete(std::move(problem), settings);
}

Case describe_sparse_gemm(Settings& settings) {
  settle_kind(settings, "spgemm");
  GemmProblem problem = sized(settings);
  settle_operands(problem, settings, bf16, Layout::column_major);
  const bool is_a = settings.word("sparse_operand") == "a";
  (is_a ? problem.a : problem.b).is_sparse = true;
  const Operand positions = {u32, is_a ? Layout::column_major : Layout::row_major};
  const bool has_other_positions = settle(settings, "E", positions.type, positions.layout) != positions;
  settings.set("E", TensorChoice{positions.type, positions.layout});
  Case result = complete_without_d(std::move(problem), settings);
  if (has_other_positions)
    result.warnings.push_back(
        fmt::format("the positions of the kept values are u32:{}; going on without --E", name_of(positions.layout)));
  return result;
}

Case describe_conv2d(Settings& settings) { return describe_convolution(settings, 2); }

Case describe_conv3d(Settings& settings) { return describe_convolution(settings, 3); }

// Groups of channels become a batch. The matrices lie as they would if images with channels last were cut into them.
Case describe_equivalent_gemm(Settings& settings) {
  const Convolution convolution = convolution_of(settings, 3);
  const GemmProblem implicit = conv_problem(convolution, f32, f32, f32);
  const bool is_of_weights = convolution.kind == ConvKind::weight_gradient;
  GemmProblem problem = {.m = implicit.m, .n = implicit.n, .k = implicit.k, .batch_count = convolution.window.groups};
  (is_of_weights ? problem.m : problem.n) /= problem.batch_count;
  assign_parts(settings, convolution.kind);
  for (const char* name : {"A", "B", "C", "D"})
    if (std::optional<Layout>& layout = settings.get<TensorChoice>(name).layout; layout && !matrix_layout(*layout))
      layout.reset();
  return complete_convolution(
      problem, settings,
      {is_of_weights ? Layout::column_major : Layout::row_major,
       convolution.kind == ConvKind::forward ? Layout::column_major : Layout::row_major, Layout::row_major});
}

Case describe_rank_k(Settings& settings) {
  const Operand a = settle(settings, "A", fitting_type(settings, usual_blas_type(settings)), Layout::row_major);
  Case result = describe_update({.a = a, .b = a}, settings);
  result.b_is_a = true;
  return result;
}

Case describe_rank_2k(Settings& settings) {
  GemmProblem problem = {.adds_transpose = true};
  settle_operands(problem, settings, usual_blas_type(settings), Layout::row_major);
  return describe_update(std::move(problem), settings);
}

Case describe_trmm(Settings& settings) {
  const auto structure_of = [](const GemmProblem& /*problem*/, Settings& given) {
    return given.word("diag_type") == "unit" ? Structure::unit_triangular : Structure::triangular;
  };
  return complete(with_square_operand(settings, structure_of), settings);
}

Case describe_symm(Settings& settings) {
  return complete_without_d(with_square_operand(settings, symmetry_of), settings);
}

Case describe_grouped_gemm(Settings& settings) {
  settle_kind(settings, "grouped");
  GemmProblem problem;
  // Under groups along K, a step of K that is a row of memory can start anywhere.
  if (settings.word("grouping") == "depth_ends") {
    for (const auto& [name, layout] : {std::pair{"A", Layout::column_major}, {"B", Layout::row_major}})
      if (auto& tensor = settings.get<TensorChoice>(name); !tensor.layout && settings.word("scales") == "none")
        tensor.layout = layout;
  }
  settle_scaled_operands(problem, settings, bf16);
  return in_groups(complete(std::move(problem), settings), settings);
}

Case describe_apply(Settings& settings) {
  const GemmProblem problem = {.m = settings.integer("m"),
                               .n = settings.integer("n"),
                               .batch_count = settings.integer("batch_count"),
                               .d = settle(settings, "D", bf16, Layout::row_major),
                               .has_product = false};
  return {.products = {problem}, .planning = {.pdl = settings.get<bool>("use_pdl")}};
}

}  // namespace stiletto::profiler
