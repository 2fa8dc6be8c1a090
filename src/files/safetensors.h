// The safetensors format: the header's length in 8 bytes, the header in JSON, and the tensors' bytes without gaps.
// Types are only names here, so a tensor that Stiletto cannot read can still be kept.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "files/mapped_file.h"

namespace stiletto::files {

inline constexpr std::size_t max_safetensors_header_bytes = 100'000'000;  // As in the format's own library.
inline constexpr std::size_t max_stored_rank = 64;                        // As in NumPy.

struct StoredTensor {
  std::string dtype;
  std::vector<std::int64_t> shape;
  SharedBytes data;
};

struct Safetensors {
  std::map<std::string, StoredTensor> tensors;
  std::map<std::string, std::string> metadata;
};

// Touches only the header. The tensors point into `file`.
Safetensors parse_safetensors(const SharedBytes& file);

// Lets go of each tensor once it is copied, so that a large file is in memory only once.
std::string format_safetensors(Safetensors contents);

}  // namespace stiletto::files
