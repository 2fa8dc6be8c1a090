#pragma once

#include <cstddef>
#include <memory>

namespace stiletto {

// Page-locked host memory, to which a GPU copies several times faster than to any other. Locking takes longer than a
// copy, so the process has one block, which is lent until the result's last owner ends. Null if it is in use, or if
// `bytes` is too large for it or too small to gain.
std::shared_ptr<void> borrow_staging_memory(int gpu, std::size_t bytes);

}  // namespace stiletto
