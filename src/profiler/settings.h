#pragma once

#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "profiler/arguments.h"

namespace stiletto::profiler {

// One value for each argument of an operation, in the operation's order, then any tile arguments that have one.
class Settings {
 public:
  struct Entry {
    const Argument* argument;
    Value value;
    bool given;
  };

  explicit Settings(std::vector<Entry> entries = {}) : entries_(std::move(entries)) {}

  const std::vector<Entry>& entries() const { return entries_; }
  const auto& aliases() const { return aliases_; }

  const Entry* find(const Argument& argument) const;  // Null if there is none.
  bool has(std::string_view name) const;
  bool has_word(std::string_view name, std::string_view word) const;
  // Lets `name` stand for `argument` below, as A does for a convolution's Activation.
  void alias(std::string_view name, std::string_view argument) { aliases_.emplace_back(name, argument); }

  void put(const Argument& argument, Value value, bool given);
  void put_shape(const Shape& shape);
  // These values do not count as given. Of a tensor they fill in only what is still open.
  void imply(const Assignments& assignments);

  // These throw if the operation has no such argument.
  template <class Type>
  Type& get(std::string_view name) {
    return std::get<Type>(entry(name).value);
  }
  const Value& value(std::string_view name) { return entry(name).value; }
  std::int64_t integer(std::string_view name) { return get<std::int64_t>(name); }
  std::string_view word(std::string_view name) { return get<std::string_view>(name); }
  // For an argument whose choices are in the order of an enumeration.
  template <class Enumeration>
  Enumeration choice(std::string_view name) {
    return static_cast<Enumeration>(read_choice(word(name), entry(name).argument->choices));
  }
  bool is_given(std::string_view name) { return entry(name).given; }
  void set(std::string_view name, Value value) { entry(name).value = std::move(value); }

 private:
  Entry& entry(std::string_view name);

  std::vector<Entry> entries_;
  std::vector<std::pair<std::string_view, std::string_view>> aliases_;
};

}  // namespace stiletto::profiler
