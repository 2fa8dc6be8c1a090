#pragma once

#include <fmt/core.h>

#include <string_view>
#include <utility>

namespace stiletto::epilogue {

// Throws Status::invalid_argument with the line and column of `place`, which is a part of `text`, and a caret under it.
[[noreturn]] void throw_at(std::string_view text, std::string_view place, std::string_view message);

template <class... Values>
[[noreturn]] void fail_at(std::string_view text, std::string_view place, fmt::format_string<Values...> message,
                          Values&&... values) {
  throw_at(text, place, fmt::format(message, std::forward<Values>(values)...));
}

// The user's text, as a scope sees it. A fault inside a function's definition is shown at the call that led there.
struct Source {
  std::string_view text;
  std::string_view call = {};

  template <class... Values>
  [[noreturn]] void fail(std::string_view place, fmt::format_string<Values...> message, Values&&... values) const {
    fail_at(text, call.empty() ? place : call, message, std::forward<Values>(values)...);
  }
};

}  // namespace stiletto::epilogue
