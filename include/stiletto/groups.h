// Products whose entries differ in size, as those of a mixture of experts do. The sizes lie in a tensor on the call's
// device, which the host never reads.
//
// A group is an entry of the batch that has only some of the rows, or sums over only some of K. So `batch_count` is the
// number of groups, E, and whatever has a batch axis, such as a bias of shape [E, 1, N], differs from group to group.
// Rows that belong to no group are left as they were. No content of the tensors below can cause an access out of
// bounds: an end counts as at least the one before it, and as at most the length of its axis.
#pragma once

#include <cstdint>
#include <optional>

#include "stiletto/data_type.h"

namespace stiletto {

enum class Grouping {
  // A is [M, K], B is [E, K, N] and D is [M, N]. Group g has the rows from groups[g - 1], or 0, up to groups[g].
  row_ends,
  // The same shapes. Each run of `multiple` rows belongs to the group that groups[its first row] names, if that exists.
  row_labels,
  // A is [E, M, K], B is [E, K, N] and D is [E, M, N]. Group g has the first groups[g] rows of its entry.
  row_counts,
  // A is [M, K], B is [K, N] and D is [E, M, N]. Group g sums from groups[g - 1], or 0, up to groups[g]. Its scale
  // blocks along K start anew, and follow those of the groups before it.
  depth_ends,
};

// An index for each of the M rows, into a matrix that has `rows` of them.
struct RowIndices {
  std::int64_t rows = 0;
  DataType type = DataType::s32;  // Or s64.
  bool operator==(const RowIndices&) const = default;
};

struct Groups {
  Grouping kind = Grouping::row_ends;
  DataType type = DataType::s32;  // Or s64.
  // Ends and counts are rounded up to a multiple of this, so that padding belongs to the group before it.
  std::int64_t multiple = 1;
  // Of a typical group, which helps to choose a plan. 0 means that the groups share all rows evenly, or are full.
  std::int64_t expected_rows = 0;
  // For row_ends and row_labels. Row i of the product reads row gather[i] of A and of its scales, or zeros if there is
  // no such row. It goes to row scatter[i] of every output that has M rows, or nowhere. No two may go to the same.
  std::optional<RowIndices> gather = {}, scatter = {};
  bool operator==(const Groups&) const = default;
};

}  // namespace stiletto
