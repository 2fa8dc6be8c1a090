// The few declarations of cuDNN 9's cudnn_graph.h that the peer needs. A test holds them against the real header.
#pragma once

#include <cstdint>

#include "stiletto/device.h"

struct cudnnContext;

namespace stiletto::peers::cudnn9 {

using Handle = cudnnContext*;

enum class Result : std::uint32_t { success = 0, bad_parameter = 2000, not_supported = 3000, internal_error = 4000 };
enum class ElementType : std::uint32_t { f32 = 0, f64 = 1, f16 = 2, bf16 = 9 };
enum class Mode : std::uint32_t { convolution = 0, cross_correlation = 1 };
enum class Heuristics : std::uint32_t { fallback = 2, fast = 3 };
enum class Note : std::uint32_t { tensor_cores = 0, narrows_inputs = 1, fft = 3, winograd = 5, count = 10 };

enum class Kind : std::uint32_t {
  convolution = 1,
  engine = 2,
  configuration = 3,
  heuristics = 4,
  plan = 5,
  forward = 10,
  weight_gradient = 11,
  data_gradient = 12,
  graph = 15,
  addresses = 16,
  tensor = 17
};

enum class ValueType : std::uint32_t {
  handle = 0,
  element_type = 1,
  integer = 3,
  f32 = 4,
  f64 = 5,
  address = 6,
  mode = 7,
  heuristics = 8,
  note = 11,
  descriptor = 15
};

enum class Attribute : std::uint32_t {
  sum_type = 100,
  mode = 101,
  dilations = 102,
  steps = 103,
  padding_after = 104,
  padding_before = 105,
  spatial_axes = 106,
  heuristics_mode = 200,
  heuristics_graph = 201,
  heuristics_results = 202,
  configuration_engine = 300,
  plan_handle = 400,
  plan_configuration = 401,
  plan_workspace_bytes = 402,
  // Each is followed by beta, the convolution, the filter, x and y, or their gradients.
  forward_alpha = 700,
  data_gradient_alpha = 706,
  weight_gradient_alpha = 712,
  graph_handle = 800,
  graph_operations = 801,
  tensor_alignment = 900,
  tensor_type = 901,
  tensor_shape = 902,
  tensor_strides = 903,
  tensor_name = 906,
  names = 1000,
  addresses = 1001,
  workspace = 1003,
  engine_notes = 1303
};

struct Api {
  const char* (*status_name)(Result);
  Result (*create)(Handle*);
  Result (*destroy)(Handle);
  Result (*set_stream)(Handle, Stream);
  Result (*create_descriptor)(Kind, void**);
  Result (*destroy_descriptor)(void*);
  Result (*set)(void* descriptor, Attribute, ValueType, std::int64_t count, const void* values);
  Result (*get)(void* descriptor, Attribute, ValueType, std::int64_t room, std::int64_t* count, void* values);
  Result (*finalize)(void* descriptor);
  Result (*execute)(Handle, void* plan, void* addresses);
};

}  // namespace stiletto::peers::cudnn9
