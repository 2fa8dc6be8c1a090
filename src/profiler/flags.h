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

std::span<const Flag> selection_flags();
std::span<const Flag> measurement_flags();
std::span<const Flag> report_flags();
std::span<const Flag> run_flags();
std::span<const Flag> all_flags();

// Each throws for flags that cannot go together, once all words are read.
void check_selection_flags(const Options& options);
void check_measurement_flags(const Options& options);
void check_report_flags(const Options& options);
void check_run_flags(const Options& options);

inline int read_count(std::string_view text, int max = 1'000'000) {
  return static_cast<int>(read_integer(text, 0, max));
}

template <auto Switch>
void read_switch(std::string_view text, Options& options) {
  options.*Switch = read_boolean(text);
}

struct ObsoleteFlag {
  std::string_view name, successor;  // There may be none.
};

// Null if the name is not that of one.
const ObsoleteFlag* find_obsolete_flag(std::string_view name);

}  // namespace stiletto::profiler
