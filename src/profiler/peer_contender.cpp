#include "profiler/peer_contender.h"

#include <algorithm>

#include "profiler/race.h"
#include "runtime/fail.h"

namespace stiletto::profiler {

peers::PeerGemm ranked_candidates(const peers::Peer& peer, const Workload& workload, const Options& options) {
  if (workload.work().is_list()) fail(Status::not_supported, "{} is not compared on lists of products", peer.name);
  peers::PeerGemm gemm = peer.plan(workload.problem(), workload.copies(), options.planning.sm_limit);
  if (!options.times()) return gemm;
  std::vector<Launch> launches(gemm.candidates.size());
  std::ranges::transform(gemm.candidates, launches.begin(), &peers::Candidate::launch);
  peers::PeerGemm ranked = {gemm.problem, {}};
  for (const std::size_t position : race(launches, workload, options.timing()))
    ranked.candidates.push_back(gemm.candidates[position]);
  return ranked;
}

}  // namespace stiletto::profiler
