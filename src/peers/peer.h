// Other libraries, which are loaded only to be compared with. No result of Stiletto's comes from one.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "stiletto/arguments.h"
#include "stiletto/problem.h"

namespace stiletto::peers {

// One of a peer's ways to run a problem.
struct Candidate {
  std::string name;
  // Queues the work on one copy of the arguments. It allocates nothing, so a graph can capture it.
  std::function<void(int copy, Stream stream)> launch;
};

struct PeerGemm {
  GemmProblem problem;  // What to verify it against: the problem that was asked, with the peer's approximations.
  std::vector<Candidate> candidates;  // Never empty.
};

struct Peer {
  std::string_view flag_value;  // In --compare.
  std::string_view name;
  // Throws Status::not_supported if the peer cannot do all of `problem`, and Status::unavailable if it is not
  // installed. The arguments' tensors are tightly packed in the problem's layouts, and start on 256 bytes.
  PeerGemm (*plan)(const GemmProblem& problem, std::span<const GemmArguments> copies, int sm_limit);
};

extern const Peer cublas;

}  // namespace stiletto::peers
