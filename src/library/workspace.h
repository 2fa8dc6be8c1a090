// Plans want their workspace to start on 256 bytes, and a caller's may start anywhere.
#pragma once

#include <cstddef>

#include "runtime/memory.h"
#include "stiletto/arguments.h"

namespace stiletto {

inline constexpr std::size_t workspace_alignment = 256;

// What to ask of a caller for a plan that needs `bytes`.
std::size_t with_slack(std::size_t bytes);

// Where those bytes begin; null if there are none. The slack is demanded even where this address needs none of it, so
// that a size which works once works always.
void* aligned_start(Workspace workspace, std::size_t bytes);

// Calls `use` with the start of that many bytes: the caller's, or if there are none, some allocated in stream order.
template <class Use>
void with_workspace(Workspace workspace, std::size_t bytes, Device device, Stream stream, const Use& use) {
  if (workspace.data != nullptr || workspace.bytes != 0 || bytes == 0) {
    use(aligned_start(workspace, bytes));
  } else {
    use(allocate_in_stream(device, bytes, stream).get());
  }
}

}  // namespace stiletto
