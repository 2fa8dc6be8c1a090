#include "library/workspace.h"

#include <memory>

#include "runtime/fail.h"

namespace stiletto {

std::size_t with_slack(std::size_t bytes) { return bytes == 0 ? 0 : bytes + workspace_alignment; }

void* aligned_start(Workspace workspace, std::size_t bytes) {
  if (workspace.data == nullptr && workspace.bytes != 0)
    fail(Status::invalid_argument,
         "gemm: the workspace has {} bytes, but its data is null; point it at memory, or pass none", workspace.bytes);
  if (workspace.bytes < with_slack(bytes))
    fail(Status::invalid_argument,
         "gemm: the workspace has {} bytes, but these arguments need {}; ask workspace_bytes(arguments), or pass none",
         workspace.bytes, with_slack(bytes));
  return bytes == 0 ? nullptr : std::align(workspace_alignment, bytes, workspace.data, workspace.bytes);
}

}  // namespace stiletto
