// The PTX that only the portable kernel uses. All of it exists from sm_80 on.
#pragma once

#include "gpu/kernels/codes.cuh"
#include "gpu/kernels/ptx.cuh"

namespace stiletto::gpu::portable {

// ---- Copies into shared memory

// Writes zeros, and reads nothing, unless the bytes are `present`. Only 16 of them can bypass L1.
template <int Bytes>
void copy_async(u32 to, const void* from, bool present) {
  if constexpr (Bytes == 16)
    asm volatile("{.reg .pred p; setp.eq.b32 p, %2, 0; cp.async.cg.shared.global.L2::128B [%0], [%1], 16, p;}"
                 :
                 : "r"(to), "l"(from), "r"(int{present})
                 : "memory");
  else
    asm volatile("{.reg .pred p; setp.eq.b32 p, %2, 0; cp.async.ca.shared.global.L2::128B [%0], [%1], %3, p;}"
                 :
                 : "r"(to), "l"(from), "r"(int{present}), "n"(Bytes)
                 : "memory");
}

// Fills 16 bytes, of which only the first `bytes` are read and the rest are zeros.
inline void copy_start_async(u32 to, const void* from, u32 bytes) {
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(to), "l"(from), "r"(bytes) : "memory");
}

inline void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

// Returns when all but the last `Pending` groups of this thread's copies have arrived.
template <int Pending>
void wait_for_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
}

inline void load_matrices_transposed(u32 line, u32& first, u32& second, u32& third, u32& fourth) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
               : "=r"(first), "=r"(second), "=r"(third), "=r"(fourth)
               : "r"(line)
               : "memory");
}

// ---- Arithmetic

// The later name promises that positions rise, without which the instruction is slow from Hopper on.
#if __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1205
#define STILETTO_SPARSE_MMA "mma.sp::ordered_metadata"
#else
#define STILETTO_SPARSE_MMA "mma.sp"
#endif

// To nearest. Before sm_90 the only instruction takes ties away from zero.
inline u32 round_to_tf32(u32 single) {
  u32 rounded;
#if __CUDA_ARCH__ >= 900
  asm("cvt.rn.tf32.f32 %0, %1;" : "=r"(rounded) : "f"(__uint_as_float(single)));
#else
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(rounded) : "f"(__uint_as_float(single)));
#endif
  return rounded;
}

// Adds a product of 16 x 4 by 4 x 8 doubles. The instructions for all other types differ only in their names, and the
// kernel's source spells them out with the same parameters.
inline void multiply_doubles(double (&sums)[4], const u64* upper, const u64* lower, const u64* right) {
  const double a[2] = {__longlong_as_double(*upper), __longlong_as_double(*lower)}, b = __longlong_as_double(*right);
#if __CUDA_ARCH__ >= 900
  asm("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
      : "+d"(sums[0]), "+d"(sums[1]), "+d"(sums[2]), "+d"(sums[3])
      : "d"(a[0]), "d"(a[1]), "d"(b));
#else
#pragma unroll
  for (int half = 0; half < 2; ++half)
    asm("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%2}, {%3}, {%0, %1};"
        : "+d"(sums[2 * half]), "+d"(sums[2 * half + 1])
        : "d"(a[half]), "d"(b));
#endif
}

}  // namespace stiletto::gpu::portable
