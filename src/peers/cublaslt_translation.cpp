#include "peers/cublaslt_translation.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "epilogue/parser.h"
#include "epilogue/precision.h"
#include "numeric/types.h"
#include "runtime/fail.h"
#include "runtime/integers.cuh"

namespace stiletto::peers::cublaslt {
namespace {

constexpr std::int64_t scale_block = 128;

bool is_fp8(DataType type) { return type == DataType::e4m3 || type == DataType::e5m2; }
bool is_fp8(const GemmProblem& problem) { return is_fp8(problem.a.type) && is_fp8(problem.b.type); }

// F32 stands in for three TF32 products, and four multiplications for three.
void choose_arithmetic(Translation& translation) {
  GemmProblem& problem = translation.computed;
  const DataType parts = row_of(problem.a.type).part_type, sums = epilogue::sums_of(problem);
  if (problem.math == Math::three_tf32 || problem.math == Math::three_products) problem.math = Math::standard;
  if (parts == DataType::tf32 || problem.math == Math::tf32) translation.compute_type = ComputeType::tf32;
  if (sums == DataType::f64) translation.compute_type = ComputeType::f64;
  if (sums == DataType::f16 && problem.d.type == sums) translation.compute_type = ComputeType::f16;
  if (sums == DataType::s32 && row_of(problem.d.type).is_integer()) translation.compute_type = ComputeType::s32;

  const bool result_holds_sums = row_of(problem.d.type).part_type == sums;
  if (result_holds_sums || sums == DataType::f64) translation.factor_type = sums;
  if (is_complex(problem.a.type)) translation.factor_type = sums == DataType::f64 ? DataType::cf64 : DataType::cf32;
  // Otherwise the other schemes round the partial sums of a split K to D's type, and so solve an easier problem.
  if (result_holds_sums) translation.reductions = ReductionScheme::any;
}

// Blocks here have K along their columns, for B too.
Block along_k(Block block, bool is_a) { return is_a ? block : Block{block.columns, block.rows}; }

bool spans_whole_scale_blocks(std::int64_t size) { return size == Block::whole || size % scale_block == 0; }

// The modes of our A and B. Scales that are coarser than a mode's are repeated to fit it.
std::pair<ScaleMode, ScaleMode> scale_modes(const GemmProblem& problem) {
  if (!problem.a.scales || !problem.b.scales || !is_fp8(problem))
    fail(Status::not_supported, "cuBLASLt takes scales only for two FP8 operands");
  if (problem.batch_count > 1) fail(Status::not_supported, "cuBLASLt has no batch stride for scales");

  const Block a = along_k(problem.a.scales->block, true);
  const Block b = along_k(problem.b.scales->block, false);
  if (a == Block::per_tensor() && b == Block::per_tensor()) return {ScaleMode::scalar, ScaleMode::scalar};
  if (a.columns == Block::whole && b.columns == Block::whole) return {ScaleMode::outer_vector, ScaleMode::outer_vector};
  if (!spans_whole_scale_blocks(a.columns) || !spans_whole_scale_blocks(b.columns))
    fail(Status::not_supported, "cuBLASLt's scale blocks are {} deep", scale_block);
  // Only one of the two may have square blocks.
  if (spans_whole_scale_blocks(b.rows)) return {ScaleMode::vector_128, ScaleMode::block_128x128};
  return {spans_whole_scale_blocks(a.rows) ? ScaleMode::block_128x128 : ScaleMode::vector_128, ScaleMode::vector_128};
}

Factor factor_of(const GemmProblem& problem, bool is_a) {
  const Operand& operand = is_a ? problem.a : problem.b;
  const std::int64_t length = is_a ? problem.m : problem.n;
  const bool k_contiguous = operand.layout == (is_a ? Layout::row_major : Layout::column_major);
  const bool is_first = is_a == (problem.d.layout == Layout::column_major);
  const ElementType type = element_type(operand.type);
  const bool is_transposed = k_contiguous == is_first,
             is_conjugated = operand.form.conjugated && is_complex(operand.type);
  if (is_conjugated && !is_transposed)
    fail(Status::not_supported, "cuBLASLt conjugates {} only if its layout is not that of D", is_a ? "A" : "B");
  return {.is_our_a = is_a,
          .stored = k_contiguous ? Matrix{type, problem.k, length} : Matrix{type, length, problem.k},
          .transpose = is_conjugated   ? Transpose::conjugated
                       : is_transposed ? Transpose::yes
                                       : Transpose::no};
}

struct Activation {
  const char* function;
  Epilogue alone, after_bias;
  const char* as_computed;  // A function of `computed_sum`.
};

// Its GELU rests on the hardware's tanh, which is good to 2^-11 or so. A detour through 2^14 rounds an F32 to about as
// much, which gives verification that slack and no other.
constexpr Activation activations[] = {
    {"", Epilogue::none, Epilogue::bias, nullptr},
    {"relu", Epilogue::relu, Epilogue::relu_bias, nullptr},
    {"gelu_tanh", Epilogue::gelu, Epilogue::gelu_bias,
     "0.5 * computed_sum * ((tanh(0.7978845608028654 * computed_sum * (1 + 0.044715 * computed_sum * computed_sum))"
     " + 16384) - 16383)"},
};

// The ways to write what cuBLASLt can put under an activation; none if the inputs are not a bias that it can read.
std::vector<std::string> fusable_sums(const GemmProblem& problem) {
  if (problem.inputs.empty()) return {"acc"};
  const EpilogueInput& bias = problem.inputs.front();
  const InputShape shape = problem.d.layout == Layout::row_major ? InputShape::per_column : InputShape::per_row;
  const DataType type = is_fp8(problem) && problem.d.type == DataType::f32 ? DataType::bf16 : problem.d.type;
  if (problem.inputs.size() > 1 || bias.shape != shape || bias.type != type || bias.columns != 0) return {};
  return {"acc + " + bias.name, bias.name + " + acc"};
}

void translate_epilogue(const GemmProblem& problem, Translation& translation) {
  if (problem.epilogue.empty()) return;
  const auto graph_of = [&](const std::string& text) {
    GemmProblem with_text = problem;
    with_text.epilogue = text;
    return epilogue::parse(with_text);
  };
  const epilogue::Graph wanted = graph_of(problem.epilogue);
  for (const std::string& sum : fusable_sums(problem)) {
    for (const Activation& activation : activations) {
      if (graph_of(fmt::format("{}({})", activation.function, sum)) != wanted) continue;
      translation.epilogue = problem.inputs.empty() ? activation.alone : activation.after_bias;
      if (!problem.inputs.empty() && problem.inputs.front().type != problem.d.type)
        translation.bias_type = element_type(problem.inputs.front().type);
      if (activation.as_computed != nullptr)
        translation.computed.epilogue = fmt::format("computed_sum = {}; {}", sum, activation.as_computed);
      return;
    }
  }
  fail(Status::not_supported, "cuBLASLt cannot fuse this epilogue");
}

}  // namespace

ElementType element_type(DataType type) {
  constexpr std::pair<DataType, ElementType> types[] = {
      {DataType::f64, ElementType::f64},   {DataType::f32, ElementType::f32},    {DataType::tf32, ElementType::f32},
      {DataType::f16, ElementType::f16},   {DataType::bf16, ElementType::bf16},  {DataType::e4m3, ElementType::e4m3},
      {DataType::e5m2, ElementType::e5m2}, {DataType::s8, ElementType::s8},      {DataType::s32, ElementType::s32},
      {DataType::cf32, ElementType::cf32}, {DataType::ctf32, ElementType::cf32}, {DataType::cf64, ElementType::cf64}};
  for (const auto& [ours, theirs] : types)
    if (ours == type) return theirs;
  fail(Status::not_supported, "cuBLASLt is not compared in {}", name_of(type));
}

std::optional<StandIn> stand_in_for(const GemmProblem& problem) {
  GemmProblem dense = plain_problem(problem);
  for (Operand* operand : {&dense.a, &dense.b, &dense.d}) operand->form = {.conjugated = operand->form.conjugated};
  if (problem.adds_transpose) dense.k *= 2;
  dense.adds_transpose = false;

  const auto has_f32_scales = [](const Operand& operand) {
    return operand.scales && operand.scales->type == DataType::f32;
  };
  const DataType a = problem.a.type, b = problem.b.type;
  if (is_fp8(problem) && has_f32_scales(problem.a) && has_f32_scales(problem.b) && !problem.groups) {
    dense.a.scales = problem.a.scales;
    dense.b.scales = problem.b.scales;
  } else if (!is_fp8(problem) && (a != b || bits_of(a) < 8 || problem.a.scales || problem.b.scales)) {
    const DataType wider = bits_of(a) < bits_of(b) ? b : a;
    dense.a.type = dense.b.type = dense.d.type = bits_of(wider) >= 16 ? wider : DataType::bf16;
    if (dense.c) dense.c->type = dense.d.type;
    dense.math = Math::standard;
  }
  if (dense == problem) return std::nullopt;
  return StandIn{dense, fmt::format("_dense_{}", identifier_of(dense.b.type)),
                 fmt::format("ran a plain {} GEMM of {} x {} x {}{}", name_of(dense.b.type), dense.m, dense.n, dense.k,
                             dense.batch_count == 1 ? "" : fmt::format(" in a batch of {}", dense.batch_count))};
}

Translation translate(const GemmProblem& problem) {
  if (problem.convolution) fail(Status::not_supported, "cuBLASLt runs no convolutions; use --compare=cudnn");
  if (!problem.has_product) fail(Status::not_supported, "cuBLASLt runs no epilogue without a product");
  const auto [smallest, largest] = std::minmax({problem.m, problem.n, problem.k, problem.batch_count});
  if (smallest < 1 || largest > std::numeric_limits<std::int32_t>::max())
    fail(Status::not_supported, "cuBLASLt is compared only for sizes from 1 to 2^31 - 1");
  if (row_of(problem.d.type).part_type == DataType::tf32)
    fail(Status::not_supported, "cuBLASLt does not round a result to tf32; make it f32");
  if (problem.c && (problem.c->type != problem.d.type || problem.c->layout != problem.d.layout))
    fail(Status::not_supported, "cuBLASLt needs C in the type and layout of D");

  Translation translation{.first = factor_of(problem, true),
                          .second = factor_of(problem, false),
                          .result = {element_type(problem.d.type), problem.m, problem.n},
                          .fast_accumulation = problem.fast_accumulation && is_fp8(problem),
                          .computed = problem};
  choose_arithmetic(translation);
  if (problem.a.scales || problem.b.scales) {
    const auto [a_mode, b_mode] = scale_modes(problem);
    translation.first.scale_mode = a_mode;
    translation.second.scale_mode = b_mode;
    if (a_mode != ScaleMode::scalar && a_mode != ScaleMode::outer_vector) translation.fast_accumulation = false;
  }
  if (problem.d.layout == Layout::row_major) {
    std::swap(translation.first, translation.second);
    std::swap(translation.result.rows, translation.result.columns);
  }
  translate_epilogue(problem, translation);
  return translation;
}

std::vector<float> arrange_scales(const Factor& factor, const GemmArguments& arguments) {
  const OperandView& operand = factor.is_our_a ? arguments.a : arguments.b;
  const auto with_k_last = [&](const TensorView& view) { return factor.is_our_a ? view : view.transposed(); };
  const Extents shape = with_k_last(operand.data).shape;
  const TensorView ours = with_k_last(operand.scales.value());
  const Block our_block = along_k(operand.block, factor.is_our_a);
  const std::vector<double> values = read_values(ours);

  const ScaleMode mode = factor.scale_mode.value();
  const Block block = mode == ScaleMode::scalar         ? Block::per_tensor()
                      : mode == ScaleMode::outer_vector ? Block::per_row()
                      : mode == ScaleMode::vector_128   ? Block{1, scale_block}
                                                        : Block{scale_block, scale_block};
  const std::int64_t rows = divide_up(shape[-2], block.rows);
  const std::int64_t steps = divide_up(shape[-1], block.columns);
  // Square blocks have K contiguous, padded to 16 bytes. In the other modes the rows are contiguous.
  const bool square = mode == ScaleMode::block_128x128;
  const std::int64_t padded_steps = square ? round_up(steps, 4) : steps;

  std::vector<float> arranged(rows * padded_steps);
  for (std::int64_t row = 0; row < rows; ++row) {
    for (std::int64_t step = 0; step < steps; ++step) {
      const std::int64_t from =
          row * block.rows / our_block.rows * ours.shape[-1] + step * block.columns / our_block.columns;
      arranged[square ? row * padded_steps + step : step * rows + row] = static_cast<float>(values[from]);
    }
  }
  return arranged;
}

}  // namespace stiletto::peers::cublaslt
