// The order in which a call's arguments are evaluated is open, so no call here has two that roll the dice.
#include "gemm/families.h"

#include <algorithm>
#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "gemm/case_parts.h"
#include "gemm/random_epilogue.h"
#include "numeric/types.h"

namespace stiletto {
namespace {

using enum DataType;
using enum InputShape;
using Sizes = std::vector<std::int64_t>;

// These keep the check of an average case to a hundredth of a second or two.
constexpr std::int64_t max_elements = 120'000, max_operand_elements = 400'000, max_products = 30'000'000;

const std::vector<DataType> weight_types = {s8, u8, s4, u4, s2, u2, e4m3, e5m2, e2m3, e3m2, e2m1, s4, u4, e2m1};

struct Sample {
  std::string text;
  std::vector<EpilogueInput> inputs;
};

// What all families share: a case that is being chosen.
struct Draft {
  Draft(std::uint64_t seed, std::uint64_t index, std::uint64_t family)
      : dice(Dice(Dice(seed).seed() + family).seed() + index), is_fast(index % 2 == 0), turn(index / 2) {
    gemm.seed = dice.seed();
    gemm.numbers = random_numbers(dice);
    gemm.shares_operands = dice.one_in(3);
    gemm.spacing = dice.pick<Spacing>({Spacing::packed, Spacing::padded, is_fast ? Spacing::padded : Spacing::odd,
                                       is_fast ? Spacing::packed : Spacing::odd});
    problem().batch_count = dice.one_in(4) ? dice.between(2, 3) : 1;
  }

  GemmProblem& problem() { return gemm.problem; }

  // Goes through the values in order, so that a short sweep meets them all.
  template <class Value>
  Value in_turn(const std::vector<Value>& values) const {
    return values[turn % values.size()];
  }

  void set_operands(DataType a, DataType b) {
    problem().a = {a, is_fast ? Layout::row_major : random_layout(dice)};
    problem().b = {b, is_fast ? Layout::column_major : random_layout(dice)};
  }

  std::int64_t size(const Sizes& limits, std::int64_t multiple) {
    if (!is_fast && dice.one_in(40)) return 0;
    const std::int64_t limit = dice.pick(limits);
    return round_up(dice.between(1, limit), multiple);
  }

  // `cost` is how many real products each one stands for.
  void choose_sizes(const Sizes& rows, std::int64_t depth_multiple, std::int64_t cost = 1) {
    GemmProblem& p = problem();
    const bool shares_rows =
        p.groups && (p.groups->kind == Grouping::row_ends || p.groups->kind == Grouping::row_labels);
    const std::int64_t results = (shares_rows ? 1 : p.batch_count) * cost;
    do {
      p.m = size(rows, 1);
      p.n = size({20, 150, 300, 600}, is_fast ? dice.pick<std::int64_t>({8, 16, 64}) : 1);
      p.k = size({40, 300, 700, 2200}, is_fast ? depth_multiple : 1);
    } while (results * p.m * p.n > max_elements || results * p.m * p.n * p.k > max_products ||
             p.batch_count * cost * std::max(p.m, p.n) * p.k > max_operand_elements * (p.groups ? 3 : 1));
  }

  void set_epilogue(const Sample& sample) {
    problem().epilogue = sample.text;
    problem().inputs = sample.inputs;
  }

  // Integers take all of their codes, so their sums are large.
  double size_of_codes() {
    double size = 1;
    for (const DataType type : {problem().a.type, problem().b.type})
      if (const Format& format = format_of(type); !format.is_float()) size *= std::exp2(format.bits - 1);
    return size;
  }

  void choose_any_epilogue() {
    GemmProblem& p = problem();
    if (p.n >= 2 && dice.one_in(3)) {
      choose_epilogue(gemm, is_fast && p.n % 16 == 0 ? GraphKind::fusable : GraphKind::any, dice);
      gemm.alpha = normalising_alpha(gemm);
      if (dice.one_in(3)) choose_c(gemm, dice.one_in(2) && d_can_be_c(p), dice);
    } else {
      choose_results(gemm, dice);
      if (is_fast && !gemm.d_is_c && !dice.one_in(4)) p.d.layout = Layout::row_major;
    }
    gemm.alpha /= size_of_codes();
    if (p.groups && p.groups->scatter) gemm.d_is_c = false;
  }

  void choose_pieces(Operand& operand) {
    if (is_fast && !dice.one_in(4)) return;
    operand.is_planar = is_complex(operand.type) && dice.one_in(3);
    operand.has_pointers = bits_of(operand.type) >= 8 && dice.one_in(5);
  }

  // Also of C and D.
  void choose_all_pieces() {
    GemmProblem& p = problem();
    for (Operand* operand : {&p.a, &p.b, &p.d}) choose_pieces(*operand);
    if (p.c) choose_pieces(*p.c);
    if (gemm.d_is_c) p.c = p.d;
  }

  RandomCase finish() {
    PlanOptions planning = random_planning(dice);
    choose_order_of_sums(problem(), planning, dice);
    return {gemm, planning, dice.seed()};
  }

  Dice dice;
  bool is_fast;
  std::uint64_t turn;
  GemmCase gemm;
};

void scale_activations(Draft& draft) {
  Operand& a = draft.problem().a;
  if (bits_of(a.type) > 8 || draft.dice.one_in(4)) return;
  const auto block = draft.dice.pick<Block>({Block::per_row(), Block::per_row(), Block::per_tensor(), {1, 128}});
  a.scales = {block, Layout::column_major};
}

void scale_weights(Draft& draft) {
  Dice& dice = draft.dice;
  const DataType activations = draft.problem().a.type;
  Operand& b = draft.problem().b;
  const bool is_float = format_of(b.type).is_float();
  if (dice.one_in(12)) return;
  const DataType usual = is_float && bits_of(b.type) < 8 ? ue8m0 : bits_of(activations) == 16 ? activations : f32;
  const std::int64_t depth = dice.pick(draft.is_fast ? Sizes{16, 32, 32, 64, 128, 128, 128, 256, Block::whole}
                                                     : Sizes{1, 7, 16, 32, 48, 100, 128, Block::whole});
  const std::int64_t width = draft.is_fast || dice.one_in(2) ? 1 : dice.pick<std::int64_t>({3, 128, Block::whole});
  b.scales = {{depth, width},
              draft.is_fast && !dice.one_in(4) ? Layout::row_major : random_layout(dice),
              dice.one_in(2) ? usual : dice.pick<DataType>({f32, f16, bf16, ue8m0, ue4m3, e4m3})};
  b.has_tensor_scale = dice.one_in(bits_of(b.scales->type) == 8 ? 3 : 10);
  if (!is_float && dice.one_in(2))
    b.zero_point_type = dice.pick<DataType>({b.type, b.type, format_of(b.type).is_signed ? s8 : u8, s32});
}

// MXFP8, MXFP6, MXFP4 or NVFP4 on both sides.
void choose_block_scaled_operands(Draft& draft) {
  const std::vector<DataType> types = {e4m3, e5m2, e2m3, e3m2, e2m1, e2m1};
  const bool is_nvfp4 = draft.dice.one_in(3);
  const DataType a = is_nvfp4 ? e2m1 : draft.dice.pick(types), b = is_nvfp4 ? e2m1 : draft.dice.pick(types);
  draft.set_operands(a, b);
  GemmProblem& problem = draft.problem();
  const std::int64_t depth = is_nvfp4 ? 16 : 32;
  problem.a.scales = {{1, depth}, random_layout(draft.dice), is_nvfp4 ? ue4m3 : ue8m0};
  problem.b.scales = {{depth, 1}, random_layout(draft.dice), is_nvfp4 ? ue4m3 : ue8m0};
  problem.a.has_tensor_scale = problem.b.has_tensor_scale = is_nvfp4;
}

void choose_mixed_operands(Draft& draft, DataType weights) {
  if (draft.dice.one_in(6)) return choose_block_scaled_operands(draft);
  const auto activations =
      draft.dice.pick<DataType>({f16, f16, bf16, bf16, bf16, e4m3, s8, draft.is_fast ? e4m3 : f32});
  draft.set_operands(activations, weights);
  scale_activations(draft);
  scale_weights(draft);
}

// The same product, transposed: the weights become A.
void swap_operands(GemmProblem& problem) {
  const auto flip = [](Layout& layout) {
    layout = layout == Layout::row_major ? Layout::column_major : Layout::row_major;
  };
  std::swap(problem.a, problem.b);
  std::swap(problem.m, problem.n);
  for (Operand* operand : {&problem.a, &problem.b}) {
    flip(operand->layout);
    if (!operand->scales) continue;
    flip(operand->scales->layout);
    std::swap(operand->scales->block.rows, operand->scales->block.columns);
  }
}

void choose_groups(Draft& draft) {
  using enum Grouping;
  Dice& dice = draft.dice;
  Groups groups = {draft.in_turn<Grouping>({row_ends, depth_ends, row_labels, row_ends, row_counts}),
                   dice.one_in(3) ? s64 : s32};
  groups.multiple = dice.pick(groups.kind == row_labels   ? Sizes{128, 128, 64, 16, draft.is_fast ? 128 : 5, 1}
                              : groups.kind == depth_ends ? Sizes{1, 1, 16, 32, 128, draft.is_fast ? 128 : 3}
                                                          : Sizes{1, 1, 1, 1, 1, 16, 128, 3});
  if (dice.one_in(4)) groups.expected_rows = dice.pick<std::int64_t>({1, 8, 40, 300});
  draft.problem().groups = groups;
  // A warp reads 32 groups at a time.
  draft.problem().batch_count = dice.one_in(8) ? dice.between(31, 70) : dice.between(dice.one_in(20) ? 0 : 1, 8);
  draft.gemm.has_hostile_indices = dice.one_in(4);
}

void choose_indices(Draft& draft) {
  Dice& dice = draft.dice;
  const std::int64_t m = draft.problem().m;
  Groups& groups = *draft.problem().groups;
  if (groups.kind != Grouping::row_ends && groups.kind != Grouping::row_labels) return;
  if (dice.one_in(3)) groups.gather = {dice.between(0, m + 9), dice.one_in(3) ? s64 : s32};
  if (dice.one_in(3)) groups.scatter = {dice.one_in(2) ? m : dice.between(m / 2, m + 9), dice.one_in(3) ? s64 : s32};
}

void choose_integer_results(Draft& draft) {
  const std::vector<Sample> samples = {
      {"", {}},
      {"", {}},
      {"acc + bias", {{"bias", s32, per_column}}},
      {"relu(acc - zero * totals)", {{"zero", s8, per_row}, {"totals", s32, per_column}}},
      {"acc + x", {{"x", s8, full}}},
      {"return s32(acc), s32(max(acc, axis=-1))", {}},
  };
  GemmProblem& problem = draft.problem();
  const Sample sample = draft.dice.pick(samples);
  draft.set_epilogue(sample);
  const DataType type =
      sample.text.starts_with("return") ? s32 : draft.dice.pick<DataType>({s32, s32, s32, s8, u8, s4, s64});
  problem.d = {type, draft.is_fast ? Layout::row_major : random_layout(draft.dice)};
  // Some results of a narrow type saturate, and some do not.
  draft.gemm.alpha = bits_of(type) <= 8 ? 0.5 / draft.size_of_codes() : draft.dice.pick<double>({1, 1, 1, 3, -1});
  if (!draft.dice.one_in(3)) return;
  draft.gemm.d_is_c = draft.dice.one_in(2);
  problem.c = draft.gemm.d_is_c ? problem.d : Operand{s32, random_layout(draft.dice)};
  draft.gemm.beta = draft.dice.pick<double>({1, 1, -2, 0});
}

void choose_interleaved_layouts(Draft& draft) {
  using enum Layout;
  GemmProblem& problem = draft.problem();
  for (Operand* operand : {&problem.a, &problem.b, &problem.d})
    if (draft.dice.one_in(2))
      operand->layout =
          draft.dice.pick<Layout>({row_interleaved_2, row_interleaved_16, row_interleaved_32, row_interleaved_64,
                                   column_interleaved_4, column_interleaved_32, column_interleaved_64});
  if (draft.gemm.d_is_c) problem.c = problem.d;
}

// The type of D and C: for F64 mostly F64, which alone shows all of the sums' bits.
void widen_results(Draft& draft, DataType type) {
  GemmProblem& problem = draft.problem();
  problem.d.type = type;
  if (problem.c && (draft.gemm.d_is_c || !draft.dice.one_in(4))) problem.c->type = type;
}

void choose_complex_results(Draft& draft, bool is_elementwise) {
  Dice& dice = draft.dice;
  GemmCase& gemm = draft.gemm;
  GemmProblem& problem = gemm.problem;
  const bool is_wide = problem.a.type == cf64 || problem.b.type == cf64;
  const DataType result = is_wide ? cf64 : dice.pick<DataType>({cf32, cf32, cf32, cf16, cbf16}),
                 real = is_wide ? f64 : f32;
  std::vector<Sample> samples = {{"acc + bias", {{"bias", result, per_column}}},
                                 {"conj(acc) * v - x", {{"v", real, per_row}, {"x", result, full}}},
                                 {"acc * s + 2j", {{"s", result, scalar}}},
                                 {"complex(relu(real(acc)), imag(acc) * t)", {{"t"}}}};
  if (!is_elementwise) samples.push_back({"return acc, sum(real(acc * conj(acc)), axis=-1)", {}});
  problem.d = {result, random_layout(dice)};
  if (dice.one_in(2)) draft.set_epilogue(dice.pick(samples));
  if (dice.one_in(2)) {
    gemm.alpha = dice.pick<double>({-1, 0.25, 0.3, 0});
    gemm.imaginary_alpha = dice.pick<double>({0, 1, -0.5, 0.7});
  }
  if (dice.one_in(2)) {
    gemm.d_is_c = dice.one_in(2);
    problem.c = gemm.d_is_c ? problem.d : Operand{dice.one_in(6) ? real : result, random_layout(dice)};
    gemm.beta = dice.pick<double>({0, 1, 1, -2, 0.7});
    gemm.imaginary_beta = dice.pick<double>({0, 0, 1, -0.3});
  }
  problem.a.form.conjugated = dice.one_in(3);
  problem.b.form.conjugated = dice.one_in(3);
  if (is_complex(problem.a.type) && is_complex(problem.b.type) && dice.one_in(4)) problem.math = Math::three_products;
  if (problem.a.type == cf32 && problem.b.type == cf32 && dice.one_in(4))
    problem.math = dice.pick<Math>({Math::tf32, Math::three_tf32});
  draft.choose_all_pieces();
}

}  // namespace

RandomCase grouped_case(std::uint64_t seed, std::uint64_t index) {
  Draft draft(seed, index, 1);
  Dice& dice = draft.dice;
  GemmProblem& problem = draft.problem();
  choose_groups(draft);
  const bool is_along_k = problem.groups->kind == Grouping::depth_ends;
  if (dice.one_in(is_along_k ? 10 : 4)) {
    choose_mixed_operands(draft, dice.pick(weight_types));
    problem.b.is_reordered = !is_along_k && dice.one_in(8);
  } else if (dice.one_in(8)) {
    const auto type = dice.pick<DataType>({tf32, f64, s8, bf16, f32});
    draft.set_operands(type, type);
    problem.b.is_sparse = type == bf16 && !is_along_k;
    if (type == f32) problem.math = Math::three_tf32;
    if (type == s8) scale_activations(draft);
  } else {
    do {
      choose_operands(problem, draft.turn, dice);
    } while (draft.is_fast && !suits_tensor_cores(problem));
    // A weight gradient has the tokens, which are its K, outermost.
    const bool is_gradient = is_along_k && bits_of(problem.a.type) == 16 && !dice.one_in(4);
    if (draft.is_fast) problem.a.layout = is_gradient ? Layout::column_major : Layout::row_major;
    if (draft.is_fast) problem.b.layout = is_gradient ? Layout::row_major : Layout::column_major;
  }
  draft.choose_sizes({12, 100, 400, 900, 900}, dice.pick<std::int64_t>({32, 128, 128}));
  if (draft.is_fast && problem.a.layout == Layout::column_major) problem.m = round_up(problem.m, 8);
  choose_indices(draft);
  draft.choose_any_epilogue();
  return draft.finish();
}

RandomCase mixed_case(std::uint64_t seed, std::uint64_t index) {
  Draft draft(seed, index, 2);
  choose_mixed_operands(draft, draft.in_turn(weight_types));
  draft.problem().b.is_reordered = draft.dice.one_in(8);
  draft.choose_sizes({1, 16, 16, 64, 150, 600}, draft.dice.pick<std::int64_t>({32, 128, 128, 256}));
  if (draft.dice.one_in(8)) swap_operands(draft.problem());
  draft.choose_any_epilogue();
  return draft.finish();
}

RandomCase precision_case(std::uint64_t seed, std::uint64_t index) {
  struct Kind {
    DataType a, b;
    Math math = Math::standard;
  };
  Draft draft(seed, index, 3);
  Dice& dice = draft.dice;
  GemmProblem& problem = draft.problem();
  const auto [a, b, math] =
      draft.in_turn<Kind>({{tf32, tf32},
                           {s8, s8},
                           {f64, f64},
                           {f32, f32},
                           {f32, f32, Math::three_tf32},
                           {f32, f32, Math::tf32},
                           {f16, f16, Math::f16_sums},
                           {DataType::u8, s8},
                           {s4, s4},
                           {b1, b1},
                           {b1, b1, Math::xor_count},
                           {u4, u4},
                           {f64, dice.pick<DataType>({f64, f32, bf16, s8})},
                           {dice.pick<DataType>({s8, DataType::u8}), dice.pick<DataType>({DataType::u8, s4, u2})}});
  draft.set_operands(a, b);
  problem.math = math;
  const bool are_integers = !format_of(a).is_float();
  if (draft.is_fast && !are_integers && dice.one_in(3)) problem.b.layout = Layout::row_major;
  draft.choose_sizes({20, 150, 300, 600}, are_integers ? 128 : 32);

  bool has_plain_d = true;
  if (are_integers && !dice.one_in(3)) {
    choose_integer_results(draft);
  } else if (a == f64 && !dice.one_in(3)) {
    choose_results(draft.gemm, dice);
    widen_results(draft, f64);
  } else {
    if (are_integers && a != b1 && dice.one_in(2)) {
      problem.a.scales = {dice.one_in(3) ? Block::per_tensor() : Block::per_row()};
      problem.b.scales = {Block::per_column(), Layout::row_major, dice.pick<DataType>({f32, f32, bf16})};
    }
    draft.choose_any_epilogue();
    has_plain_d = problem.epilogue.empty();
    if (has_plain_d && bits_of(a) == 32) widen_results(draft, f32);
  }
  if (has_plain_d && !draft.is_fast && dice.one_in(3)) {
    choose_interleaved_layouts(draft);
  } else if (has_plain_d) {
    draft.choose_all_pieces();
  }
  return draft.finish();
}

RandomCase complex_case(std::uint64_t seed, std::uint64_t index) {
  Draft draft(seed, index, 4);
  const auto type = draft.in_turn<DataType>({cf32, cf64, cf16, cbf16, ctf32});
  draft.set_operands(type, !draft.is_fast && type != cf32 && draft.dice.one_in(8) ? cf32 : type);
  if (!draft.is_fast && draft.dice.one_in(6)) {
    Operand& real = draft.dice.one_in(2) ? draft.problem().a : draft.problem().b;
    real.type = row_of(real.type).part_type;
  }
  draft.choose_sizes({20, 150, 300}, 16, 4);
  choose_complex_results(draft, false);
  if (!draft.is_fast && draft.dice.one_in(5)) choose_interleaved_layouts(draft);
  return draft.finish();
}

RandomCase sparse_case(std::uint64_t seed, std::uint64_t index) {
  Draft draft(seed, index, 5);
  Dice& dice = draft.dice;
  GemmProblem& problem = draft.problem();
  const auto type = draft.in_turn<DataType>({bf16, f16, e4m3, s8, tf32, draft.is_fast ? e5m2 : f32});
  draft.set_operands(type, type);
  problem.a.is_sparse = true;
  if (type == f32 && dice.one_in(2)) problem.math = Math::tf32;
  problem.a.has_pointers = !draft.is_fast && dice.one_in(8);
  if (draft.is_fast) draft.gemm.spacing = Spacing::padded;  // As a Sparse lies.
  if (draft.is_fast && bits_of(type) == 16 && dice.one_in(3)) problem.b.layout = Layout::row_major;
  if (bits_of(type) == 8 && dice.one_in(2)) {
    problem.a.scales = {dice.pick<Block>({Block::per_row(), Block::per_tensor(), {128, 128}})};
    problem.b.scales = {dice.pick<Block>({Block::per_column(), Block::per_tensor()})};
  }
  draft.choose_sizes({20, 150, 300, 600}, dice.pick<std::int64_t>({32, 64, 256}));
  if (dice.one_in(3)) swap_operands(problem);
  if (type == s8 && !problem.a.scales && dice.one_in(2)) {
    choose_integer_results(draft);
  } else {
    draft.choose_any_epilogue();
  }
  return draft.finish();
}

RandomCase blas_case(std::uint64_t seed, std::uint64_t index) {
  using enum Structure;
  enum class Routine { rank_k, rank_2k, symmetric_operand, triangular_operand };
  Draft draft(seed, index, 6);
  Dice& dice = draft.dice;
  GemmProblem& problem = draft.problem();
  const auto routine = static_cast<Routine>(draft.turn % 4);
  const auto type = draft.in_turn<DataType>({bf16, f32, cf32, f16, f64, cf64, bf16, tf32, cbf16});
  draft.set_operands(type, type);
  const bool is_result = routine == Routine::rank_k || routine == Routine::rank_2k, is_left = dice.one_in(2);
  const std::int64_t cost = is_complex(type) ? 4 : 1;
  std::int64_t &side = is_result || !is_left ? problem.n : problem.k,
               &other_side = is_result || is_left ? problem.m : problem.k;
  do {
    draft.choose_sizes({150}, 32, cost);
    problem.m = draft.size({20, 150, 400}, draft.is_fast ? 8 : 1);
    other_side = side;
  } while (problem.batch_count * cost * problem.m * problem.n * std::max<std::int64_t>(problem.k, 200) >
           2 * max_products);

  if (is_complex(type)) {
    choose_complex_results(draft, is_result);
  } else {
    choose_results(draft.gemm, dice);
    if (type == f64) widen_results(draft, f64);
    if (type == f32 && dice.one_in(3)) problem.math = dice.pick<Math>({Math::tf32, Math::three_tf32});
  }
  Form& form = (is_result ? problem.d : is_left ? problem.a : problem.b).form;
  form.triangle = dice.one_in(2) ? Triangle::lower : Triangle::upper;
  form.structure = routine == Routine::triangular_operand ? dice.pick<Structure>({triangular, unit_triangular})
                   : is_complex(type) && !dice.one_in(3)  ? hermitian
                                                          : symmetric;
  problem.adds_transpose = routine == Routine::rank_2k;
  if (problem.d.form.structure == hermitian) draft.gemm.imaginary_beta = 0;
  if (problem.d.form.structure == hermitian && !problem.adds_transpose) draft.gemm.imaginary_alpha = 0;
  if (draft.gemm.d_is_c) problem.c = problem.d;
  return draft.finish();
}

}  // namespace stiletto
