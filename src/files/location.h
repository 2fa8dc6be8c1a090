#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "runtime/fail.h"

namespace stiletto::files {

enum class FileFormat { npy, safetensors, csv, tsv };

inline constexpr std::string_view known_extensions = ".npy, .safetensors, .csv, .tsv";

struct Location {
  std::string path;
  FileFormat format;
  std::string name = {};  // Empty if none was given.

  bool is_text() const { return format == FileFormat::csv || format == FileFormat::tsv; }
};

// "PATH" or "PATH.safetensors:NAME", with the extension in any case. For other text the first gives nothing, and the
// second throws.
std::optional<Location> as_location(std::string_view text);
Location parse_location(std::string_view text);

// Opens the messages of what `work` throws with the file's path.
template <class Work>
auto about(const std::string& path, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    fail(error.status(), "{}: {}", path, error.what());
  }
}

}  // namespace stiletto::files
