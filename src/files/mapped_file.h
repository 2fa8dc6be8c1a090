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

enum class Access { read, copy_on_write };

// The contents of a regular file, which are fetched from the disk only where they are touched.
SharedBytes map_file(const std::string& path, Access access = Access::read);

// Gives back the memory under a file that map_file mapped for reading. It can still be read.
void release_pages(const SharedBytes& file);

}  // namespace stiletto::files
