// Compiling ahead, for a server that sees a new M with every request.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "stiletto/apply.h"
#include "stiletto/gemm.h"

namespace stiletto {

inline constexpr std::int64_t default_max_m = 8192;

// Compiles in parallel, and loads, the kernels of the same `gemm` or `apply` with any M from 1 to `max_m`. The tensors
// are examples of two rows or more, which are neither read nor written: later calls must have their types, layouts and
// alignment. Returns the number of kernels, which on the CPU is 0.
int warm_up(const OperandView& a, const OperandView& b, const TensorView& d, const GemmOptions& options = {},
            std::int64_t max_m = default_max_m);
int warm_up(std::string_view epilogue, const Inputs& inputs, const std::vector<TensorView>& outputs,
            const ApplyOptions& options = {}, std::int64_t max_m = default_max_m);

// In strict mode, whatever would compile a kernel throws Status::compilation_failed instead, on every thread. Kernels
// still load from the disk cache. It starts out as STILETTO_STRICT says. Returns the setting before.
bool set_strict(bool is_strict);

}  // namespace stiletto
