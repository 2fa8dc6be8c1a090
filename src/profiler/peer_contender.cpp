#include "profiler/peer_contender.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "profiler/checking.h"
#include "profiler/race.h"

namespace stiletto::profiler {
namespace {

// A peer's ways to run one product of a workload, fastest first by a brief race unless nothing is timed.
class RankedCandidates {
 public:
  RankedCandidates(const peers::Peer& peer, const Workload& workload, std::size_t product, const Options& options)
      : copies_(std::make_shared<std::vector<GemmArguments>>()) {
    for (int copy = 0; copy < workload.copy_count(); ++copy) copies_->push_back(workload.products(copy)[product]);
    gemm_ = peer.plan(workload.work().products[product], *copies_, options.planning.sm_limit);
    if (!options.times() || size() == 1) return;
    std::vector<Launch> launches(size());
    std::ranges::transform(gemm_.candidates, launches.begin(), &peers::Candidate::launch);
    const std::vector<peers::Candidate> unranked = std::exchange(gemm_.candidates, {});
    for (const Placing& placing : race(launches, workload, options.timing()))
      gemm_.candidates.push_back(unranked[placing.position]);
  }

  const GemmProblem& as_computed() const { return gemm_.problem; }
  std::size_t size() const { return gemm_.candidates.size(); }
  const peers::Candidate& operator[](std::size_t rank) const { return gemm_.candidates[std::min(rank, size() - 1)]; }

 private:
  std::shared_ptr<std::vector<GemmArguments>> copies_;  // The candidates point into them.
  peers::PeerGemm gemm_;
};

// Stops at the first rank that is right.
void try_candidates(const peers::Peer& peer, const Workload& workload, const Options& options, Contender& contender) {
  const Case& work = workload.work();
  std::vector<GemmProblem> as_computed = work.products;
  std::vector<RankedCandidates> products;
  for (std::size_t index = 0; index < as_computed.size(); ++index) {
    const bool can_be_left_out = std::min(as_computed[index].m, as_computed[index].n) == 0 &&
                                 (!products.empty() || index + 1 < as_computed.size());
    if (!can_be_left_out) as_computed[index] = products.emplace_back(peer, workload, index, options).as_computed();
  }

  Check check = {.as_computed = as_computed};
  if (!options.quick_verification) check.references = options.references_for(workload.device());
  constexpr std::size_t max_tries = 5;
  const std::size_t tries = std::min(std::ranges::max(products, {}, &RankedCandidates::size).size(), max_tries);
  Row& row = contender.row;
  for (std::size_t rank = 0; rank < tries && !row.ran_well(); ++rank) {
    row.kernel = products.front()[rank].name + (work.is_list() ? "_list" : "");
    row.note = rank == 0 ? ""
                         : fmt::format("{}'s first {} gave a wrong result", peer.name,
                                       rank == 1 ? "choice" : fmt::format("{} choices", rank));
    contender.launch = [products, rank](int copy, Stream stream) {
      for (const RankedCandidates& product : products) product[rank].launch(copy, stream);
    };
    check_launch(contender.launch, workload, check, row);
  }
}

Contender empty_contender(const peers::Peer& peer) {
  return {.row = {.provider = peer.name, .kernel = std::string(peer.flag_value)}};
}

// What a peer runs in place of a case. Its first product that has a stand-in speaks for all.
struct Substitute {
  Case work;
  std::optional<peers::StandIn> stand_in = {};
};

// The shapes of an epilogue's inputs may not suit a stand-in, and its outputs may have no room for the bare result.
Substitute bare_substitute(const peers::Peer& peer, const Case& asked) {
  Substitute bare = {{.products = asked.products, .alpha = asked.alpha, .beta = asked.beta}};
  for (GemmProblem& product : bare.work.products) {
    if (const auto stand_in = product.has_product && !product.convolution ? peer.stand_in(product) : std::nullopt) {
      product = stand_in->problem;
      if (!bare.stand_in) bare.stand_in = stand_in;
    }
    product.epilogue.clear();
    product.inputs.clear();
    product.extra_outputs.clear();
  }
  bare.work.b_is_a = asked.b_is_a && bare.work.problem().d.form.structure != Structure::general;
  return bare;
}

}  // namespace

// A peer that cannot do the epilogue still gives a bound: the bare GEMM is less work.
Contender enter_peer(const peers::Peer& peer, const Workload& workload, const Options& options) {
  peer.require(workload.device());
  const Substitute bare = bare_substitute(peer, workload.work());
  const bool has_epilogue = !workload.problem().epilogue.empty() && workload.problem().has_product;
  peers::StandIn stand_in = bare.stand_in.value_or(peers::StandIn{});
  if (bare.stand_in) {
    if (workload.work().is_list()) stand_in.note += ", and so on through the list";
    if (has_epilogue) stand_in.note += ", without the epilogue";
  } else {
    Contender fused = empty_contender(peer);
    attempt([&] { try_candidates(peer, workload, options, fused); }, {&fused.row});
    if (fused.row.ran_well() || !has_epilogue) return fused;
    stand_in.note = "ran the bare GEMM, without the epilogue: " + fused.row.note;
  }

  WorkloadOptions data = options.workload_options();
  data.copy_count = workload.copy_count();
  if (stand_in.keeps_values) data.originals = workload.products();
  Contender contender = empty_contender(peer);
  attempt(
      [&] {
        contender.own_workload = std::make_shared<const Workload>(bare.work, workload.device(), data);
        try_candidates(peer, *contender.own_workload, options, contender);
      },
      {&contender.row});
  contender.row.kernel += stand_in.suffix + (has_epilogue ? "_without_epilogue" : "");
  if (contender.row.ran_well()) contender.row.note = fmt::format("{} {}", peer.name, stand_in.note);
  return contender;
}

}  // namespace stiletto::profiler
