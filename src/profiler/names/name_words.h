// The words of CUTLASS's kernel names, each by itself.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace stiletto::profiler {

// What lies between underscores and stars.
struct NameWord {
  std::string_view text;
  bool is_open_before = false, is_open_after = false;  // Beside a star or an end, so perhaps part of a longer word.
  bool follows = false;                                // Only an underscore parts it from the word before.
  bool skips = false;                                  // "_*_" does.

  // Also if it is enough of the keyword's start or end.
  bool is(std::string_view keyword) const;
};

std::vector<NameWord> words_of_name(std::string_view pattern);

// "s16816gemm", "gz884herk", "s64x128x8tf32gemm", or the start of one.
struct CoreWord {
  std::string_view sums, instruction, math, rounded_to, verb;
};
std::optional<CoreWord> read_core_word(const NameWord& word);

// "e4m3", "void", "f16nhwc", "ue8m0xe2m1" or "1x128f32xe4m3".
struct TypeWord {
  std::string_view type, image_layout, scale_type, block_width, block_depth;
};
std::optional<TypeWord> read_type_word(std::string_view word);

// One letter of "tnn" or "n32t32".
struct LayoutLetter {
  std::string layout;
  bool is_conjugated;
};
// Empty if the word is something else.
std::vector<LayoutLetter> read_layout_word(std::string_view word);

// "128x128x64", "32x3" or "0".
bool is_shape_word(std::string_view word);

}  // namespace stiletto::profiler
