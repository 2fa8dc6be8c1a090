// From the tensors of a quantized weight, in the conventions of its format, to plain codes, scales and zero points.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "files/scaled_weights.h"
#include "stiletto/checkpoint.h"

namespace stiletto::files {

// A tensor on the host, on its way to the layout that the kernels read. Every part has the shape
// [entries, rows, columns], and the codes are contiguous along their rows.
struct Unpacked {
  std::string name;
  Extents shape;  // Its own, of any rank.
  OperandView parts = {};
  std::vector<std::int64_t> groups = {};  // The column of scales of each column, unless the block tells.
  bool is_offset = false;                 // The codes' type is signed, but each is stored plus half their range.
  bool is_mapped = true;                  // The codes lie in the file.
  std::vector<std::shared_ptr<const void>> owners = {};  // That of the codes comes first.
};

// Both leave the elements in the file where they can.
Unpacked unpack(const ModelFiles& model, const std::string& name, const ScaledWeight& weight);
Unpacked unpack(const ModelFiles& model, const std::string& name);

}  // namespace stiletto::files
