#pragma once

#include <memory>

#include "peers/peer.h"
#include "profiler/options.h"
#include "profiler/results.h"
#include "profiler/workload.h"

namespace stiletto::profiler {

// A kernel that has been checked, and may be timed if its row says that it ran well.
struct Contender {
  Row row;
  std::shared_ptr<const Workload> own_workload = {};  // For a peer that solves a simpler problem.
  Launch launch = {};
};

// The peer's fastest right way to run the workload, or the nearest problem that it has. The products of a list run one
// after another. Throws Status::unavailable if the peer is not installed, or not for this device.
Contender enter_peer(const peers::Peer& peer, const Workload& workload, const Options& options);

}  // namespace stiletto::profiler
