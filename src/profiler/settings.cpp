#include "profiler/settings.h"

#include <algorithm>

#include "runtime/fail.h"

namespace stiletto::profiler {

const Settings::Entry* Settings::find(const Argument& argument) const {
  const auto found = std::ranges::find(entries_, &argument, &Entry::argument);
  return found != entries_.end() ? &*found : nullptr;
}

void Settings::put(const Argument& argument, Value value, bool given) {
  const auto found = std::ranges::find(entries_, &argument, &Entry::argument);
  (found != entries_.end() ? *found : entries_.emplace_back()) = {&argument, std::move(value), given};
}

void Settings::put_shape(const Shape& shape) {
  for (std::size_t axis = 0; axis < shape.size(); ++axis)
    put(*find_argument(std::string_view("mnk").substr(axis, 1)), shape[axis], /*given=*/true);
}

void Settings::imply(const Assignments& assignments) {
  for (auto [argument, value] : assignments) {
    const Entry* const old = find(*argument);
    if (auto* tensor = std::get_if<TensorChoice>(&value)) {
      const auto& known = std::get<TensorChoice>(old->value);
      if (known.type || known.is_void) *tensor = {known.type, tensor->layout, known.is_void};
      if (known.layout) tensor->layout = known.layout;
    }
    put(*argument, std::move(value), old != nullptr && old->given);
  }
}

bool Settings::has(std::string_view name) const {
  return std::ranges::any_of(entries_, [&](const Entry& each) { return each.argument->name() == name; });
}

bool Settings::has_word(std::string_view name, std::string_view word) const {
  const auto found = std::ranges::find(entries_, name, [](const Entry& each) { return each.argument->name(); });
  return found != entries_.end() && std::get<std::string_view>(found->value) == word;
}

Settings::Entry& Settings::entry(std::string_view name) {
  for (const auto& [other_name, argument] : aliases_)
    if (other_name == name) return entry(argument);
  for (Entry& each : entries_)
    if (each.argument->name() == name) return each;
  fail(Status::invalid_argument, "this operation has no argument --{}", name);
}

}  // namespace stiletto::profiler
