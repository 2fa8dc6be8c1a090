// The values of flags. Each reader takes all of its text or throws Status::invalid_argument.
#pragma once

#include <array>
#include <complex>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

#include "stiletto/planning.h"

namespace stiletto::profiler {

using Words = std::vector<std::string_view>;
using Shape = std::array<std::int64_t, 3>;  // M, N and K.

// Pieces may be empty; blanks around them are dropped.
Words split(std::string_view text, char separator);
std::string join(const Words& words, std::string_view separator = ", ");

std::int64_t read_integer(std::string_view text, std::int64_t min = std::numeric_limits<std::int64_t>::min(),
                          std::int64_t max = std::numeric_limits<std::int64_t>::max());
double read_number(std::string_view text);                        // Finite.
std::complex<double> read_complex_number(std::string_view text);  // "2", "1.5-2i"; finite.
Shape read_shape(std::string_view text);                          // "MxNxK"
bool read_boolean(std::string_view text);
Backend read_backend(std::string_view text);

// "--name=value", or a bare "--name".
struct FlagWord {
  explicit FlagWord(std::string_view word);

  // A bare switch is "true". Any other flag needs a value.
  std::string_view value(bool is_switch) const;

  std::string_view name, rest;
};

// Suggests the nearest of the `known` names, which like `name` have no dashes in front.
[[noreturn]] void reject_unknown_flag(std::string_view name, const Words& known);

// The position of `text` among `choices`. A choice is its spellings joined by '|', the usual one first: "column|col|n".
// As in cutlass_profiler, the text may stand in angle brackets.
std::size_t read_choice(std::string_view text, const Words& choices);
bool is_spelled(std::string_view text, std::string_view spellings);
std::string_view usual_spelling(std::string_view spellings);
bool is_listed(std::string_view name, std::string_view comma_list);

}  // namespace stiletto::profiler
