#pragma once

#include <gtest/gtest.h>

#include <initializer_list>
#include <string_view>

#include "stiletto/error.h"

namespace stiletto {

// Whether `call` throws an Error of this status, with all of these phrases in its message.
template <class Call>
testing::AssertionResult fails_with(Status status, std::initializer_list<std::string_view> phrases, const Call& call) {
  try {
    call();
  } catch (const Error& error) {
    const std::string_view message = error.what();
    if (error.status() != status)
      return testing::AssertionFailure() << "the status is " << static_cast<int>(error.status()) << ": " << message;
    for (const std::string_view phrase : phrases)
      if (message.find(phrase) == std::string_view::npos)
        return testing::AssertionFailure() << "'" << phrase << "' is not in: " << message;
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

}  // namespace stiletto
