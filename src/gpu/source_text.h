// The parts of a kernel's source that every engine generates alike.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

#include "runtime/compiler.h"

namespace stiletto::gpu {

struct KernelText {
  std::string name;
  std::initializer_list<std::string_view> headers;  // In gpu/kernels/.
  std::string config;                               // The members of `struct Config`, which include `Arguments`.
  std::string launch_bounds;
  std::string body;  // One statement, which sees `arguments`.
  std::string_view argument_type = "Config::Arguments";
};

KernelSource assemble(const KernelText& text, int compute_capability);

}  // namespace stiletto::gpu
