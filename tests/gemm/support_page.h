#pragma once

#include <string>

namespace stiletto {

// The part of docs/support.md that follows from the planners: the table, its columns and its notes.
std::string support_table();

}  // namespace stiletto
