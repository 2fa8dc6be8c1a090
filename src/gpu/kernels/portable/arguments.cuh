// What the portable kernels are launched with. Shared by host and device.
#pragma once

#include "gpu/kernels/arguments.cuh"

namespace stiletto::gpu {

struct PortableOperand {
  Strided elements, scales;
};

template <int Inputs>
struct PortableArguments {
  PortableOperand a, b;
  i64 batch_count, k;
  EpilogueArguments<Inputs> epilogue;
};

}  // namespace stiletto::gpu
