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

// How the sum over K is shared among thread blocks. Every way adds its parts in a fixed order.
enum class SplitK {
  automatic,
  none,
  serial,    // The blocks of a cluster each take a slice, and add them up inside the kernel.
  parallel,  // Slices go to the workspace, and a second kernel adds them up.
  stream,    // Like `parallel`, but only for the tiles of the last wave, in even shares for all SMs.
};

struct PlanOptions {
  Backend backend = Backend::automatic;
  int gpu = 0;
  // Kernels occupy at most this many SMs, which leaves the others to communication. 0 means all.
  int sm_limit = 0;
  // Programmatic dependent launch: a kernel sets itself up while the previous one in its stream ends.
  bool pdl = true;
  // A promise that no work still running on the stream writes B's elements, so that a kernel may start to load them
  // before the previous one has ended.
  bool constant_weights = false;
  // Only plans of this kind are offered, and with at most this many equal slices unless that is 0; `stream` chooses
  // its own. Neither has any effect on the CPU.
  SplitK split_k = SplitK::automatic;
  int split_k_slices = 0;
  // The plan that `stiletto tune` stored for this problem, if there is one, comes before the planner's choice.
  bool tuned = true;
  // For a caller whose M keeps changing: the plan uses only kernels of a set of at most a dozen, which serves every M.
  bool any_m = false;
  bool operator==(const PlanOptions&) const = default;
};

// Shapes are {M, N, K}. What an engine does not have is 0.
struct KernelDescription {
  std::string engine;  // "hopper", "portable", "standalone", "cpu" or "reference".
  bool tensor_cores = false;
  std::array<int, 3> tile = {}, cluster = {}, warps = {}, instruction = {};
  int stages = 0;
  SplitK split_k = SplitK::none;
  int split_k_slices = 1;  // For `stream`, the most that one tile has.
  int shared_bytes = 0;
  double predicted_microseconds = 0;
  int min_compute_capability = 0, max_compute_capability = 0;
};

// A kernel, or a family of them, that cannot serve a problem.
struct Rejection {
  std::string name;
  std::string reason;
};

}  // namespace stiletto
