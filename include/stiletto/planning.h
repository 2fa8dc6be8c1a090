// What a caller may ask of the planner, and what it says about its choice.
#pragma once

#include <array>
#include <string>

namespace stiletto {

enum class Backend {
  automatic,  // For `gemm`, where the tensors live. For an Operation, the GPU if there is one.
  cuda,
  cpu,
  reference,  // Float64 from the definition. Slow; takes tensors on any device.
};

struct PlanOptions {
  Backend backend = Backend::automatic;
  int gpu = 0;
  // Kernels occupy at most this many SMs, which leaves the others to communication. 0 means all.
  int sm_limit = 0;
  // Programmatic dependent launch: a kernel sets itself up while the previous one in its stream ends.
  bool pdl = true;
  bool operator==(const PlanOptions&) const = default;
};

// Shapes are {M, N, K}. What an engine does not have is 0.
struct KernelDescription {
  std::string engine;  // "hopper", "portable", "cpu" or "reference".
  bool tensor_cores = false;
  std::array<int, 3> tile = {}, cluster = {}, warps = {}, instruction = {};
  int stages = 0;
  int min_compute_capability = 0, max_compute_capability = 0;
};

// A kernel, or a family of them, that cannot serve a problem.
struct Rejection {
  std::string name;
  std::string reason;
};

}  // namespace stiletto
