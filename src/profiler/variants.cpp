#include "profiler/variants.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "numeric/types.h"
#include "profiler/text.h"

namespace stiletto::profiler {
namespace {

constexpr std::string_view operand_arguments = "A,B,Activation,Filter,Output";
// Each of these, unless it has its default, decides the types by itself.
constexpr std::string_view type_deciding_arguments =
    "scales,fast_accumulation,group_size,scale_type,conjugate,math,blas_mode,runtime_input_datatype_a,"
    "runtime_input_datatype_b";

bool decides_types(const Settings::Entry& entry) {
  const std::string_view name = entry.argument->name();
  if (is_listed(name, operand_arguments)) return std::get<TensorChoice>(entry.value).type.has_value();
  if (entry.argument->kind == Argument::Kind::number) return std::get<std::complex<double>>(entry.value).imag() != 0;
  if (name == "gemm_kind") return std::get<std::string_view>(entry.value).starts_with("planar");
  if (name == "accum") return !is_spelled(std::get<std::string_view>(entry.value), "*|f32");
  return is_listed(name, type_deciding_arguments) && to_string(entry.value) != entry.argument->default_text;
}

// Empty if the operation's own default will do.
Words types_to_run(const OperationKind& operation, Settings settings, OmittedTypes omitted) {
  if (operation.common_types.empty() || std::ranges::any_of(settings.entries(), decides_types)) return {};
  const bool sums_in_f32 = settings.has_word("accum", "f32");
  Words types = split(operation.common_types, ',');
  if (settings.has_word("op_class", "simt")) types = {"f32", "f64"};
  if (sums_in_f32) std::erase_if(types, [](std::string_view type) { return type == "s8" || type == "f64"; });
  for (const char* result : {"C", "D"}) {
    const std::optional<DataType> type = settings.has(result) ? settings.get<TensorChoice>(result).type : std::nullopt;
    if (!type || sums_in_f32) continue;
    if (row_of(*type).is_integer() && std::ranges::count(types, "s8") > 0) types = {"s8"};
    if (is_complex(*type) || *type == DataType::f64) types = {name_of(*type)};
  }
  if (omitted == OmittedTypes::one) types.resize(1);
  return types;
}

bool assigns(const Assignments& assignments, const Argument* argument) {
  return std::ranges::any_of(assignments, [&](const auto& each) { return each.first == argument; });
}

class VariantList {
 public:
  VariantList(const OperationKind& operation, const Settings& settings, OmittedTypes omitted)
      : operation_(operation), settings_(settings), omitted_(omitted) {}

  // Unless it contradicts the arguments.
  void add_if_possible(const KernelPattern& pattern, Assignments implied) {
    if (const std::optional<std::string> conflict = conflict_with(implied)) {
      if (mismatch_.empty()) mismatch_ = fmt::format("'{}' {}", pattern.text, *conflict);
    } else {
      add({.implied = std::move(implied), .asked_as = pattern.text});
    }
  }

  void add_ours(const KernelPattern& pattern) {
    Assignments implied;
    if (pattern.reading && pattern.reading->operation == operation_.name() &&
        std::ranges::none_of(settings_.entries(), decides_types))
      implied = pattern.problems(operation_).front();
    if (conflict_with(implied)) implied.clear();
    const auto same = std::ranges::find(ours_, implied, &Variant::implied);
    (same != ours_.end() ? *same : ours_.emplace_back(Variant{std::move(implied)})).patterns.push_back(pattern.text);
  }

  // In each type and each kind of convolution that it leaves open.
  void add(const Variant& variant) {
    const Argument* kind = find_argument("conv_kind");
    if (settings_.has(kind->name()) && !settings_.find(*kind)->given && !assigns(variant.implied, kind)) {
      for (const std::string_view each : split(kind->default_text, ',')) add(with(variant, *kind, each));
      return;
    }
    Settings settings = settings_;
    settings.imply(variant.implied);
    const Words types = types_to_run(operation_, settings, omitted_);
    const Argument& operand = *find_argument(settings.has("A") ? "A" : "Activation");
    for (const std::string_view type : types) variants_.push_back(with(variant, operand, type));
    if (types.empty()) variants_.push_back(variant);
  }

  void note_other_operation(const KernelPattern& pattern) {
    if (mismatch_.empty()) mismatch_ = fmt::format("'{}' names no kernel of {}", pattern.text, operation_.name());
  }

  std::vector<Variant> finish() {
    for (const Variant& variant : ours_) add(variant);
    if (variants_.empty()) variants_.push_back({.mismatch = "no kernel matches: " + mismatch_});
    return std::move(variants_);
  }

 private:
  static Variant with(Variant variant, const Argument& argument, std::string_view text) {
    variant.implied.emplace_back(&argument, argument.first_value(text));
    return variant;
  }

  std::optional<std::string> conflict_with(const Assignments& implied) const {
    for (const auto& [argument, value] : implied)
      if (const Settings::Entry* entry = settings_.find(*argument);
          entry != nullptr && entry->given && !can_both_hold(*argument, entry->value, value))
        return fmt::format("asks for --{}={}, and not for {}", argument->name(), to_string(value),
                           to_string(entry->value));
    return std::nullopt;
  }

  const OperationKind& operation_;
  const Settings& settings_;
  OmittedTypes omitted_;
  std::vector<Variant> variants_, ours_;
  std::string mismatch_;
};

}  // namespace

std::vector<Variant> variants_of(const OperationKind& operation, const Settings& settings,
                                 const std::vector<const KernelPattern*>& patterns, OmittedTypes omitted) {
  VariantList list(operation, settings, omitted);
  if (patterns.empty()) list.add({});
  for (const KernelPattern* pattern : patterns) {
    if (pattern->is_ours) {
      list.add_ours(*pattern);
    } else if (!pattern->fits(operation)) {
      list.note_other_operation(*pattern);
    } else {
      for (Assignments& implied : pattern->problems(operation)) list.add_if_possible(*pattern, std::move(implied));
    }
  }
  return list.finish();
}

bool can_both_hold(const Argument& argument, const Value& one, const Value& other) {
  if (argument.kind == Argument::Kind::tensor) {
    const auto &left = std::get<TensorChoice>(one), &right = std::get<TensorChoice>(other);
    const auto is_open = [](const TensorChoice& tensor) { return !tensor.type && !tensor.is_void; };
    return (is_open(left) || is_open(right) || left.type == right.type) &&
           (!left.layout || !right.layout || left.layout == right.layout);
  }
  const std::string_view any = argument.name() == "iterator_algorithm"         ? "none"
                               : argument.name().starts_with("scale_vec_size") ? "0"
                                                                               : "*";
  return one == other || to_string(one) == any || to_string(other) == any;
}

}  // namespace stiletto::profiler
