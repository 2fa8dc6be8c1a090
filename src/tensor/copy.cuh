#pragma once

#include "numeric/codes.cuh"
#include "tensor/walk.cuh"

namespace stiletto {

struct CopyArguments {
  const void* from;
  void* to;
  int bits;
  Walk walk;

  void copy_element(Offsets offsets) const { store_code(bits, to, offsets.to, load_code(bits, from, offsets.from)); }
};

}  // namespace stiletto
