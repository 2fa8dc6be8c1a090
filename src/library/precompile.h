// Compiling ahead, for sweeps: one kernel after another would leave all cores but one idle.
#pragma once

#include <span>

#include "stiletto/operation.h"

namespace stiletto {

// Puts the kernels of all the operations in the disk cache, compiling the missing ones on all cores.
void precompile(std::span<const Operation> operations);

// The same for the kernels that operations[i].run(arguments[i]) would use, which strides and alignment may change.
void precompile(std::span<const Operation> operations, std::span<const GemmArguments> arguments);

}  // namespace stiletto
