// Streams and graphs of our own, for timing and for tests.
#pragma once

#include <functional>
#include <memory>

#include "stiletto/device.h"

struct CUgraphExec_st;

namespace stiletto {

// A stream that does not synchronise with the default one. It is destroyed with its last owner.
std::shared_ptr<CUstream_st> make_stream(int gpu);

// The work that `enqueue` puts on `stream`, recorded once as a CUDA graph.
class CapturedGraph {
 public:
  CapturedGraph(int gpu, Stream stream, const std::function<void()>& enqueue);

  void replay(Stream stream) const;

 private:
  int gpu_;
  std::shared_ptr<CUgraphExec_st> graph_;
};

// The GPU's time between two events, placed on `stream` before and after `enqueue`. Waits for the second.
double measure_seconds(int gpu, Stream stream, const std::function<void()>& enqueue);

}  // namespace stiletto
