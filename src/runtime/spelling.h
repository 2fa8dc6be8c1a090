// Suggestions for misspelled names.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace stiletto {

// The known name that is the fewest edits from `word`, if one is near enough to be what was meant. Case is ignored, and
// swapping two neighbours is one edit. Of equally near names the first wins.
std::optional<std::string_view> nearest_spelling(std::string_view word, const std::vector<std::string_view>& known);

// "; did you mean 'gelu'?", to end a message with. Empty if no name is near.
std::string did_you_mean(std::string_view word, const std::vector<std::string_view>& known);

}  // namespace stiletto
