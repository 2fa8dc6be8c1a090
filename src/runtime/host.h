// What the operating system grants this process. A container's limits count.
#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

namespace stiletto {

int host_core_count();
std::size_t host_memory_bytes();

// Nothing when the variable is unset or empty.
std::optional<std::string_view> environment_variable(const char* name);

}  // namespace stiletto
