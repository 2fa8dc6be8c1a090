#include "profiler/names/kernel_pattern.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <utility>

#include "problem/names.h"
#include "profiler/convolution_sizes.h"
#include "profiler/text.h"

namespace stiletto::profiler {
namespace {

// "1x32ue8m0xe4m3" is CUTLASS's "ue8m0xe4m3".
void drop_microscale_blocks(std::string_view& a, std::string_view& b) {
  const auto has_one = [](std::string_view type) { return type.starts_with("1x32ue") || type.starts_with("1x16ue"); };
  if (has_one(a) && has_one(b))
    for (std::string_view* type : {&a, &b}) type->remove_prefix(type->find('u'));
}

// Our names start as CUTLASS's do: with the types of A, B, the sums, C and D, and then the layouts.
std::optional<CutlassName> read_start_of_our_name(std::string_view pattern) {
  Words words = split(pattern, '_');
  if (words.size() < 3 || words[0] != "stiletto" || !is_spelled(words[1], "gemm|conv2d|conv3d")) return std::nullopt;
  const std::string_view family = words[1];
  words.erase(words.begin(), words.begin() + (family == "gemm" ? 1 : 2));
  if (words.size() > 2) drop_microscale_blocks(words[1], words[2]);
  // A convolution has a word for each layout.
  const auto known = std::min<std::ptrdiff_t>(std::ssize(words), family == "gemm" ? 7 : 6);
  std::optional<CutlassName> name = read_cutlass_name("cutlass3x_" + join({words.begin(), words.begin() + known}, "_"));
  if (!name) return name;

  const Words rest(words.begin() + known, words.end());
  if (family != "gemm") {
    name->operation = family == "conv2d" ? "conv2d" : "conv3d";
    constexpr CutlassName::Place places[] = {CutlassName::a, CutlassName::b, CutlassName::d};
    for (std::size_t index = 0; rest.size() > std::size(places) && index < std::size(places); ++index)
      if (is_spelled(rest[index], "nhwc|nchw|ndhwc|ncdhw")) name->layouts[places[index]] = rest[index];
  }
  const std::string features = fmt::format("_{}_", join(rest, "_"));
  for (const std::string_view math : math_names)
    if (features.find(fmt::format("_{}_", math)) != std::string::npos) name->arguments["math"] = math;
  return name;
}

// A report's "THEIRS=>OURS" names our kernel.
std::string_view after_arrow(std::string_view pattern) {
  const std::size_t arrow = pattern.rfind("=>");
  return arrow == std::string_view::npos ? pattern : pattern.substr(arrow + 2);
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
    : text(after_arrow(pattern)), reading(read_cutlass_name(text)), is_ours(!reading) {
  if (is_ours) reading = read_start_of_our_name(text);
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
