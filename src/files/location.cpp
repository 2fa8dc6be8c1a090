#include "files/location.h"

#include <utility>

#include "numeric/names.h"
#include "runtime/characters.h"

namespace stiletto::files {

std::optional<Location> as_location(std::string_view text) {
  constexpr std::string_view safetensors = ".safetensors";
  constexpr std::pair<std::string_view, FileFormat> extensions[] = {{".npy", FileFormat::npy},
                                                                    {safetensors, FileFormat::safetensors},
                                                                    {".csv", FileFormat::csv},
                                                                    {".tsv", FileFormat::tsv}};
  const std::string lower = lower_case(text);
  // Paths and names may both have colons, so only one that follows the extension divides them.
  if (const std::size_t start = lower.find(std::string(safetensors) + ':'); start != std::string::npos) {
    const std::size_t colon = start + safetensors.size();
    return Location{std::string(text.substr(0, colon)), FileFormat::safetensors, std::string(text.substr(colon + 1))};
  }
  for (const auto& [extension, format] : extensions)
    if (lower.ends_with(extension)) return Location{std::string(text), format};
  return std::nullopt;
}

Location parse_location(std::string_view text) {
  const std::optional<Location> location = as_location(text);
  if (!location)
    fail(Status::invalid_argument, "'{}' has no known format; end it in one of {}", text, known_extensions);
  return *location;
}

}  // namespace stiletto::files
