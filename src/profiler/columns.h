// What reports say of a row's arguments and kernel, in cutlass_profiler's columns and spellings.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "profiler/options.h"
#include "profiler/results.h"

namespace stiletto::profiler {

struct Column {
  std::string_view title;
  std::string value;  // May be empty.
};

// The operation's arguments, then the 20 that describe a kernel.
Words column_titles(const OperationKind& operation);
std::vector<Column> columns_of(const ProblemResult& result, const Row& row);

// Flags for a POSIX shell that repeat this row and no other: the columns, then all else that shaped it.
std::vector<std::string> arguments_of(const Options& options, const ProblemResult& result, const Row& row);

// A whole command with those flags, which verifies the kernel again and does not time it.
std::string repeat_command(const Options& options, const ProblemResult& result, const Row& row);

}  // namespace stiletto::profiler
