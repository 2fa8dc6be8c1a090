#include "profiler/operations.h"

#include <algorithm>
#include <limits>

#include "numeric/names.h"
#include "profiler/input_flag.h"
#include "profiler/text.h"
#include "runtime/fail.h"

namespace stiletto::profiler {
namespace {

constexpr std::string_view lacking_operations =
    "block_scaled_gemm|blockScaledGemm|BlockScaledGemm|spgemm|SparseGemm|conv2d|Conv2d|conv3d|Conv3d|rank_k|RankK|"
    "rank_2k|Rank2K|trmm|Trmm|symm|Symm|grouped_gemm|GroupedGemm|eq_gemm|EqGemm";

Operand settle(Settings& settings, std::string_view name, DataType type, Layout layout) {
  auto& tensor = settings.get<TensorChoice>(name);
  if (tensor.is_void) fail(Status::invalid_argument, "--{} is void, which only C may be; name a type", name);
  const Operand operand = {tensor.type.value_or(type), tensor.layout.value_or(layout)};
  tensor = {operand.type, operand.layout};
  return operand;
}

PlanOptions describe_planning(Settings& settings) {
  constexpr std::int64_t max_slices = std::numeric_limits<int>::max();
  const std::int64_t slices = settings.get<std::int64_t>("split_k_slices");
  if (slices > max_slices) fail(Status::invalid_argument, "--split_k_slices is {}; use at most {}", slices, max_slices);
  const std::string_view mode = settings.get<std::string_view>("split_k_mode");
  return {.pdl = settings.get<bool>("use_pdl"),
          .constant_weights = settings.get<bool>("constant_weights"),
          .split_k = static_cast<SplitK>(read_choice(mode, find_argument("split_k_mode")->choices)),
          .split_k_slices = static_cast<int>(slices)};
}

void add_epilogue(GemmProblem& problem, const EpilogueOptions& epilogue) {
  problem.epilogue = epilogue.text;
  for (const std::string_view flag : epilogue.inputs) {
    EpilogueInput& input = problem.inputs.emplace_back(parse_input_flag(flag, problem.m, problem.n));
    if (input.shape == InputShape::full) input.layout = problem.d.layout;
  }
}

Case describe_product(Settings& settings, const EpilogueOptions& epilogue, DataType default_type) {
  Case result{.alpha = settings.get<double>("alpha"),
              .beta = settings.get<double>("beta"),
              .planning = describe_planning(settings)};
  GemmProblem& problem = result.problem;
  problem.m = settings.get<std::int64_t>("m");
  problem.n = settings.get<std::int64_t>("n");
  problem.k = settings.get<std::int64_t>("k");
  problem.batch_count = settings.get<std::int64_t>("batch_count");
  problem.batch_invariant = settings.get<bool>("batch_invariant");
  problem.a = settle(settings, "A", settings.get<TensorChoice>("B").type.value_or(default_type), Layout::row_major);
  problem.b = settle(settings, "B", problem.a.type, Layout::column_major);

  auto& c = settings.get<TensorChoice>("C");
  const DataType output_type = bits_of(problem.a.type) < 16 ? DataType::bf16 : problem.a.type;
  problem.d = settle(settings, "D", c.type.value_or(output_type), c.layout.value_or(Layout::row_major));
  if (c.is_void && result.beta != 0)
    fail(Status::invalid_argument, "--beta is {}, but --C is void; name a type for C, or pass --beta=0", result.beta);
  if (c.type || result.beta != 0) {
    problem.c = settle(settings, "C", problem.d.type, problem.d.layout);
  } else {
    c = {.layout = problem.d.layout, .is_void = true};
  }

  add_epilogue(problem, epilogue);
  return result;
}

// As in cutlass_profiler, A's scales have M contiguous and B's have N.
void add_scales(GemmProblem& problem, Block a, Block b) {
  if (const TypeSelector fp8 = TypeSelector::parse("f8"); !fp8.matches(problem.a.type) || !fp8.matches(problem.b.type))
    fail(Status::not_supported, "scales need A and B in fe4m3 or fe5m2, not in {} and {}", name_of(problem.a.type),
         name_of(problem.b.type));
  problem.a.scales = {a, Layout::column_major};
  problem.b.scales = {b, Layout::row_major};
}

Case describe_gemm(Settings& settings, const EpilogueOptions& epilogue) {
  const auto scales = settings.get<std::string_view>("scales");
  const bool fast = settings.get<bool>("fast_accumulation");
  Case result = describe_product(settings, epilogue, scales != "none" || fast ? DataType::e4m3 : DataType::bf16);
  if (scales == "tensor") add_scales(result.problem, Block::per_tensor(), Block::per_tensor());
  if (scales == "row_column") add_scales(result.problem, Block::per_row(), Block::per_column());
  if (fast && bits_of(result.problem.a.type) != 8)
    fail(Status::not_supported, "--fast_accumulation needs FP8 operands, not {}", name_of(result.problem.a.type));
  result.problem.fast_accumulation = fast;
  return result;
}

Case describe_blockwise_gemm(Settings& settings, const EpilogueOptions& epilogue) {
  const auto block_size = [&](std::string_view name) {
    auto& size = settings.get<std::int64_t>(name);
    if (size == 0) size = read_integer(find_argument(name)->default_text);  // 0 means any.
    return size;
  };
  Case result = describe_product(settings, epilogue, DataType::e4m3);
  const std::int64_t depth = block_size("scale_vec_size_k");
  add_scales(result.problem, {block_size("scale_vec_size_m"), depth}, {depth, block_size("scale_vec_size_n")});
  return result;
}

Case describe_apply(Settings& settings, const EpilogueOptions& epilogue) {
  Case result = {.problem = {.m = settings.get<std::int64_t>("m"),
                             .n = settings.get<std::int64_t>("n"),
                             .batch_count = settings.get<std::int64_t>("batch_count"),
                             .d = settle(settings, "D", DataType::bf16, Layout::row_major),
                             .has_product = false},
                 .planning = {.pdl = settings.get<bool>("use_pdl")}};
  add_epilogue(result.problem, epilogue);
  return result;
}

}  // namespace

std::string_view OperationKind::name() const { return usual_spelling(spellings); }

std::vector<const Argument*> OperationKind::arguments() const {
  std::vector<const Argument*> found;
  for (const std::string_view list : {columns, extras})
    for (const std::string_view argument : split(list, ','))
      if (!argument.empty()) found.push_back(find_argument(argument));
  return found;
}

bool OperationKind::takes(const Argument& argument) const { return std::ranges::count(arguments(), &argument) > 0; }

const std::vector<OperationKind>& all_operations() {
  static const std::vector<OperationKind> operations = {
      {.spellings = "gemm|Gemm",
       .reported_kind = "gemm",
       .help = "D = epilogue(alpha * A * B + beta * C)",
       .columns = "gemm_kind,m,n,k,A,B,C,D,alpha,beta,split_k_mode,split_k_slices,batch_count,raster_order,"
                  "runtime_input_datatype_a,runtime_input_datatype_b,use_pdl,enable_sm90_mixed_dtype_shuffle_test,"
                  "swizzle_size",
       .extras = "scales,fast_accumulation,batch_invariant,constant_weights",
       .describe = describe_gemm},
      {.spellings = "blockwise_gemm|blockwiseGemm",
       .reported_kind = "gemm",
       .help = "The same in FP8, with an F32 scale for each block of A and B",
       .columns = "gemm_kind,m,n,k,scale_vec_size_m,scale_vec_size_n,scale_vec_size_k,A,B,C,D,alpha,beta,split_k_mode,"
                  "split_k_slices,batch_count,runtime_input_datatype_a,runtime_input_datatype_b,raster_order,"
                  "swizzle_size,use_pdl",
       .extras = "batch_invariant,constant_weights",
       .describe = describe_blockwise_gemm},
      {.spellings = "apply",
       .reported_kind = "apply",
       .help = "The epilogue by itself, on inputs of m x n; D is bf16 by default",
       .columns = "m,n,D,batch_count,use_pdl",
       .describe = describe_apply,
       .has_product = false},
  };
  return operations;
}

const OperationKind& operation_named(std::string_view spelling) {
  if (is_spelled(spelling, lacking_operations)) refuse("this operation");
  Words choices;
  for (const OperationKind& operation : all_operations()) choices.push_back(operation.spellings);
  return all_operations()[read_choice(spelling, choices)];
}

}  // namespace stiletto::profiler
