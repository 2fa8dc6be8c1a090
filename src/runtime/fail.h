#pragma once

#include <fmt/core.h>

#include <utility>

#include "stiletto/error.h"

namespace stiletto {

template <class... Values>
[[noreturn]] void fail(Status status, fmt::format_string<Values...> message, Values&&... values) {
  throw Error(status, fmt::format(message, std::forward<Values>(values)...));
}

}  // namespace stiletto
