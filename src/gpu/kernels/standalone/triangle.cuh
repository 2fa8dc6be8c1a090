// Stores to one triangle of an output, whose diagonal has 2^shift columns in each row.
#pragma once

#include "gpu/kernels/standalone/access.cuh"

namespace stiletto::gpu::standalone {

template <bool is_lower, int shift>
struct WrittenTriangle {
  static bool holds(i64 row, i64 column) { return is_lower ? column >> shift <= row : column >> shift >= row; }

  // Whether it has any element of a team's tile.
  template <class Team>
  static bool meets(const Team& team, i64 segment_columns) {
    const i64 first = team.segment * segment_columns;
    return is_lower ? holds(team.end_row - 1, first) : holds(team.first_row, first + segment_columns - 1);
  }

  template <Format format, Access access, class Column>
  static __forceinline__ void store(i64 row, const Line<format.bits, Column>& line, Column column,
                                    const Packet<format.bits, access.count>& codes) {
    const bool holds_first = holds(row, column), holds_last = holds(row, static_cast<i64>(column) + access.count - 1);
    if (holds_first && holds_last) return store_packet<format, access>(line, column, codes);
    if (!holds_first && !holds_last) return;
#pragma unroll
    for (int i = 0; i < access.count; ++i)
      if (column + i < line.width && holds(row, static_cast<i64>(column) + i))
        line.store(line.index(static_cast<i64>(column) + i, access.unit > 0), codes.code(i));
  }
};

}  // namespace stiletto::gpu::standalone
