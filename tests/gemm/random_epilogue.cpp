// The text is a chain of statements. Each makes the next value of M rows from the present one, `x`, and may draw on
// earlier values and new inputs; outputs branch off along the way. So nothing is left unused.
//
// The order in which a call's arguments are evaluated is open, so no call here has two that roll the dice.
#include "gemm/random_epilogue.h"

#include <fmt/core.h>

#include <algorithm>
#include <string>
#include <vector>

#include "numeric/types.h"

namespace stiletto {
namespace {

using enum DataType;
using enum InputShape;
using Texts = std::vector<std::string>;

// Below, {0} is the present value, and {1} and {2} are other operands.
const Texts activations = {"relu({0})",          "leaky_relu({0}, 0.25)",
                           "silu({0})",          "gelu({0})",
                           "gelu_tanh({0})",     "hardswish({0})",
                           "tanh({0})",          "2 * sigmoid({0})",
                           "erf({0})",           "clamp({0}, -1, 1.5)",
                           "exp(-abs({0}))",     "log(abs({0}) + 1)",
                           "sqrt({0} ** 2 + 1)", "{0} * rsqrt({0} * {0} + 2)"};
const Texts combinations = {"{0} + {1}",
                            "{0} + {1}",
                            "{0} * {1}",
                            "{1} - {0} * 0.5",
                            "{0} / (abs({1}) + 1)",
                            "maximum({0}, {1}) + {0}",
                            "minimum({0}, {1} + 1)",
                            "{0} * relu_grad({1}) + {0}",
                            "{0} * silu_grad({1})",
                            "{1} * gelu_grad({0})",
                            "{0} * gelu_tanh_grad({1})",
                            "{0} * hardswish_grad({1}) + tanh_grad({0})",
                            "{0} * leaky_relu_grad({1}, 0.5) - sigmoid_grad({1})",
                            "where({1} > 0.5, {0}, 1 - {0})"};
const Texts triples = {"fma({0}, {1}, {2})", "where({1} <= {2}, {0}, -{0})", "({0} + {1}) * {2}"};
const Texts gates = {"silu({0}) * {1}", "gelu_tanh({0}) * {1}", "{0} - 0.5 * {1}"};
const Texts roundings = {"nearest_even", "toward_zero", "toward_positive", "toward_negative", "half_ulp_truncate"};

// Here {1} names the axis and the block, and {2} is one over the count.
const Texts reductions = {"sum({0}{1})",     "sum({0} * {0}{1})", "sum({0} + 1{1})", "mean({0}{1})",
                          "max({0} - 9{1})", "min({0} + 9{1})",   "amax({0}{1})",    "prod(1 + tanh({0}) * {2}{1})"};
const Texts normalisations = {"{0} * rsqrt(mean({0} * {0}{1}) + 0.25)",
                              "{0} - sum({0}{1}) * {2}",
                              "exp({0} - max({0}{1}))",
                              "({0} - min({0}{1})) * 0.5",
                              "2 * {0} / (amax({0}{1}) + 1)",
                              "{0} * prod(1 + tanh({0}) * {2}{1})"};

template <class... Parts>
std::string filled(const std::string& pattern, const Parts&... parts) {
  return fmt::format(fmt::runtime(pattern), parts...);
}

std::string reciprocal(std::int64_t count) {
  return fmt::format("{:.6g}", 1.0 / static_cast<double>(std::max<std::int64_t>(count, 1)));
}

class Writer {
 public:
  Writer(GemmCase& gemm, GraphKind kind, Dice& dice)
      : gemm_(gemm), problem_(gemm.problem), dice_(dice), fusable_(kind == GraphKind::fusable) {}

  void write() {
    x_ = {problem_.has_product ? "acc" : input(full, problem_.n), problem_.n};
    for (std::int64_t steps = dice_.between(1, fusable_ ? 4 : 7); steps > 0; --steps) {
      if (output_types_.size() < 3 && dice_.one_in(5)) output(x_);
      (this->*dice_.pick<Step>({&Writer::activate, &Writer::activate, &Writer::combine, &Writer::combine,
                                &Writer::combine, &Writer::combine_many, &Writer::normalise, &Writer::normalise,
                                &Writer::gate, &Writer::gate, &Writer::rotate, &Writer::join, &Writer::cut,
                                &Writer::drop_out, &Writer::round}))();
    }
    output(x_);
    if (dice_.one_in(4)) output(x_);

    problem_.epilogue = statements_ + "return " + outputs_;
    problem_.d = output_types_.front();
    problem_.extra_outputs.assign(output_types_.begin() + 1, output_types_.end());
    if (all_types_follow_ && dice_.one_in(2)) problem_.extra_outputs.clear();
  }

 private:
  using Step = void (Writer::*)();

  struct Value {
    std::string name;
    std::int64_t columns = 0;
  };

  std::string new_name(char letter) { return fmt::format("{}{}", letter, name_count_++); }

  void become(const std::string& expression, std::int64_t columns) {
    earlier_.push_back(x_);
    x_ = {new_name('v'), columns};
    statements_ += fmt::format("{} = {}; ", x_.name, expression);
  }
  void become(const std::string& expression) { become(expression, x_.columns); }

  // Then a block cannot have several rows, and the count of a column's elements is not known.
  bool has_groups_of_rows() const { return problem_.groups && problem_.groups->kind != Grouping::depth_ends; }

  // Widths are multiples of this.
  std::int64_t unit() const { return fusable_ ? 16 : 1; }

  // One of the choices that divides `columns` into several parts, or else 0.
  std::int64_t divisor_of(std::int64_t columns, std::vector<std::int64_t> choices) {
    std::erase_if(choices, [&](std::int64_t choice) { return choice >= columns || columns % choice != 0; });
    return choices.empty() ? 0 : dice_.pick(choices);
  }

  // Operands

  std::string declare(DataType type, InputShape shape, std::int64_t rows = 0, std::int64_t columns = 0) {
    const Layout layout =
        (shape == full || shape == table) && dice_.one_in(3) ? Layout::column_major : Layout::row_major;
    const bool has_own_width = (shape == per_column || shape == full || shape == table) && columns != problem_.n;
    problem_.inputs.push_back({new_name('i'), type, shape, layout, rows, has_own_width ? columns : 0});
    return problem_.inputs.back().name;
  }

  std::string input(InputShape shape, std::int64_t columns, std::int64_t rows = 0) {
    if (shape == value) return declare(f32, value);
    const DataType type = fusable_ || dice_.one_in(2)
                              ? dice_.pick<DataType>({bf16, bf16, f16, f32, f32, e4m3})
                              : dice_.pick<DataType>({f64, e5m2, e2m3, e2m1, ue8m0, s4, s8, s16, s32, s64, b1, u4, u8});
    return declare(type, shape, rows, columns);
  }

  std::string any_input(std::int64_t columns) {
    return input(dice_.pick<InputShape>({value, scalar, per_column, per_column, per_row, full, full}), columns);
  }

  std::string lookup(std::int64_t columns) {
    const std::string looked_up = input(table, columns, dice_.between(1, 100));
    const DataType index_type = fusable_ ? dice_.pick<DataType>({s32, s64}) : dice_.pick<DataType>({s32, s64, s16, u8});
    return fmt::format("{}[{}]", looked_up, declare(index_type, per_row));
  }

  std::string tiled() {
    const std::int64_t period = divisor_of(x_.columns, {fusable_ ? 16 : 2, 3 * unit(), 32, 64, 128});
    if (period == 0) return lookup(x_.columns);
    return fmt::format("tile({}, {})", dice_.one_in(2) ? lookup(period) : input(per_column, period), x_.name);
  }

  std::string optional_input() {
    const std::string name = dice_.one_in(4) ? new_name('i') : any_input(x_.columns);
    if (dice_.one_in(2)) gemm_.left_out.insert(name);
    return fmt::format("optional({}, 0.75)", name);
  }

  std::string seed() {
    if (dice_.one_in(3)) return std::to_string(dice_.between(0, 1000));
    return dice_.one_in(2) ? declare(f32, value) : declare(dice_.pick<DataType>({s64, s32, u64}), scalar);
  }

  // Something that broadcasts against the present value.
  std::string operand() {
    std::vector<Value> alike = earlier_;
    std::erase_if(alike, [&](const Value& other) { return other.columns != x_.columns; });
    if (!alike.empty() && dice_.one_in(4)) return dice_.pick(alike).name;
    switch (dice_.between(0, 13)) {
      case 0: return lookup(x_.columns);
      case 1: return tiled();
      case 2: return optional_input();
      case 3: return fmt::format("uniform({}, {})", x_.name, seed());
      case 4: return fmt::format("(row() * {})", reciprocal(problem_.m));
      case 5: return fmt::format("(column({}) * {})", x_.columns == problem_.n ? "" : x_.name, reciprocal(x_.columns));
      default: return any_input(x_.columns);
    }
  }

  // Steps

  void activate() { become(filled(dice_.pick(activations), x_.name)); }

  void combine() {
    const std::string first = operand();
    if (!dice_.one_in(4)) return become(filled(dice_.pick(combinations), x_.name, first));
    const std::string second = operand();
    become(filled(dice_.pick(triples), x_.name, first, second));
  }

  void combine_many() {
    if (problem_.inputs.size() > 4 || dice_.one_in(2)) return combine();
    std::string terms = any_input(x_.columns);
    for (std::int64_t count = dice_.between(4, 11); count > 0; --count)
      terms += (count % 2 == 0 ? " + " : " - ") + any_input(x_.columns);
    become(fmt::format("{} + 0.25 * ({})", x_.name, terms));
  }

  std::string reduce(const std::string& pattern, const Value& reduced, bool in_blocks, bool keeps_axes) {
    const std::string keep = keeps_axes ? ", keepdims=True" : "";
    const auto over = [&](const std::string& axis, std::int64_t count) {
      return filled(pattern, reduced.name, axis, reciprocal(count));
    };
    if (in_blocks && !fusable_ && !has_groups_of_rows() && dice_.one_in(3)) {
      const std::int64_t rows = dice_.pick<std::int64_t>({2, 7, 64}), columns = dice_.pick<std::int64_t>({1, 12, 128});
      return over(fmt::format(", block=({}, {})", rows, columns), rows * columns);
    }
    if (in_blocks) {
      const std::int64_t block =
          fusable_ ? dice_.pick<std::int64_t>({32, 64, 128}) : dice_.pick<std::int64_t>({2, 5, 16, 32, 48, 128, 300});
      return over(fmt::format(", axis=-1, block={}", block), block);
    }
    if (has_groups_of_rows() && pattern.find("mean") != std::string::npos)
      return over(", axis=-1" + keep, reduced.columns);
    if (dice_.one_in(4)) return over(keep, problem_.m * reduced.columns);
    return dice_.one_in(3) ? over(", axis=-2" + keep, problem_.m) : over(", axis=-1" + keep, reduced.columns);
  }

  void normalise() {
    const bool in_blocks = (fusable_ && problem_.has_product) || dice_.one_in(4);
    become(reduce(dice_.pick(normalisations), x_, in_blocks, false));
  }

  struct Parts {
    std::string first, second;
    std::string joining;  // A pattern that undoes the parting.
  };

  Parts part() {
    Parts parts = {new_name('v'), new_name('v')};
    const std::int64_t block = divisor_of(x_.columns, {6 * unit(), fusable_ ? 32 : 2, 64, 128});
    const bool in_pairs = dice_.one_in(3);
    const std::string option = !in_pairs && block != 0 && dice_.one_in(2) ? fmt::format(", block={}", block) : "";
    const char* way = in_pairs ? "pairs" : "halves";
    statements_ += fmt::format("{}, {} = {}({}{}); ", parts.first, parts.second, way, x_.name, option);
    parts.joining = fmt::format("join_{}({{}}, {{}}{})", way, option);
    return parts;
  }

  bool can_be_parted() const { return x_.columns > 2 && x_.columns % (2 * unit()) == 0; }

  void gate() {
    if (!can_be_parted()) return cut();
    const Parts parts = part();
    become(filled(dice_.pick(gates), parts.first, parts.second), x_.columns / 2);
  }

  // The shape of a rotary embedding, and of a gate's backward pass.
  void rotate() {
    if (!can_be_parted()) return join();
    has_joined_ = true;
    const Value whole = x_;
    const auto [first, second, joining] = part();
    x_ = {first, whole.columns / 2};
    const std::string factor = operand();
    x_ = whole;
    become(filled(joining, fmt::format("{} * {} - {}", first, factor, second), fmt::format("{} + {}", second, first)));
  }

  void join() {
    if (x_.columns > problem_.n) return activate();
    has_joined_ = true;
    const std::string other =
        !fusable_ && dice_.one_in(2) ? input(full, x_.columns) : filled(dice_.pick(activations), x_.name);
    if (!fusable_ && dice_.one_in(3)) {
      const std::int64_t more = unit() * dice_.between(2, 9);
      return become(fmt::format("concatenate({}, {}, {})", other, input(full, more), x_.name), 2 * x_.columns + more);
    }
    const std::int64_t run = divisor_of(x_.columns, {3 * unit(), 16, 64});
    const std::string in_blocks = fmt::format("join_halves({{}}, {{}}, block={})", 2 * run);
    const Texts ways = {"join_pairs({}, {})", "join_halves({}, {})", run != 0 ? in_blocks : "concatenate({}, {})"};
    become(filled(dice_.pick(ways), x_.name, other), 2 * x_.columns);
  }

  // No part is one column wide, which would broadcast.
  void cut() {
    const std::int64_t step = !fusable_ ? 1 : x_.columns % 64 == 0 && x_.columns > 64 ? 64 : 16;
    const std::int64_t least = fusable_ ? 1 : 2, steps = x_.columns / step;
    if (steps < 2 * least) return combine();
    const std::int64_t place = step * dice_.between(least, steps - least), rest = x_.columns - place;
    if (!has_joined_ && dice_.one_in(2)) {
      if (dice_.one_in(2)) return become(fmt::format("{}[:, :{}] + 1", x_.name, place), place);
      return become(fmt::format("{}[:, {}:] + 1", x_.name, dice_.one_in(2) ? place : -rest), rest);
    }
    const Value left = {new_name('v'), place}, right = {new_name('v'), rest};
    statements_ += fmt::format("{}, {} = split({}, {}, {}); ", left.name, right.name, x_.name, place, rest);
    const bool keeps_left = dice_.one_in(2);
    output(keeps_left ? right : left);
    x_ = keeps_left ? left : right;
  }

  void drop_out() {
    const double chance = dice_.pick<double>({0.1, 0.25, 0.5});
    become(fmt::format("dropout({}, {}, {})", x_.name, chance, seed()));
  }

  std::string cast(DataType type, const std::string& expression) {
    std::string options;
    if (type != f32 && type != f64 && dice_.one_in(3))  // Those two round nothing, and would leave a seed unused.
      options = dice_.one_in(3) ? ", rounding=stochastic, seed=" + seed() : ", rounding=" + dice_.pick(roundings);
    return fmt::format("{}({}{})", identifier_of(type), expression, options);
  }

  void round() {
    const DataType type = dice_.pick<DataType>({bf16, f16, e4m3, e5m2, fusable_ ? bf16 : e3m2, fusable_ ? f16 : s8});
    become(cast(type, x_.name + " * 3") + " * 0.5");
  }

  // Outputs

  void add_output(const std::string& expression, DataType type) {
    outputs_ += (outputs_.empty() ? "" : ", ") + expression;
    const bool by_columns = fusable_ ? bits_of(type) >= 8 && dice_.one_in(5) : dice_.one_in(2);
    output_types_.push_back({type, by_columns ? Layout::column_major : Layout::row_major});
  }

  void quantize(const Value& stored) {
    const DataType type = fusable_ ? dice_.pick<DataType>({e4m3, e4m3, e5m2, e2m1})
                                   : dice_.pick<DataType>({e4m3, e5m2, e2m1, e2m3, s8, s4});
    const DataType scale_type = dice_.pick<DataType>({f32, f32, f32, ue8m0, bf16, fusable_ ? f32 : ue4m3});
    const std::string block = fusable_ ? dice_.pick<std::string>({"1, 128", "1, 128", "1, 32"})
                              : has_groups_of_rows()
                                  ? dice_.pick<std::string>({"1, 16", "1, 7", "1, None", "None, 1", "None, None"})
                                  : dice_.pick<std::string>({"1, 128", "1, 32", "1, 16", "1, 7", "128, 128", "128, 1",
                                                             "32, 1", "3, 20", "1, None", "None, 1", "None, None"});
    add_output(fmt::format("quantize({}, {}, block=({}), scale_type={}{})", stored.name, identifier_of(type), block,
                           identifier_of(scale_type), dice_.one_in(4) ? ", power_of_two=True" : ""),
               type);
    output_types_.push_back({scale_type, random_layout(dice_)});
  }

  void output(const Value& stored) {
    const std::int64_t kind = dice_.between(0, 13);
    if (kind < 3) {
      all_types_follow_ &= outputs_.empty();
      add_output(stored.name, dice_.pick<DataType>({bf16, f16, f32, f32}));
    } else if (kind < 7) {
      const DataType type = fusable_ || dice_.one_in(2) ? dice_.pick<DataType>({bf16, bf16, f16, f32, e4m3, e5m2})
                                                        : dice_.pick<DataType>({e2m1, e3m2, s8, u8, s4, s32, f64});
      add_output(cast(type, format_of(type).is_float() ? stored.name : stored.name + " * 4"), type);
    } else if (kind < 8) {
      add_output(fmt::format("mask({} > 0.3)", stored.name), b1);
    } else if (kind < 10) {
      quantize(stored);
    } else {
      const bool in_blocks = dice_.one_in(4), keeps_axes = dice_.one_in(4);
      add_output(reduce(dice_.pick(reductions), stored, in_blocks, keeps_axes), problem_.a.type == f64 ? f64 : f32);
    }
  }

  GemmCase& gemm_;
  GemmProblem& problem_;
  Dice& dice_;
  bool fusable_;
  Value x_;
  std::vector<Value> earlier_;
  int name_count_ = 0;
  bool has_joined_ = false;  // Then columns that are dropped may be the only use of an input.
  std::string statements_, outputs_;
  std::vector<Operand> output_types_;
  bool all_types_follow_ = true;  // From the text, for the outputs after D.
};

}  // namespace

Layout random_layout(Dice& dice) { return dice.one_in(2) ? Layout::row_major : Layout::column_major; }

void choose_epilogue(GemmCase& gemm, GraphKind kind, Dice& dice) { Writer(gemm, kind, dice).write(); }

}  // namespace stiletto
