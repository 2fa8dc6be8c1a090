#include "runtime/stream.h"

#include "runtime/device.h"
#include "runtime/driver.h"
#include "runtime/fail.h"
#include "runtime/ownership.h"

namespace stiletto {
namespace {

using cuda::driver;

std::shared_ptr<CUevent_st> make_event(int gpu) {
  CUevent_st* event = nullptr;
  driver().cuEventCreate(&event, 0);
  return own_on_gpu(gpu, event, driver().cuEventDestroy);
}

std::shared_ptr<CUgraph_st> capture(int gpu, Stream stream, const std::function<void()>& enqueue) {
  CUgraph_st* graph = nullptr;
  driver().cuStreamBeginCapture(stream, cuda::CaptureMode::this_thread);
  try {
    enqueue();
  } catch (...) {
    // The stream is of no use until its capture has ended.
    if (driver().cuStreamEndCapture.unchecked(stream, &graph) == cuda::Result::success)
      driver().cuGraphDestroy.unchecked(graph);
    throw;
  }
  driver().cuStreamEndCapture(stream, &graph);
  return own_on_gpu(gpu, graph, driver().cuGraphDestroy);
}

}  // namespace

std::shared_ptr<CUstream_st> make_stream(int gpu) {
  const GpuScope scope(gpu);
  Stream stream = nullptr;
  driver().cuStreamCreate(&stream, cuda::non_blocking_stream);
  return own_on_gpu(gpu, stream, driver().cuStreamDestroy);
}

CapturedGraph::CapturedGraph(int gpu, Stream stream, const std::function<void()>& enqueue) : gpu_(gpu) {
  if (stream == nullptr) fail(Status::invalid_argument, "the default stream cannot be captured; use make_stream");
  const GpuScope scope(gpu);
  CUgraphExec_st* executable = nullptr;
  driver().cuGraphInstantiateWithFlags(&executable, capture(gpu, stream, enqueue).get(), 0);
  graph_ = own_on_gpu(gpu, executable, driver().cuGraphExecDestroy);
}

void CapturedGraph::replay(Stream stream) const {
  const GpuScope scope(gpu_);
  driver().cuGraphLaunch(graph_.get(), stream);
}

double measure_seconds(int gpu, Stream stream, const std::function<void()>& enqueue) {
  const GpuScope scope(gpu);
  const auto start = make_event(gpu);
  const auto stop = make_event(gpu);
  driver().cuEventRecord(start.get(), stream);
  enqueue();
  driver().cuEventRecord(stop.get(), stream);
  driver().cuEventSynchronize(stop.get());
  float milliseconds = 0;
  driver().cuEventElapsedTime(&milliseconds, start.get(), stop.get());
  return milliseconds * 1e-3;
}

}  // namespace stiletto
