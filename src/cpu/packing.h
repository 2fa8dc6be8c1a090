// Packing decodes and scales a block of an operand once, into the words that a micro-kernel reads many times.
#pragma once

#include "cpu/operand.h"

namespace stiletto::cpu {

// `depth` counts values, which fill at most block_depth words. The last word is padded with zeros.
template <class Word>
struct Packer {
  // Leaves rows that lie packed_row_pitch apart.
  void pack_rows(const Factor& from, Range rows, Range depth, Word* to) const;

  // Makes up to max_value_columns rows the columns of panels, which follow each other. The last is padded with zeros.
  void pack_panels(const Factor& from, Range rows, Range depth, Word* to) const;

  const Kernels& kernels;
  const Microkernel<Word>& microkernel;
};

}  // namespace stiletto::cpu
