#pragma once

#include <cstdint>
#include <optional>

#include "exchange.h"
#include "stiletto/groups.h"

namespace stiletto::python {

// What `grouped_matmul` adds to a call.
struct CallGroups {
  // From the tuple of `split_groups` in _groups.py. Offsets run along K if B is a single matrix.
  CallGroups(Exchange& exchange, nb::handle arguments, const Array& b);

  // Throws unless the operands have the axes that this kind of groups asks for.
  std::int64_t count(const Array& a, const Array& b) const;

  Grouping kind;
  Array table;
  std::int64_t multiple, expected_rows;
  std::optional<Array> gather, scatter;
  std::optional<std::int64_t> scatter_rows;
};

}  // namespace stiletto::python
