#include "profiler/sweep.h"

#include <algorithm>
#include <iterator>
#include <utility>

#include "profiler/tile_arguments.h"
#include "runtime/fail.h"

namespace stiletto::profiler {
namespace {

constexpr std::int64_t max_variants = 100'000;  // They are all kept in memory.

// Whether the variants of a problem may depend on the value that it has in this list.
bool bears_on_variants(const Argument& argument, const ValueList& values) {
  using enum Argument::Kind;
  if (argument.kind == count) return argument.name() == "group_size" || argument.name().starts_with("scale_vec_size");
  if (argument.kind != number) return argument.kind != size && argument.kind != shapes && argument.kind != path;
  for (std::int64_t index = 0; index < values.size(); ++index)
    if (std::get<std::complex<double>>(values[index]).imag() != 0) return true;
  return false;
}

void check_limit(std::int64_t count, std::int64_t limit, std::string_view what, std::string_view cause) {
  if (count > limit)
    fail(Status::invalid_argument, "with {} the sweep passes the limit of {} {}; split it up", cause, limit, what);
}

}  // namespace

// The product of some lists, in which the first varies fastest. A *combination* has a value of each list that bears on
// variants; combinations are numbered in that same order.
struct Sweep::Part {
  struct Axis {
    const Argument* argument;
    ValueList values;
    bool bears_on_variants;
  };

  std::int64_t first_index = 0, first_number = 0;
  std::vector<Shape> shapes;
  std::vector<Axis> axes;
  std::int64_t repeats = 1;  // The problems of each combination.
  std::vector<Variant> variants;
  std::vector<std::int64_t> starts = {0};  // Of each combination's variants, and their end.
};

struct Sweep::Position {
  const Part* part;
  std::int64_t problem;  // Within the part.
  const Variant* variant;
};

Sweep::Sweep(const OperationKind& operation) : operation_(&operation) {
  std::vector<Settings::Entry> entries;
  for (const Argument* argument : operation.arguments())
    entries.push_back({argument, argument->first_value(operation.default_of(*argument)), false});
  defaults_ = Settings(std::move(entries));
}

void Sweep::add(const GivenArguments& given, const std::vector<Shape>& shapes, const VariantsOf& variants_of) {
  auto part = std::make_shared<Part>();
  part->first_index = size_;
  part->first_number = problem_count_ + 1;
  part->shapes = shapes;
  part->repeats = std::max<std::int64_t>(std::ssize(shapes), 1);

  std::int64_t combinations = 1;
  const auto add_axis = [&](const Argument& argument) {
    const auto found = given.find(&argument);
    if (found == given.end()) return;
    if (argument.kind == Argument::Kind::size && !shapes.empty())
      fail(Status::invalid_argument, "--shapes and --{} both give sizes; leave one out", argument.name());
    const ValueList& values = found->second;
    part->axes.push_back({&argument, values, bears_on_variants(argument, values)});
    (part->axes.back().bears_on_variants ? combinations : part->repeats) *= values.size();
    const std::string cause = fmt::format("the {} values of --{}", values.size(), argument.name());
    check_limit(size_ + combinations * part->repeats, max_problems, "problems", cause);
    check_limit(combinations, max_variants, "combinations of types and modes", cause);
  };
  for (const Settings::Entry& entry : defaults_.entries()) add_axis(*entry.argument);
  std::ranges::for_each(tile_arguments(), add_axis);

  for (std::int64_t combination = 0; combination < combinations; ++combination) {
    Settings settings = defaults_;
    std::int64_t rest = combination;
    for (const auto& [argument, values, bears] : part->axes) {
      settings.put(*argument, values[bears ? rest % values.size() : 0], /*given=*/true);
      if (bears) rest /= values.size();
    }
    std::ranges::move(variants_of(settings), std::back_inserter(part->variants));
    part->starts.push_back(std::ssize(part->variants));
    check_limit(part->starts.back(), max_variants, "combinations of types and modes", "these kernels");
  }
  size_ += part->repeats * part->starts.back();
  problem_count_ += part->repeats * combinations;
  check_limit(size_, max_problems, "problems", "all of its types and kernels");
  parts_.push_back(std::move(part));
}

// Finds the value of each list in turn, from the slowest. `span` combinations from `first` on remain possible.
Sweep::Position Sweep::position_of(std::int64_t index) const {
  const auto first_index = [](const auto& each) { return each->first_index; };
  const Part& part = **(std::ranges::upper_bound(parts_, index, {}, first_index) - 1);
  index -= part.first_index;
  std::int64_t problem = 0, first = 0, span = std::ssize(part.starts) - 1, repeats = part.repeats;
  const auto entries = [&] { return repeats * (part.starts[first + span] - part.starts[first]); };
  const auto descend = [&](std::int64_t count, bool bears_on_variants) {
    problem *= count;
    if (bears_on_variants) {
      for (span /= count; index >= entries(); first += span, ++problem) index -= entries();
    } else {
      repeats /= count;
      problem += index / entries();
      index %= entries();
    }
  };
  for (auto axis = part.axes.rbegin(); axis != part.axes.rend(); ++axis)
    descend(axis->values.size(), axis->bears_on_variants);
  if (!part.shapes.empty()) descend(std::ssize(part.shapes), false);
  return {&part, problem, &part.variants[part.starts[first] + index]};
}

Settings Sweep::operator[](std::int64_t index) const {
  auto [part, rest, variant] = position_of(index);
  Settings settings = defaults_;
  if (!part->shapes.empty()) {
    settings.put_shape(part->shapes[rest % part->shapes.size()]);
    rest /= std::ssize(part->shapes);
  }
  for (const Part::Axis& axis : part->axes) {
    settings.put(*axis.argument, axis.values[rest % axis.values.size()], /*given=*/true);
    rest /= axis.values.size();
  }
  settings.imply(variant->implied);
  return settings;
}

const Variant& Sweep::variant(std::int64_t index) const { return *position_of(index).variant; }

std::int64_t Sweep::number(std::int64_t index) const {
  const Position position = position_of(index);
  return position.part->first_number + position.problem;
}

}  // namespace stiletto::profiler
