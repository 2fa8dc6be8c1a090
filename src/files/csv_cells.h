// Numbers as people and spreadsheets write them: 1234.5, "1,234.5", 1.234,5 or 1 234,5.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace stiletto::files {

// Whether the cell is a name or a unit, rather than a number or what stands for a missing one.
bool is_label(std::string_view cell);

bool is_complex_number(std::string_view cell);

// The cell as parse_scalar reads it, if `decimal_mark` is '.' or ',' and the other one groups thousands. Nothing if its
// marks cannot mean that.
std::optional<std::string> plain_number(std::string_view cell, char decimal_mark);

}  // namespace stiletto::files
