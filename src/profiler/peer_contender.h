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
  GemmProblem problem;      // What to verify it against,
  GemmArguments arguments;  // and the part of the workload's first copy that this problem names.
};

enum class PeerEpilogue { fused, left_out };

// The fastest of the peer's candidates in a brief race, or its first if nothing is timed. Throws as Peer::plan does.
PeerContender peer_contender(const peers::Peer& peer, const Workload& workload, PeerEpilogue epilogue,
                             const Options& options);

}  // namespace stiletto::profiler
