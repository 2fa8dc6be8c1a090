#pragma once

#include <cstdint>
#include <functional>

#include "runtime/compiler.h"
#include "stiletto/tensor.h"
#include "tensor/walk.cuh"

namespace stiletto {

// Orders the axes as the destination lies in memory, and joins those that follow each other on both sides.
Walk plan_walk(const Extents& shape, const Extents& from_strides, const Extents& to_strides);

// Throws Status::not_supported unless each element is one real code in whole bytes.
void check_walkable(DataType type);

// `count` elements along a walk's last axis.
struct Run {
  Offsets first, step;
  std::int64_t count = 0;
};

// Covers the walk with runs, on the CPU's threads.
void walk_on_host(const Walk& walk, const std::function<void(const Run&)>& visit);

// Runs a kernel that calls walk_in_grid on the default stream, and waits for it.
void walk_on_gpu(const Walk& walk, const KernelSource& source, int gpu, const void* argument);

// Exposed so that they can be compiled without a GPU.
KernelSource copy_kernel_source(int compute_capability);
KernelSource fill_kernel_source(int compute_capability);

}  // namespace stiletto
