#include "profiler/peer_contender.h"

#include <algorithm>

namespace stiletto::profiler {
namespace {

const peers::Candidate& fastest(const std::vector<peers::Candidate>& candidates, const Workload& workload) {
  if (candidates.size() == 1) return candidates.front();
  std::vector<Launch> launches(candidates.size());
  std::ranges::transform(candidates, launches.begin(), &peers::Candidate::launch);
  const TimingOptions brief = {.rounds = 3, .pause_seconds = 0.005, .turn_seconds = 0.0005};
  const std::vector<Timing> timings = time_contenders(workload.device(), launches, workload.copy_count(), brief);
  return candidates[std::ranges::min_element(timings, {}, &Timing::median) - timings.begin()];
}

}  // namespace

PeerContender peer_contender(const peers::Peer& peer, const Workload& workload, PeerEpilogue epilogue, int sm_limit) {
  GemmProblem problem = workload.problem();
  GemmArguments arguments = workload.arguments();
  if (epilogue == PeerEpilogue::left_out) {
    problem.epilogue.clear();
    problem.inputs.clear();
    arguments.inputs.clear();
  }
  const peers::PeerGemm gemm = peer.plan(problem, workload.copies(), sm_limit);
  const peers::Candidate& winner = fastest(gemm.candidates, workload);
  return {winner.name, winner.launch, gemm.problem, arguments};
}

}  // namespace stiletto::profiler
