#pragma once

#include <string>

#include "peers/peer.h"
#include "profiler/options.h"
#include "profiler/timing.h"
#include "profiler/workload.h"

namespace stiletto::profiler {

struct PeerContender {
  std::string name;
  Launch launch;
  GemmProblem problem;  // What to verify it against.
};

// The fastest of the peer's candidates in a brief race, or its first if nothing is timed. Throws as Peer::plan does.
PeerContender peer_contender(const peers::Peer& peer, const Workload& workload, const Options& options);

}  // namespace stiletto::profiler
