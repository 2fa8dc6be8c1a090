#include "gpu/source_text.h"

#include <fmt/core.h>

namespace stiletto::gpu {

KernelSource assemble(const KernelText& text, int compute_capability) {
  std::string includes;
  for (const std::string_view header : text.headers) includes += fmt::format("#include \"gpu/kernels/{}\"\n", header);
  return {text.name,
          fmt::format(R"({}#include "numeric/elements.cuh"

using namespace stiletto;
using namespace stiletto::gpu;

struct Config {{
{}}};

extern "C" __global__ void __launch_bounds__({}) {}(const __grid_constant__ {} arguments) {{
  {};
}}
)",
                      includes, text.config, text.launch_bounds, text.name, text.argument_type, text.body),
          compute_capability};
}

}  // namespace stiletto::gpu
