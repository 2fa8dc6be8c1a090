// Cuts, sorts and stacks weights into the layout that the kernels read in place:
//
//   codes                 rows that start on 16 bytes, with the columns that share a scale side by side
//   scales, zero points   columns that start on 16 bytes, so that those of neighbouring rows are contiguous
//
// Blocks have one size and start at the edge. So where a shard cuts one, or groups differ in size, they are refined to
// the largest size that fits every boundary, and the scales are repeated.
#pragma once

#include <span>

#include "files/unpacking.h"
#include "stiletto/checkpoint.h"

namespace stiletto::files {

// On the host. With `stacks` the result has a new first axis; without, there is one tensor.
CheckpointTensor arrange(std::span<const Unpacked> tensors, const Shard& shard, bool stacks);

}  // namespace stiletto::files
