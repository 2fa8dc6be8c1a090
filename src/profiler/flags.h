// The flags that hold for a whole run. Those that describe a problem are in arguments.h.
#pragma once

#include <span>
#include <string_view>

#include "profiler/options.h"

namespace stiletto::profiler {

struct Flag {
  std::string_view spellings;
  std::string_view placeholder;  // Stands for the value in the help. Empty for a switch, which may be written bare.
  std::string_view help;
  void (*read)(std::string_view value, Options& options);
};

std::span<const Flag> all_flags();

// Whether cutlass_profiler knows a flag that this program does not.
bool is_lacking_flag(std::string_view name);

}  // namespace stiletto::profiler
