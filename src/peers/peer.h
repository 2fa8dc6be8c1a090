// Other libraries, which are loaded only to be compared with. No result of Stiletto's comes from one.
#pragma once

#include <complex>
#include <functional>
#include <optional>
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

// The nearest problem that a peer has to one that it has not.
struct StandIn {
  GemmProblem problem;
  std::string suffix = {};    // For the kernel's name.
  std::string note = {};      // It follows the peer's name: "ran ...".
  bool keeps_values = false;  // Its operands are to hold the values that the original ones stand for.
};

struct Peer {
  std::string_view flag_value;  // In --compare.
  std::string_view name;
  // Throws Status::not_supported if the peer cannot do all of `problem`, which needs no stand-in. The arguments'
  // tensors are tightly packed in the problem's layouts, and start on 256 bytes.
  PeerGemm (*plan)(const GemmProblem& problem, std::span<const GemmArguments> copies, int sm_limit);
  // Throws Status::unavailable if the peer is not installed, or not for this device.
  void (*require)(Device device) = [](Device /*device*/) {};
  // For a product that is no convolution. Nothing if it needs none, or there is none.
  std::optional<StandIn> (*stand_in)(const GemmProblem& problem) = [](const GemmProblem& /*problem*/) {
    return std::optional<StandIn>();
  };
};

extern const Peer cublas, cudnn, openblas;
inline constexpr const Peer* all[] = {&cublas, &cudnn, &openblas};

// Alpha or beta in a type of the peer's. Throws Status::not_supported if an integer cannot hold it.
class Number {
 public:
  Number(std::complex<double> value, DataType type);
  const void* data() const { return &bits_; }

 private:
  std::complex<double> bits_;
};

// The same sizes without what peers lack: scales, sparsity, orders, pieces and interleaving. Groups become a batch of
// entries of their mean size.
GemmProblem plain_problem(GemmProblem problem);

}  // namespace stiletto::peers
