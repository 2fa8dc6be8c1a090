#pragma once

#include <memory>

#include "runtime/device.h"
#include "runtime/driver.h"
#include "stiletto/error.h"

namespace stiletto {

// Shared ownership of something that the driver made on `gpu`. The last owner calls `release(handle)`, on whichever
// thread it is, and even while a graph is being captured.
template <class Handle, class Release>
std::shared_ptr<Handle> own_on_gpu(int gpu, Handle* handle, const Release& release) {
  return {handle, [gpu, release](Handle* owned) {
            try {
              const GpuScope scope(gpu);
              const cuda::RelaxedCapture relaxed;
              release(owned);
            } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
              // The context has failed, or the process is ending: either way the driver frees everything.
            }
          }};
}

}  // namespace stiletto
