#pragma once

#include <cstdint>
#include <functional>

namespace stiletto {

// The cores that this process may use, or STILETTO_THREADS.
int thread_count();

// Calls task(0) to task(count - 1) on a pool of threads, this one included, and returns when all have ended. The first
// exception is thrown again here. It may be called from many threads, from inside a task, and after a fork.
void parallel_for(std::int64_t count, const std::function<void(std::int64_t)>& task);

}  // namespace stiletto
