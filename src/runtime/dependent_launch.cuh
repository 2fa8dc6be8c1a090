#pragma once

namespace stiletto {

// Under programmatic dependent launch a kernel starts before the previous one has ended. Every thread calls this before
// it reads or writes global memory. Its loads must be plain ones: __ldg and __restrict__ let them move above the wait.
inline void wait_for_previous_kernel() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

// Lets the next kernel's blocks take whatever room there is, and set themselves up. It publishes nothing.
inline void let_next_kernel_start() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
}

}  // namespace stiletto
