// How a run went as a whole.
#pragma once

namespace stiletto::profiler {

enum class Outcome { success, failure, nothing_ran };

}  // namespace stiletto::profiler
