// The table of data types.
#pragma once

#include <span>
#include <string_view>

#include "numeric/formats.cuh"
#include "stiletto/data_type.h"

namespace stiletto {

struct TypeRow {
  DataType type;
  std::string_view name;        // As the command line prints it: "fe4m3".
  std::string_view identifier;  // As source code spells it: "e4m3".
  Format format;
};

// In the order of the enumeration.
std::span<const TypeRow> type_rows();

// Throws for a value outside the enumeration.
const TypeRow& row_of(DataType type);

inline const Format& format_of(DataType type) { return row_of(type).format; }

// The name in DataType, in `formats` and in `element`, for generated source and kernel names.
inline std::string_view identifier_of(DataType type) { return row_of(type).identifier; }

}  // namespace stiletto
