#include "profiler/peer_contender.h"

#include <algorithm>

#include "profiler/race.h"
#include "runtime/fail.h"

namespace stiletto::profiler {

PeerContender peer_contender(const peers::Peer& peer, const Workload& workload, const Options& options) {
  if (workload.work().is_list()) fail(Status::not_supported, "{} is not compared on lists of products", peer.name);
  const peers::PeerGemm gemm = peer.plan(workload.problem(), workload.copies(), options.planning.sm_limit);
  std::vector<Launch> launches(gemm.candidates.size());
  std::ranges::transform(gemm.candidates, launches.begin(), &peers::Candidate::launch);
  const peers::Candidate& winner =
      gemm.candidates[options.times() ? race(launches, workload, options.timing()).front() : 0];
  return {winner.name, winner.launch, gemm.problem};
}

}  // namespace stiletto::profiler
