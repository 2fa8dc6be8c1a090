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

// What a header says of a tensor whose bytes need not exist yet.
struct TensorEntry {
  std::string dtype;
  std::vector<std::int64_t> shape;
  std::size_t bytes = 0;
};

struct SafetensorsLayout {
  std::string header;                          // With its length in front.
  std::map<std::string, std::size_t> offsets;  // From the start of the file.
  std::size_t file_bytes = 0;
};

SafetensorsLayout lay_out_safetensors(const std::map<std::string, TensorEntry>& entries,
                                      const std::map<std::string, std::string>& metadata);

// Lets go of each tensor once it is copied, so that a large file is in memory only once.
std::string format_safetensors(Safetensors contents);

}  // namespace stiletto::files
