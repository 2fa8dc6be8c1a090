#include "profiler/names/kernel_pattern.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <utility>

#include "profiler/convolution_sizes.h"
#include "profiler/text.h"

namespace stiletto::profiler {
namespace {

// Our names start as CUTLASS's do: with the types of A, B, the sums, C and D, and then the layouts.
std::optional<CutlassName> read_start_of_our_name(std::string_view pattern) {
  constexpr std::string_view prefix = "stiletto_";
  constexpr std::size_t words_with_layouts = 7;
  if (!pattern.starts_with("stiletto_gemm_")) return std::nullopt;
  Words words = split(pattern.substr(prefix.size()), '_');
  words.resize(std::min(words.size(), words_with_layouts));
  return read_cutlass_name("cutlass3x_" + join(words, "_"));
}

void assign(Assignments& problem, const OperationKind& operation, std::string_view name, std::string_view text) {
  if (const Argument& argument = *find_argument(name); operation.takes(argument))
    problem.emplace_back(&argument, argument.first_value(text));
}

// `tensors` are the arguments that stand for A, B and D.
Assignments problem_of(const CutlassName& name, const OperationKind& operation, std::string_view type_of_a,
                       const std::array<std::string_view, 3>& tensors) {
  using enum CutlassName::Place;
  Assignments problem;
  const auto assign_tensor = [&](std::string_view argument, std::string_view type, std::string_view layout) {
    if (!type.empty() || !layout.empty())
      assign(problem, operation, argument,
             fmt::format("{}:{}", type.empty() ? "*" : type, layout.empty() ? "*" : layout));
  };
  assign_tensor(tensors[0], type_of_a, name.layouts[a]);
  assign_tensor(tensors[1], name.types[b], name.layouts[b]);
  if (is_listed("C", operation.columns)) assign_tensor("C", name.types[c], name.layouts[c]);
  assign_tensor(tensors[2], name.types[d], name.layouts[d]);
  if (!name.types[sums].empty()) assign(problem, operation, "accum", name.types[sums]);
  for (const auto& [argument, value] : name.arguments) assign(problem, operation, argument, value);
  return problem;
}

}  // namespace

bool pattern_matches(std::string_view pattern, std::string_view name) {
  for (const std::string_view piece : split(pattern, '*')) {
    const std::size_t position = name.find(piece);
    if (position == std::string_view::npos) return false;
    name.remove_prefix(position + piece.size());
  }
  return true;
}

KernelPattern::KernelPattern(std::string_view pattern)
    : text(pattern), reading(read_cutlass_name(pattern)), is_ours(!reading) {
  if (is_ours) reading = read_start_of_our_name(pattern);
}

bool KernelPattern::fits(const OperationKind& operation) const {
  if (is_ours) return true;
  if (reading->operation.empty()) return operation.has_product;
  return reading->operation == operation.name() || std::ranges::count(reading->other_operations, operation.name()) > 0;
}

std::vector<Assignments> KernelPattern::problems(const OperationKind& operation) const {
  const Argument& kind = *find_argument("conv_kind");
  std::vector<Assignments> found;
  for (const std::string_view type : split(reading->types[CutlassName::a], ',')) {
    if (!operation.takes(kind)) {
      found.push_back(problem_of(*reading, operation, type, {"A", "B", "D"}));
      continue;
    }
    for (const std::string_view each : split(kind.default_text, ',')) {
      CutlassName of_kind = *reading;
      if (of_kind.arguments.try_emplace(kind.name(), each).first->second == each)
        found.push_back(
            problem_of(of_kind, operation, type, tensors_of(static_cast<ConvKind>(read_choice(each, kind.choices)))));
    }
  }
  return found;
}

std::string KernelPattern::explanation(const OperationKind& operation) const {
  std::vector<std::pair<const Argument*, std::vector<std::string>>> lists;
  for (const Assignments& problem : problems(operation)) {
    for (const auto& [argument, value] : problem) {
      auto list = std::ranges::find(lists, argument, [](const auto& each) { return each.first; });
      if (list == lists.end()) list = lists.insert(list, {argument, {}});
      if (std::ranges::count(list->second, to_string(value)) == 0) list->second.push_back(to_string(value));
    }
  }
  std::string line = fmt::format("'{}' is read as a CUTLASS name: --operation={}", text, operation.name());
  for (const auto& [argument, values] : lists)
    line += fmt::format(" --{}={}", argument->name(), join(Words(values.begin(), values.end()), ","));
  const std::vector<std::string>& details = reading->details;
  if (!details.empty()) line += "; no effect: " + join(Words(details.begin(), details.end()));
  return line;
}

}  // namespace stiletto::profiler
