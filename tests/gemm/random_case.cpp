#include "gemm/random_case.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "gemm/case_parts.h"
#include "gemm/random_epilogue.h"
#include "problem/convolution.h"

namespace stiletto {
namespace {

using enum DataType;
using enum InputShape;

// These keep the check of an average case to a few hundredths of a second.
constexpr std::int64_t max_elements = 400'000, max_operand_elements = 1'500'000, max_products = 100'000'000;

const std::vector<std::pair<int, int>> blockwise_shapes = {{1, 1},    {1, 32},   {1, 64},    {1, 128},
                                                           {1, 256},  {64, 1},   {64, 128},  {128, 1},
                                                           {128, 32}, {128, 64}, {128, 128}, {128, 256}};

struct EpilogueSample {
  std::string text;
  std::vector<std::pair<std::string, InputShape>> inputs;
};

const std::vector<EpilogueSample> epilogues = {
    {"gelu_tanh(acc + bias)", {{"bias", per_column}}},
    {"relu(acc + bias)", {{"bias", per_column}}},
    {"acc * v", {{"v", per_row}}},
    {"acc + residual", {{"residual", full}}},
    {"acc * s - t", {{"s", scalar}, {"t", value}}},
    {"silu(acc) * gate", {{"gate", full}}},
    {"(acc + u) * v - x * s + t", {{"u", per_column}, {"v", per_row}, {"x", full}, {"s", scalar}, {"t", value}}},
    {"where(acc > x, acc, y)", {{"x", full}, {"y", full}}},
    {"clamp(bf16(acc) + v, -20, 30)", {{"v", per_row}}},
    {"e4m3(acc * s) + f16(acc)", {{"s", scalar}}},
    {"gelu(acc) + tanh(u)", {{"u", per_column}}},
    {"h = abs(acc) + 1; log(h) / sqrt(h) + rsqrt(h) * exp(-h)", {}},
};

Operand random_result(Dice& dice) { return {dice.pick<DataType>({f16, bf16, f32}), random_layout(dice)}; }

std::int64_t random_size(Dice& dice) {
  if (dice.one_in(40)) return 0;
  if (dice.one_in(5)) return 64 * dice.between(1, 12) + dice.between(-1, 1);  // At the edge of a tile.
  return dice.between(1, dice.pick<std::int64_t>({8, 150, 150, 700, 700, 700, 3000, 5000}));
}

void choose_sizes(GemmCase& gemm, Dice& dice) {
  GemmProblem& problem = gemm.problem;
  problem.batch_count = dice.one_in(4) ? dice.between(2, 5) : dice.one_in(60) ? 0 : 1;
  gemm.shares_operands = dice.one_in(2);
  gemm.spacing = dice.pick<Spacing>({Spacing::packed, Spacing::padded, Spacing::padded, Spacing::odd, Spacing::odd});
  // Ragged sizes in padded memory matter too: there TMA meets the edges.
  const std::int64_t multiple = gemm.spacing != Spacing::odd && !dice.one_in(4) ? 16 : 1;
  std::int64_t elements = 0;
  do {
    for (std::int64_t* size : {&problem.m, &problem.n, &problem.k}) *size = round_up(random_size(dice), multiple);
    elements = problem.batch_count * problem.m * problem.n;
  } while (elements > max_elements || elements * problem.k > max_products ||
           problem.batch_count * std::max(problem.m, problem.n) * problem.k > max_operand_elements);
}

// Few rows or few columns, and thousands along the other axes.
void make_thin(GemmProblem& problem, Dice& dice) {
  const std::int64_t multiple = dice.one_in(3) ? 1 : 16;
  problem.batch_count = dice.one_in(6) ? 2 : 1;
  problem.m = dice.between(1, dice.pick<std::int64_t>({2, 16, 16, 64, 256}));
  const std::int64_t room = max_products / problem.batch_count / std::max<std::int64_t>(problem.m, 40) / 1000;
  problem.k = round_up(dice.between(1000, std::max<std::int64_t>(room, 1100)), multiple);
  problem.n = round_up(dice.between(1000, std::max<std::int64_t>(room * 1000 / problem.k, 1100)), multiple);
  if (dice.one_in(4)) std::swap(problem.m, problem.n);
}

void choose_scales(GemmProblem& problem, std::uint64_t index, Dice& dice) {
  const auto set = [&](Operand& operand, Block block) { operand.scales = {block, random_layout(dice)}; };
  const auto odd_side = [&] { return dice.pick<std::int64_t>({1, 3, 16, 32, 48, 100, 128, 256, Block::whole}); };
  const std::int64_t kind = dice.between(0, 9);
  if (kind < 5) {
    const auto [rows, columns] = blockwise_shapes[index % blockwise_shapes.size()];
    set(problem.a, {rows, 128});
    set(problem.b, {128, columns});
  } else if (kind < 8) {
    set(problem.a, dice.one_in(3) ? Block::per_tensor() : Block::per_row());
    set(problem.b, dice.one_in(3) ? Block::per_tensor() : Block::per_column());
  } else {
    set(problem.a, {odd_side(), odd_side()});
    set(problem.b, {odd_side(), odd_side()});
  }
  if (dice.one_in(12)) (dice.one_in(2) ? problem.a : problem.b).scales.reset();
}

void choose_graph_sizes(GemmCase& gemm, GraphKind kind, std::int64_t most_elements, Dice& dice) {
  GemmProblem& problem = gemm.problem;
  const bool fusable = kind == GraphKind::fusable;
  gemm.shares_operands = dice.one_in(2);
  gemm.spacing = dice.pick<Spacing>({Spacing::packed, Spacing::padded, fusable ? Spacing::packed : Spacing::odd,
                                     fusable ? Spacing::padded : Spacing::odd});
  problem.batch_count = dice.one_in(4) ? dice.between(2, 3) : 1;
  const std::int64_t multiple =
      fusable ? dice.pick<std::int64_t>({16, 64, 128, 256, 256}) : dice.pick<std::int64_t>({1, 2, 2, 4, 12, 32});
  // A graph without a product has other kernels for rows that are too long for one warp, or one block.
  const std::int64_t widest = dice.pick<std::int64_t>({40, 300, 700, problem.has_product ? 1100 : 20'000});
  problem.n = round_up(dice.between(2, std::min(widest, most_elements / problem.batch_count / 2)), multiple);
  const std::int64_t room = std::max<std::int64_t>(most_elements / problem.batch_count / problem.n, 2);
  problem.m = dice.between(1, std::min(room, dice.pick<std::int64_t>({20, 70, 300, 700, 700})));
  if (problem.has_product) {
    const std::int64_t deepest = 14 * most_elements / problem.n;  // Filling B would otherwise take most of the time.
    const std::int64_t depth = dice.between(1, std::min(deepest, dice.pick<std::int64_t>({150, 300, 600, 1400})));
    problem.k = round_up(depth, fusable || !dice.one_in(3) ? 16 : 1);
  }
  if (!fusable && dice.one_in(20)) *dice.pick<std::int64_t*>({&problem.m, &problem.k, &problem.batch_count}) = 0;
}

}  // namespace

void choose_operands(GemmProblem& problem, std::uint64_t index, Dice& dice) {
  const std::int64_t kind = dice.between(0, 19);
  const bool fp8 = kind < 11;
  const std::vector<DataType> types = fp8         ? std::vector{e4m3, e5m2}
                                      : kind < 14 ? std::vector{f16}
                                      : kind < 18 ? std::vector{bf16}
                                      : kind < 19 ? std::vector{f32}
                                                  : std::vector{f32, f16, bf16, e4m3, e5m2};
  // FP8 tensor cores read only operands with K contiguous, so that form comes up more often.
  const bool k_contiguous = fp8 && dice.one_in(2);
  problem.a = {dice.pick(types), k_contiguous ? Layout::row_major : random_layout(dice)};
  problem.b = {dice.pick(types), k_contiguous ? Layout::column_major : random_layout(dice)};
  problem.fast_accumulation = fp8 && dice.one_in(3);
  if (fp8 ? !dice.one_in(6) : dice.one_in(10)) choose_scales(problem, index, dice);
}

void choose_c(GemmCase& gemm, bool is_d, Dice& dice) {
  gemm.d_is_c = is_d;
  gemm.problem.c = is_d ? gemm.problem.d : random_result(dice);
  gemm.beta = dice.pick<double>({0, 1, 1, -2, 0.5, 0.7});
}

void choose_results(GemmCase& gemm, Dice& dice) {
  GemmProblem& problem = gemm.problem;
  problem.d = random_result(dice);
  // The last alpha brings Gaussian sums into the range where activations bend.
  if (dice.one_in(2))
    gemm.alpha = dice.pick<double>({-1, 0.25, 3, 0.3, 1 / std::sqrt(static_cast<double>(problem.k + 1))});
  if (dice.one_in(2)) choose_c(gemm, dice.one_in(3), dice);
  if (dice.one_in(2)) {
    const EpilogueSample sample = dice.pick(epilogues);
    problem.epilogue = sample.text;
    for (const auto& [name, shape] : sample.inputs) {
      const Operand storage = shape == value ? Operand{} : random_result(dice);
      problem.inputs.push_back({name, storage.type, shape, shape == full ? storage.layout : Layout::row_major});
    }
  }
}

Numbers random_numbers(Dice& dice) {
  return dice.pick<Numbers>({Numbers::whole, Numbers::whole, Numbers::whole, Numbers::positive_whole, Numbers::gaussian,
                             Numbers::gaussian, Numbers::positive});
}

PlanOptions random_planning(Dice& dice) {
  return {.sm_limit = dice.pick<int>({0, 0, 0, 0, 0, 1, 2, 2, 3, 4, 7, 20}),
          .pdl = !dice.one_in(4),
          .constant_weights = dice.one_in(3)};
}

void choose_order_of_sums(GemmProblem& problem, PlanOptions& planning, Dice& dice) {
  problem.batch_invariant = dice.one_in(6);
  if (!problem.batch_invariant && dice.one_in(2))
    planning.split_k = dice.pick<SplitK>({SplitK::none, SplitK::serial, SplitK::parallel, SplitK::stream});
}

double normalising_alpha(const GemmCase& gemm) {
  const double k = static_cast<double>(gemm.problem.k + 1);
  const double size = std::array{4 * std::sqrt(k), 6 * k, std::sqrt(k), k / 4}[int(gemm.numbers)];
  return std::exp2(-std::round(std::log2(size * (gemm.problem.a.scales ? 1.5 : 1))));
}

bool suits_tensor_cores(const GemmProblem& problem) {
  const Operand &a = problem.a, &b = problem.b;
  const auto is_whole_steps = [](std::int64_t depth) { return depth == Block::whole || depth % 128 == 0; };
  return (bits_of(a.type) == 8 ? bits_of(b.type) == 8 : a.type == b.type && a.type != f32) &&
         (!a.scales || is_whole_steps(a.scales->block.columns)) && (!b.scales || is_whole_steps(b.scales->block.rows));
}

bool d_can_be_c(const GemmProblem& problem) {
  const OutputDescription d = outputs_of(problem).front();
  return d.rows == problem.m && d.columns == problem.n && d.has_row_axis && d.has_column_axis &&
         (d.type == f32 || d.type == f16 || d.type == bf16);
}

RandomCase random_case(std::uint64_t seed, std::uint64_t index) {
  Dice dice(Dice(seed).seed() + index);
  GemmCase gemm = {.seed = dice.seed()};
  choose_sizes(gemm, dice);
  choose_operands(gemm.problem, index, dice);
  choose_results(gemm, dice);
  gemm.numbers = random_numbers(dice);
  PlanOptions planning = random_planning(dice);
  if (dice.one_in(12)) make_thin(gemm.problem, dice);
  choose_order_of_sums(gemm.problem, planning, dice);
  return {gemm, planning, dice.one_in(3) ? 0 : dice.seed()};
}

RandomCase random_graph_case(std::uint64_t seed, std::uint64_t index, std::int64_t max_elements) {
  Dice dice(Dice(seed).seed() - index);
  const GraphKind kind = index % 2 == 0 ? GraphKind::fusable : GraphKind::any;
  GemmCase gemm = {.numbers = random_numbers(dice), .seed = dice.seed()};
  GemmProblem& problem = gemm.problem;
  PlanOptions planning = random_planning(dice);
  problem.has_product = !dice.one_in(kind == GraphKind::fusable ? 10 : 4);
  choose_graph_sizes(gemm, kind, dice.one_in(8) ? max_elements : max_elements / 4, dice);
  choose_epilogue(gemm, kind, dice);
  if (problem.has_product) {
    do {
      choose_operands(problem, index, dice);
    } while (kind == GraphKind::fusable && !suits_tensor_cores(problem));
    gemm.alpha = normalising_alpha(gemm);
    if (dice.one_in(3)) choose_c(gemm, dice.one_in(2) && d_can_be_c(problem), dice);
    choose_order_of_sums(problem, planning, dice);
  }
  return {gemm, planning, dice.seed()};
}

RandomCase resized(RandomCase chosen, std::uint64_t turn) {
  Dice dice(chosen.gemm.seed + turn);
  GemmProblem& problem = chosen.gemm.problem;
  if (problem.convolution) {
    problem.convolution->x[0] += static_cast<std::int64_t>(turn);
    take_sizes_from_convolution(problem);
    return chosen;
  }
  // A structured matrix stays square, and steps of 16 keep the alignment of lines.
  std::int64_t& size = problem.d.form.structure != Structure::general   ? problem.k
                       : problem.a.form.structure != Structure::general ? problem.n
                                                                        : problem.m;
  const auto step = static_cast<std::int64_t>(turn) * 16;
  size += size > step && dice.one_in(2) ? -step : step;
  return chosen;
}

}  // namespace stiletto
