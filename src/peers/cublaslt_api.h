// The few declarations of cublasLt.h that the peer needs. A test holds them against the real header.
#pragma once

#include <cstddef>
#include <cstdint>

#include "stiletto/device.h"

struct cublasLtContext;

namespace stiletto::peers::cublaslt {

using Handle = cublasLtContext*;
struct Descriptor;
struct MatrixLayout;
struct Preference;

enum class Result : std::uint32_t { success = 0, invalid_value = 7, architecture_mismatch = 8, not_supported = 15 };
enum class ElementType : std::uint32_t {
  f32 = 0,
  f64 = 1,
  f16 = 2,
  s8 = 3,
  cf32 = 4,
  cf64 = 5,
  s32 = 10,
  bf16 = 14,
  e4m3 = 28,
  e5m2 = 29
};
enum class ComputeType : std::uint32_t { f16 = 64, f32 = 68, f64 = 70, s32 = 72, tf32 = 77 };
enum class Transpose : std::uint32_t { no = 0, yes = 1, conjugated = 2 };
enum class ScaleMode : std::uint32_t { scalar = 0, outer_vector = 3, vector_128 = 4, block_128x128 = 5 };
enum class Epilogue : std::uint32_t { none = 1, relu = 2, bias = 4, relu_bias = 6, gelu = 32, gelu_bias = 36 };
enum class ReductionScheme : std::uint32_t { compute_type = 2, any = 7 };

// A comment gives the type of an attribute's value where its name does not.
enum class DescriptorAttribute : std::uint32_t {
  transpose_a = 3,
  transpose_b = 4,
  epilogue = 7,
  bias_pointer = 8,
  sm_count_target = 15,  // int32_t
  a_scale_pointer = 17,
  b_scale_pointer = 18,
  fast_accumulation = 25,  // int8_t
  bias_type = 26,
  a_scale_mode = 31,
  b_scale_mode = 32,
};

enum class LayoutAttribute : std::uint32_t {
  batch_count = 5,   // int32_t
  batch_stride = 6,  // int64_t, in elements
};

enum class PreferenceAttribute : std::uint32_t {
  max_workspace_bytes = 1,  // uint64_t
  reduction_schemes = 3,
};

struct Algorithm {
  std::uint64_t data[8];
};

struct Heuristic {
  Algorithm algorithm;
  std::size_t workspace_bytes;
  Result state;
  float waves;
  int reserved[4];
};

struct Api {
  const char* (*status_name)(Result);
  Result (*create)(Handle*);
  Result (*destroy)(Handle);
  Result (*create_descriptor)(Descriptor**, ComputeType, ElementType scalar_type);
  Result (*set_descriptor)(Descriptor*, DescriptorAttribute, const void* value, std::size_t bytes);
  Result (*destroy_descriptor)(Descriptor*);
  Result (*create_layout)(MatrixLayout**, ElementType, std::uint64_t rows, std::uint64_t columns, std::int64_t stride);
  Result (*set_layout)(MatrixLayout*, LayoutAttribute, const void* value, std::size_t bytes);
  Result (*destroy_layout)(MatrixLayout*);
  Result (*create_preference)(Preference**);
  Result (*set_preference)(Preference*, PreferenceAttribute, const void* value, std::size_t bytes);
  Result (*destroy_preference)(Preference*);
  Result (*heuristics)(Handle, Descriptor*, MatrixLayout* a, MatrixLayout* b, MatrixLayout* c, MatrixLayout* d,
                       Preference*, int wanted, Heuristic* results, int* found);
  Result (*matmul)(Handle, Descriptor*, const void* alpha, const void* a, MatrixLayout*, const void* b, MatrixLayout*,
                   const void* beta, const void* c, MatrixLayout*, void* d, MatrixLayout*, const Algorithm*,
                   void* workspace, std::size_t workspace_bytes, Stream);
};

// Opens the library at the first call. Throws Status::unavailable if it is not installed.
const Api& api();

// Throws Status::not_supported if the library refused `what`, and Status::device_failed for any other error.
void check(Result result, const char* what);

}  // namespace stiletto::peers::cublaslt
