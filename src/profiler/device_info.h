#pragma once

namespace stiletto::profiler {

// The table of --device-info.
void print_device_info();

}  // namespace stiletto::profiler
