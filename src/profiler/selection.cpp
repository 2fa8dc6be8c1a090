#include "profiler/selection.h"

#include <algorithm>
#include <map>
#include <utility>

#include "runtime/fail.h"

namespace stiletto::profiler {
namespace {

using Operations = std::vector<const OperationKind*>;
using Patterns = std::vector<const KernelPattern*>;

bool takes_shapes(const OperationKind& operation) {
  return std::ranges::all_of(Words{"m", "n", "k"}, [&](auto size) { return operation.takes(*find_argument(size)); });
}

// Whether the operation has a use for these types and modes, whatever the sizes.
bool has_use_for(const OperationKind& operation, Settings settings, const Variant& variant) {
  settings.imply(variant.implied);
  try {
    operation.describe(settings);
  } catch (const Error& error) {
    return error.status() != Status::not_supported;
  }
  return variant.mismatch.empty();
}

class Selection {
 public:
  Selection(const SelectionFlags& flags, OmittedTypes omitted, Warnings& warnings, Warnings& readings)
      : flags_(flags), omitted_(omitted), warnings_(warnings), readings_(readings) {}

  void add_command_line() {
    std::map<const OperationKind*, Patterns> patterns;
    for (const KernelPattern& pattern : flags_.filter.wanted)
      for (const OperationKind* operation : operations_for(&pattern, flags_.arguments))
        patterns[operation].push_back(&pattern);
    if (flags_.filter.wanted.empty())
      for (const OperationKind* operation : operations_for(nullptr, flags_.arguments)) patterns[operation];

    // Of operations that nobody named, those are left out that have no kernels for such types.
    Operations useless;
    for (const auto& [operation, own] : patterns)
      if (!add(*operation, flags_.arguments, flags_.shapes, own)) useless.push_back(operation);
    if (useless.size() == patterns.size()) useless.erase(useless.begin());
    for (const OperationKind* operation : useless) sweeps_.erase(operation);
    for (const auto& [operation, own] : patterns)
      if (sweeps_.contains(operation)) explain(*operation, flags_.arguments, own);
  }

  void add_test_list(const TestList& list) {
    for (const auto& [argument, values] : flags_.arguments)
      warnings_.add(fmt::format("the test list gives the arguments; going on without --{}", argument->name()));
    if (!flags_.shapes.empty()) warnings_.add("the test list gives the arguments; going on without --shapes");
    for (const auto& [kernel, arguments] : list.tests) {
      if (!flags_.filter.passes(kernel.text)) continue;
      const OperationKind& operation = *operations_for(&kernel, arguments).front();
      if (!kernel.fits(operation)) {
        warnings_.add(
            fmt::format("going on without the test list's kernels of other operations than {}", operation.name()));
        continue;
      }
      add(operation, arguments, {}, {&kernel});
      explain(operation, arguments, {&kernel});
    }
    if (sweeps_.empty())
      fail(Status::invalid_argument,
           "--operation, --kernels and --ignore-kernels leave none of the test list's kernels");
  }

  std::vector<Sweep> sweeps() {
    std::vector<Sweep> all;
    for (auto& [operation, sweep] : sweeps_) all.push_back(std::move(sweep));
    return all;
  }

 private:
  static bool names_an_operation(const KernelPattern* pattern) {
    return pattern != nullptr && pattern->reading && !pattern->reading->operation.empty();
  }

  bool runs_unnamed(const OperationKind& operation, const GivenArguments& arguments) const {
    const auto is_cue = [&](const auto& given) { return is_listed(given.first->name(), operation.cues); };
    return !operation.must_be_named && (flags_.shapes.empty() || takes_shapes(operation)) &&
           (operation.cues.empty() || std::ranges::any_of(arguments, is_cue));
  }

  // Without --operation, those that take the most of the arguments; but only one for a pattern that names any.
  Operations operations_for(const KernelPattern* pattern, const GivenArguments& arguments) const {
    if (flags_.operation != nullptr) return {flags_.operation};
    Operations found;
    if (names_an_operation(pattern)) found.push_back(&operation_named(pattern->reading->operation));
    for (const OperationKind& operation : all_operations())
      if (runs_unnamed(operation, arguments) && (pattern == nullptr || pattern->fits(operation)))
        found.push_back(&operation);

    const auto taken = [&](const OperationKind* operation) {
      return std::ranges::count_if(arguments, [&](const auto& given) { return operation->takes(*given.first); });
    };
    const auto most = taken(std::ranges::max(found, {}, taken));
    std::erase_if(found, [&](const OperationKind* operation) { return taken(operation) < most; });
    if (names_an_operation(pattern)) found.resize(1);
    return found;
  }

  // Whether the operation was named, or any of those problems has types and modes that it can use.
  bool add(const OperationKind& operation, const GivenArguments& arguments, const std::vector<Shape>& shapes,
           const Patterns& patterns) {
    if (!shapes.empty() && !takes_shapes(operation))
      fail(Status::invalid_argument, "--shapes gives m, n and k, but {} has not all of them; use its own arguments",
           operation.name());
    bool is_useful = flags_.operation != nullptr || std::ranges::any_of(patterns, names_an_operation);
    sweeps_.try_emplace(&operation, operation).first->second.add(arguments, shapes, [&](const Settings& settings) {
      std::vector<Variant> variants = variants_of(operation, settings, patterns, omitted_);
      for (const Variant& variant : variants) is_useful = is_useful || has_use_for(operation, settings, variant);
      return variants;
    });
    return is_useful;
  }

  void explain(const OperationKind& operation, const GivenArguments& arguments, const Patterns& patterns) {
    for (const auto& [argument, values] : arguments)
      if (!operation.takes(*argument))
        warnings_.add(fmt::format("{} has no argument --{}; going on without it", operation.name(), argument->name()));
    for (const KernelPattern* pattern : patterns) {
      if (pattern->is_ours) continue;
      readings_.add(pattern->fits(operation) ? pattern->explanation(operation)
                                             : fmt::format("'{}' is read as a CUTLASS name, but of no kernel of {}",
                                                           pattern->text, operation.name()));
    }
  }

  const SelectionFlags& flags_;
  OmittedTypes omitted_;
  Warnings &warnings_, &readings_;
  std::map<const OperationKind*, Sweep> sweeps_;  // The operations lie in one table, in running order.
};

}  // namespace

std::vector<Sweep> select_sweeps(const SelectionFlags& flags, const TestList* test_list, OmittedTypes omitted,
                                 Warnings& warnings, Warnings& readings) {
  Selection selection(flags, omitted, warnings, readings);
  if (test_list != nullptr) {
    selection.add_test_list(*test_list);
  } else {
    selection.add_command_line();
  }
  return selection.sweeps();
}

}  // namespace stiletto::profiler
