#include "profiler/names/name_words.h"

#include <algorithm>
#include <initializer_list>
#include <utility>

#include "numeric/types.h"
#include "profiler/text.h"

namespace stiletto::profiler {
namespace {

// The first of `endings` that the word has, or nothing.
std::string_view take_ending(std::string_view& word, std::initializer_list<std::string_view> endings) {
  for (const std::string_view ending : endings) {
    if (!word.ends_with(ending)) continue;
    word.remove_suffix(ending.size());
    return ending;
  }
  return {};
}

bool is_type_name(std::string_view word) {
  return is_spelled(word, "void|f8|f6|f4") ||
         std::ranges::any_of(type_rows, [&](const TypeRow& row) { return word == identifier_of(row.type); });
}

}  // namespace

bool NameWord::is(std::string_view keyword) const {
  constexpr std::size_t shortest_part = 4;
  if (text.size() < shortest_part) return text == keyword;
  return text == keyword || (is_open_after && keyword.starts_with(text)) || (is_open_before && keyword.ends_with(text));
}

std::vector<NameWord> words_of_name(std::string_view pattern) {
  std::vector<NameWord> words;
  std::size_t end = 0;
  for (std::size_t start = pattern.find_first_not_of("_*"); start != std::string_view::npos;
       start = pattern.find_first_not_of("_*", end)) {
    const std::string_view between = pattern.substr(end, start - end);
    end = std::min(pattern.find_first_of("_*", start), pattern.size());
    words.push_back({.text = pattern.substr(start, end - start),
                     .is_open_before = !between.ends_with('_'),
                     .is_open_after = !pattern.substr(end).starts_with('_'),
                     .follows = !words.empty() && between == "_",
                     .skips = between.size() > 2});
  }
  return words;
}

std::optional<CoreWord> read_core_word(const NameWord& word) {
  constexpr std::pair<std::string_view, std::string_view> letters[] = {
      {"h", "f16"}, {"s", "f32"}, {"d", "f64"}, {"i", "s32"}, {"c", "cf32"}, {"z", "cf64"}, {"gz", "cf64"}};
  std::string_view rest = word.text;
  CoreWord core;
  core.verb = take_ending(rest, {"spgemm", "gemm", "fprop", "dgrad", "wgrad", "fprop3d", "dgrad3d", "wgrad3d", "syrk",
                                 "herk", "syr2k", "her2k", "trmm", "symm", "hemm"});
  core.rounded_to = take_ending(rest, {"tf32", "bf16", "f16", "e4m3", "e5m2"});
  core.math = take_ending(rest, {"xor", "and", "fastaccum"});
  core.instruction = rest.substr(std::min(rest.find_first_of("0123456789"), rest.size()));
  rest.remove_suffix(core.instruction.size());
  for (const auto& [letter, type] : letters)
    if (rest == letter) core.sums = type;
  if (rest == "gz") core.math = "gaussian";
  if ((!rest.empty() && core.sums.empty()) || (!core.instruction.empty() && !is_shape_word(core.instruction)))
    return std::nullopt;
  if (core.verb.empty() && (core.sums.empty() || !word.is_open_after)) return std::nullopt;
  return core;
}

std::optional<TypeWord> read_type_word(std::string_view word) {
  TypeWord found;
  found.image_layout = take_ending(word, {"nhwc", "ndhwc"});
  found.type = word.substr(word.rfind('x') + 1);
  if (!is_type_name(found.type)) return std::nullopt;
  if (found.type.size() == word.size()) return found;

  word.remove_suffix(found.type.size() + 1);
  found.scale_type = take_ending(word, {"ue8m0", "ue4m3", "f32"});
  if (found.scale_type != "f32") return !found.scale_type.empty() && word.empty() ? std::optional(found) : std::nullopt;
  if (word.empty()) return found;
  const Words block = split(word, 'x');
  if (!is_shape_word(word) || block.size() > 2 || block.back().empty()) return std::nullopt;
  found.block_width = block.size() == 2 ? block.front() : "";
  found.block_depth = block.back();
  return found;
}

std::vector<LayoutLetter> read_layout_word(std::string_view word) {
  std::vector<LayoutLetter> letters;
  while (!word.empty()) {
    const char letter = word.front();
    const std::string_view group = word.substr(1, word.find_first_not_of("0123456789", 1) - 1);
    if (std::string_view("ntch").find(letter) == std::string_view::npos || letters.size() == 3 ||
        !is_spelled(group, "|2|4|16|32|64"))
      return {};
    const bool is_row_major = letter == 't' || letter == 'h';
    std::string layout = is_row_major ? "t" : "n";
    if (!group.empty()) layout.append("k").append(group);
    letters.push_back({std::move(layout), letter == 'c' || letter == 'h'});
    word.remove_prefix(1 + group.size());
  }
  return letters;
}

bool is_shape_word(std::string_view word) { return word.find_first_not_of("0123456789x") == std::string_view::npos; }

}  // namespace stiletto::profiler
