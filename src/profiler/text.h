// The values of flags. Each reader takes all of its text or throws Status::invalid_argument.
#pragma once

#include <cstdint>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

namespace stiletto::profiler {

using Words = std::vector<std::string_view>;

// Pieces may be empty; blanks around them are dropped.
Words split(std::string_view text, char separator);
std::string join(const Words& words, std::string_view separator = ", ");

std::int64_t read_integer(std::string_view text, std::int64_t min = std::numeric_limits<std::int64_t>::min(),
                          std::int64_t max = std::numeric_limits<std::int64_t>::max());
double read_number(std::string_view text);  // Finite.
bool read_boolean(std::string_view text);

// The position of `text` among `choices`. A choice is its spellings joined by '|', the usual one first: "column|col|n".
std::size_t read_choice(std::string_view text, const Words& choices);
bool is_spelled(std::string_view text, std::string_view spellings);
std::string_view usual_spelling(std::string_view spellings);

// For what cutlass_profiler has and this program does not.
[[noreturn]] void refuse(std::string_view what);

}  // namespace stiletto::profiler
