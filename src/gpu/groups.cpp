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

PixelCounter count_positions(const Windows& windows) {
  const auto along = [&](int axis) {
    return Divisor(static_cast<u32>(std::max<std::int64_t>(windows.axes[axis].positions, 1)));
  };
  return {{along(0), along(1), along(2)}};
}

PixelCounter count_taps(const Windows& windows) {
  const auto along = [&](int axis) {
    return Divisor(static_cast<u32>(std::max<std::int64_t>(windows.axes[axis].taps, 1)));
  };
  return {{along(0), along(1), along(2)}};
}

SpreadArguments bind_spread(const Contraction& contraction) {
  const std::optional<Windows>& windows = contraction.a.windows ? contraction.a.windows : contraction.b.windows;
  if (!contraction.spread || !windows) return {};
  const auto& [per_image, per_position] = *contraction.spread;
  return {count_positions(*windows),
          static_cast<u32>(per_image),
          {static_cast<u32>(per_position[0]), static_cast<u32>(per_position[1]), static_cast<u32>(per_position[2])}};
}

}  // namespace stiletto::gpu
