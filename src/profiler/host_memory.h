#pragma once

#include <string_view>

namespace stiletto::profiler {

// Throws Status::out_of_memory unless the host has that much to spare now. Linux grants more than it has, and then
// kills a process, which need not be the one that asked. `purpose` continues "... are needed ".
void require_host_memory(double bytes, std::string_view purpose);

// From now on the process keeps up to a gigabyte that it frees. Checking a GPU's result takes buffers of a hundred
// megabytes, and fresh pages for each problem would cost more than the check.
void reuse_freed_host_memory();

}  // namespace stiletto::profiler
