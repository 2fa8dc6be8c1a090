// The parts of a kernel's source that every engine generates alike. Nothing that a user typed reaches that source:
// inputs go by their position, and constants by their bits.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>

#include "problem/contraction.h"
#include "runtime/compiler.h"

namespace stiletto::gpu {

// A number format as PTX spells it, and its device type.
std::string_view ptx_name(DataType type);
std::string element_name(DataType type);

// `struct Epilogue`, whose `apply` takes the sums of a Fragment to its results.
std::string epilogue_struct(const Contraction& contraction);

// How many inputs the kernel's arguments have room for.
int input_slots(const Contraction& contraction);

struct KernelText {
  std::string name;
  std::initializer_list<std::string_view> headers;  // In gpu/kernels/.
  std::string config;                               // The members of `struct Config`, which include `Arguments`.
  std::string launch_bounds;
  std::string body;  // One statement, which sees `arguments`.
};

KernelSource assemble(const KernelText& text, int compute_capability);

}  // namespace stiletto::gpu
