#pragma once

#include "peers/peer.h"
#include "profiler/options.h"
#include "profiler/workload.h"

namespace stiletto::profiler {

// The peer's candidates, fastest first by a brief race unless nothing is timed. Throws as Peer::plan does.
peers::PeerGemm ranked_candidates(const peers::Peer& peer, const Workload& workload, const Options& options);

}  // namespace stiletto::profiler
