#pragma once

#include <string>
#include <string_view>

#include "stiletto/tensor.h"

namespace stiletto::files {

// {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
struct NpyHeader {
  std::string_view descriptor;
  bool fortran_order = false;
  Extents shape = {};
};

// The descriptor points into `text`.
NpyHeader parse_npy_header(std::string_view text);
std::string to_string(const NpyHeader& header);

}  // namespace stiletto::files
