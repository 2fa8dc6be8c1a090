// The flags that say where a sweep runs, and how it survives faults.
#pragma once

namespace stiletto::profiler {

struct RunFlags {};

}  // namespace stiletto::profiler
