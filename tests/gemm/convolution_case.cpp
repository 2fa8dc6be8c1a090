#include "gemm/convolution_case.h"

#include <algorithm>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "gemm/case_parts.h"
#include "numeric/types.h"
#include "problem/convolution.h"
#include "stiletto/conv.h"

namespace stiletto {
namespace {

using enum DataType;
using enum InputShape;

// Types and an epilogue. Cases choose among a few, so that they share their kernels.
struct Recipe {
  DataType a, b, d;
  std::string epilogue = {};
  std::vector<EpilogueInput> inputs = {};
  bool has_c = false, has_scales = false;
  Math math = Math::standard;
};

const std::vector<EpilogueInput> bias_and_skip = {{"bias", f32, per_column}, {"skip", f16, full}};
const Recipe plain = {f16, f16, f32}, with_c = {bf16, bf16, bf16, "", {}, true};
const Recipe residual = {f16, f16, f16, "relu(acc + bias + skip)", bias_and_skip};
const Recipe statistics = {f16, f16, f16, "acc, sum(acc, axis=-2), sum(acc * acc, axis=-2)"};
const Recipe scaled_fp8 = {.a = e4m3, .b = e4m3, .d = bf16, .has_scales = true};

const std::vector<Recipe> recipes_of_16_bits = {plain, plain, plain, with_c, residual, residual, statistics};
const std::vector<Recipe> other_fast_recipes = {scaled_fp8, {s8, s8, s32}, {tf32, tf32, f32}};
const std::vector<Recipe> rare_recipes = {
    {f64, f64, f64, "", {}, true},
    {cf32, cf32, cf32, "", {}, true},
    {cf32, cf32, cf32},
    {cf64, cf64, cf64},
    {u8, s8, s8, "relu(acc * scale + bias)", {{"scale", f32, per_column}, {"bias", f32, per_column}}},
    {e5m2, e4m3, f32},
    {f16, f32, f32, "silu(acc) * gain + row() - column()", {{"gain", f32, per_row}}},
    {.a = f32, .b = f32, .d = f32, .math = Math::tf32},
    {.a = f32, .b = f32, .d = f32, .math = Math::three_tf32},
    {f32, f32, f32, "h = acc + bias; h, gelu_tanh(h), amax(h, axis=-1)", {{"bias", f32, per_column}}},
};

Recipe random_recipe(ConvKind kind, bool is_fast, Dice& dice) {
  if (is_fast)
    return dice.pick(kind != ConvKind::weight_gradient && dice.one_in(4) ? other_fast_recipes : recipes_of_16_bits);
  if (dice.one_in(3)) return dice.pick(rare_recipes);
  if (dice.one_in(3)) return {f32, f32, f32};
  return dice.pick(dice.one_in(5) ? other_fast_recipes : recipes_of_16_bits);
}

// Of x and of y in one group, and the groups.
std::tuple<std::int64_t, std::int64_t, std::int64_t> random_channels(DataType type, bool is_fast, Dice& dice) {
  if (is_fast) {
    const std::int64_t run = 1024 / bits_of(type);
    const auto whole_runs = [&] { return run * dice.pick<std::int64_t>({1, 1, 1, 2, 3}); };
    if (dice.one_in(6)) return {whole_runs(), whole_runs(), dice.between(2, 3)};
    const auto maybe_ragged = [&] { return dice.one_in(4) ? 16 * dice.between(1, 13) : whole_runs(); };
    return {maybe_ragged(), maybe_ragged(), 1};
  }
  switch (dice.between(0, 4)) {
    case 0: return {1, dice.pick<std::int64_t>({1, 1, 1, 2, 3}), dice.pick<std::int64_t>({2, 5, 16, 40})};
    case 1: return {dice.between(1, 4), dice.pick<std::int64_t>({7, 32, 64, 64}), 1};
    case 2: return {dice.between(1, 16), dice.between(1, 16), dice.between(2, 4)};
    default: return {dice.between(1, 70), dice.between(1, 70), 1};
  }
}

// Strides may pass over pixels, and padding may be wider than the filter.
Convolution random_geometry(ConvKind kind, DataType type, bool is_fast, std::int64_t pixels, Dice& dice) {
  const auto [x_channels, y_channels, groups] = random_channels(type, is_fast, dice);
  const int rank = dice.pick<int>({1, 2, 2, 2, 2, 3});
  const bool is_pointwise = dice.one_in(10), is_strided = dice.one_in(2), is_dilated = dice.one_in(4);
  const std::int64_t widest = rank == 1 ? pixels / 2 : rank == 2 ? (pixels > 2000 ? 60 : 18) : 8;
  std::vector<std::int64_t> x = {0, x_channels * groups}, w = {y_channels * groups, x_channels};
  std::vector<std::int64_t> stride, before, after, dilation;
  for (int axis = 0; axis < rank; ++axis) {
    w.push_back(is_pointwise ? 1 : dice.pick<std::int64_t>({1, 2, 3, 3, 3, is_fast || rank == 3 ? 3 : 7}));
    stride.push_back(is_strided ? dice.pick<std::int64_t>({1, 2, 2, 2, 3, is_fast ? 4 : 9}) : 1);
    dilation.push_back(is_dilated ? dice.between(1, 3) : 1);
    const std::int64_t reach = (w.back() - 1) * dilation.back() + 1;
    before.push_back(dice.one_in(3) ? dice.between(0, is_pointwise ? 0 : reach) : reach / 2);
    after.push_back(dice.one_in(3) && !is_pointwise ? dice.between(0, reach) : before.back());
    x.push_back(std::max(dice.between(dice.one_in(6) ? 1 : widest / 3, widest), reach - before.back() - after.back()));
    pixels = divide_up(pixels, x.back());
  }
  x[0] = !is_fast && dice.one_in(30) ? 0 : dice.between(divide_up(pixels, 2), pixels);
  const ConvWindow window = {
      .stride = is_strided ? Extents(stride) : Extents{},
      .padding = Extents(before),
      .padding_after = after != before ? Extents(after) : Extents{},
      .dilation = is_dilated ? Extents(dilation) : Extents{},
      .groups = groups,
      .flips_filter = dice.one_in(4),
      .path = dice.one_in(is_fast ? 10 : 3) ? static_cast<ConvPath>(dice.between(1, 4)) : ConvPath::automatic};
  return {kind, Extents(x), Extents(w), window};
}

// The bounds on the work keep the check of a case to some hundredths of a second.
GemmProblem random_problem(ConvKind kind, const Recipe& recipe, bool is_fast, bool is_large, Dice& dice) {
  while (true) {
    const std::int64_t pixels = is_large ? 9000 : dice.pick<std::int64_t>({20, 150, 400, 400, 700});
    const GemmProblem problem =
        conv_problem(random_geometry(kind, recipe.a, is_fast, pixels, dice), recipe.a, recipe.b, recipe.d);
    if (problem.m * problem.n <= (is_large ? 1'000'000 : 70'000) &&
        problem.m * problem.n * problem.k <= (is_large  ? 350'000'000
                                              : is_fast ? 40'000'000
                                                        : 5'000'000))
      return problem;
  }
}

Layout random_image_layout(int rank, bool is_filter, Dice& dice) {
  if (rank == 4 && dice.one_in(5))
    return dice.pick(is_filter ? std::vector{Layout::c32rsk32, Layout::c64rsk64}
                               : std::vector{Layout::nc32hw32, Layout::nc64hw64});
  return dice.one_in(2) ? channels_last(rank) : Layout::row_major;
}

void add_scales(GemmProblem& problem) {
  const bool rows_are_channels = problem.convolution->kind == ConvKind::weight_gradient;
  problem.a.scales = {rows_are_channels ? Block::per_row() : Block::per_tensor()};
  problem.b.scales = {rows_are_channels ? Block::per_tensor() : Block::per_column()};
}

}  // namespace

RandomCase convolution_case(std::uint64_t seed, std::uint64_t index) {
  Dice dice(Dice(seed + 10).seed() + index);
  const auto kind = static_cast<ConvKind>(index % 3);
  const bool is_fast = index % 2 == 0, is_large = index % 22 == 8 || index % 100 == 13;
  const Recipe recipe = random_recipe(kind, is_fast, dice);
  GemmCase gemm = {.problem = random_problem(kind, recipe, is_fast, is_large, dice),
                   .numbers = random_numbers(dice),
                   .spacing = dice.pick<Spacing>(
                       {Spacing::packed, Spacing::packed, Spacing::padded, is_fast ? Spacing::packed : Spacing::odd}),
                   .seed = dice.seed()};
  GemmProblem& problem = gemm.problem;
  problem.epilogue = recipe.epilogue;
  problem.inputs = recipe.inputs;
  problem.math = recipe.math;
  if (recipe.has_scales) add_scales(problem);
  if (!is_fast && !dice.one_in(3)) {
    const int rank = problem.convolution->x.rank();
    problem.a.layout = random_image_layout(rank, false, dice);
    problem.b.layout = random_image_layout(rank, kind != ConvKind::weight_gradient, dice);
    problem.d.layout = random_image_layout(rank, kind == ConvKind::weight_gradient, dice);
  }
  if (!recipe.epilogue.empty()) gemm.alpha = normalising_alpha(gemm);
  if (recipe.has_c) {
    problem.c = problem.d;
    gemm.d_is_c = dice.one_in(2);
    gemm.alpha = dice.pick<double>({1, -0.25, 0.3});
    gemm.beta = dice.pick<double>({0, 1, 1, -2, 0.7});
  }
  if (is_complex(recipe.a)) {
    for (Operand* operand : {&problem.a, &problem.b}) operand->form.conjugated = dice.one_in(3);
    if (recipe.has_c) std::tie(gemm.imaginary_alpha, gemm.imaginary_beta) = std::pair(2, -0.5);
  }

  PlanOptions planning = random_planning(dice);
  if (is_large || dice.one_in(kind == ConvKind::weight_gradient ? 3 : 8))
    planning.split_k = dice.pick<SplitK>({SplitK::automatic, SplitK::serial, SplitK::parallel, SplitK::stream});
  return {gemm, planning, dice.seed()};
}

}  // namespace stiletto
