#include "gpu/groups.h"

#include <algorithm>

namespace stiletto::gpu {

std::string_view kind_name(Grouping kind) {
  if (kind == Grouping::row_labels) return "GroupKind::labels";
  return kind == Grouping::row_counts ? "GroupKind::counts" : "GroupKind::ends";
}

IndexArgument bind_indices(const void* data, const RowMap& indices) {
  return {data, indices.storage.row_stride, static_cast<u32>(indices.rows), indices.storage.type == DataType::s64};
}

GroupArguments bind_groups(const GroupTable& groups, std::int64_t entries, std::int64_t extent,
                           const Bindings& bindings) {
  const std::int64_t multiple = std::min(groups.multiple, std::max<std::int64_t>(extent, 1));
  return {.table = bind_indices(bindings.groups, {groups.storage, extent}),
          .scatter = groups.scatter ? bind_indices(bindings.scatter, *groups.scatter) : IndexArgument{},
          .entries = static_cast<u32>(entries),
          .multiple = static_cast<u32>(multiple),
          .count = static_cast<u32>(groups.kind == Grouping::row_labels ? divide_up(extent, multiple) : entries)};
}

}  // namespace stiletto::gpu
