#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "stiletto/data_type.h"

namespace stiletto {

// What a command line may say where it chooses among types: one type, all floats of a width ("f8", "f6", "f4"),
// the absence of a tensor ("void"), or any of these ("unknown", "*"). Only the first kind is a DataType.
class TypeSelector {
 public:
  TypeSelector() = default;  // Any.
  TypeSelector(DataType type) : name_(name_of(type)) {}

  // Throws for an unknown name.
  static TypeSelector parse(std::string_view name);

  // The spelling that reports print.
  std::string_view name() const { return name_; }

  // Nothing stands for an absent tensor.
  bool matches(std::optional<DataType> type) const;

  bool operator==(const TypeSelector&) const = default;

 private:
  std::string_view name_ = "unknown";
};

// Whether a command line leaves a choice open with this name, such as "*".
bool means_any(std::string_view name);

}  // namespace stiletto
