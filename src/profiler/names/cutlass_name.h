// What the name of a CUTLASS kernel asks for, or a pattern that would match some.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace stiletto::profiler {

// Values are written as on the command line. What is empty is left open.
struct CutlassName {
  enum Place { a, b, sums, c, d };

  std::string_view operation;
  std::vector<std::string_view> other_operations;  // Whose kernels' names the pattern would match as well.
  std::array<std::string, 5> types;                // By Place. That of A may be a comma list.
  std::array<std::string, 5> layouts;
  std::map<std::string_view, std::string> arguments;
  // Tiles, schedules and alignments, which tell apart kernels of one problem. Stiletto's planner makes those choices.
  std::vector<std::string> details;
};

// Nothing if CUTLASS has no such words, or if the pattern describes a tiling just as Stiletto's own names do.
std::optional<CutlassName> read_cutlass_name(std::string_view pattern);

}  // namespace stiletto::profiler
