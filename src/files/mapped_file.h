#pragma once

#include <memory>
#include <string>
#include <string_view>

namespace stiletto::files {

// Bytes, and what keeps them alive.
struct SharedBytes {
  std::string_view bytes;
  std::shared_ptr<const void> owner = {};
};

// The contents of a regular file, which are fetched from the disk only where they are touched.
SharedBytes map_file(const std::string& path);

}  // namespace stiletto::files
