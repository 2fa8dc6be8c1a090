// Random problems through the public interface. The environment can choose others, or a few of them:
//
//   STILETTO_SWEEP_SEED, STILETTO_SWEEP_FIRST, STILETTO_SWEEP_COUNT
//   STILETTO_SWEEP_VERBOSE=1   prints each case before it runs, and its verdict after
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <set>
#include <string>
#include <vector>

#include "gemm/random_case.h"
#include "library/precompile.h"
#include "support/backends.h"

namespace stiletto {
namespace {

constexpr std::uint64_t default_count = 320;
// A group's tensors exist at once, because kernels can be compiled ahead only for known strides and alignment.
constexpr std::uint64_t group_size = 160;

std::uint64_t setting(const char* name, std::uint64_t otherwise) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::stoull(text) : otherwise;
}

class Group {
 public:
  void add(std::uint64_t index, const RandomCase& chosen, Backend backend) {
    PlanOptions options = chosen.planning;
    options.backend = backend;
    const std::string label =
        fmt::format("case {}: {} sm_limit={} pdl={} constant_weights={}", index, describe(chosen.gemm),
                    options.sm_limit, options.pdl, options.constant_weights);
    try {
      if (Manifest(chosen.gemm.problem, options).operations().empty()) options.split_k = SplitK::automatic;
      const std::vector<Operation> offered = Manifest(chosen.gemm.problem, options).operations();
      // Without an offer, the constructor says why.
      const Operation operation =
          offered.empty() ? Operation(chosen.gemm.problem, options) : offered[chosen.operation % offered.size()];
      tensors_.emplace_back(chosen.gemm, operation.device());
      operations_.push_back(operation);
      labels_.push_back(label + " on " + operation.name());
    } catch (const Error& error) {
      ADD_FAILURE() << label << "\n  " << error.what();
    }
  }

  void compile() const {
    std::vector<GemmArguments> arguments;
    arguments.reserve(tensors_.size());
    for (const GemmTensors& tensors : tensors_) arguments.push_back(tensors.arguments());
    try {
      precompile(operations_, arguments);
    } catch (const Error& error) {
      ADD_FAILURE() << "while compiling ahead: " << error.what();  // Running the cases will tell which one it was.
    }
  }

  void run(bool verbose) {
    const auto tell = [&](const std::string& line) {
      if (!verbose) return;
      std::puts(line.c_str());
      std::fflush(stdout);  // The next kernel may never end.
    };
    for (std::size_t i = 0; i < operations_.size(); ++i) {
      tell(labels_[i]);
      try {
        const reference::Verdict verdict = tensors_[i].run_and_verify(operations_[i]);
        tell("  " + verdict.summary);
        if (!verdict.passed) ADD_FAILURE() << labels_[i] << "\n  " << verdict.summary;
      } catch (const Error& error) {
        ADD_FAILURE() << labels_[i] << "\n  " << error.what();
        // A kernel's fault spoils the context. Then this throws too, and ends the sweep.
        synchronize(operations_[i].device());
      }
    }
  }

 private:
  std::vector<std::string> labels_;
  std::vector<Operation> operations_;
  std::vector<GemmTensors> tensors_;
};

class Sweep : public OnEachBackend {};
RUN_ON_EACH_BACKEND(Sweep);

TEST_P(Sweep, RandomProblemsMatchTheReference) {
  const std::uint64_t seed = setting("STILETTO_SWEEP_SEED", 0), first = setting("STILETTO_SWEEP_FIRST", 0);
  const std::uint64_t end = first + setting("STILETTO_SWEEP_COUNT", default_count);
  for (std::uint64_t start = first; start < end; start += group_size) {
    Group group;
    for (std::uint64_t index = start; index < std::min(end, start + group_size); ++index)
      group.add(index, random_case(seed, index), GetParam());
    group.compile();
    group.run(setting("STILETTO_SWEEP_VERBOSE", 0) != 0);
  }
}

TEST(RandomCases, CoverEveryBlockShapeLayoutAndPairOfTypes) {
  std::set<std::vector<std::int64_t>> blocks, layouts, pairs, empty_axes;
  for (std::uint64_t index = 0; index < default_count; ++index) {
    const GemmProblem problem = random_case(0, index).gemm.problem;
    const std::vector sizes = {problem.m, problem.n, problem.k, problem.batch_count};
    if (const auto zero = std::ranges::find(sizes, 0); zero != sizes.end()) {
      empty_axes.insert({zero - sizes.begin()});
      continue;
    }
    const Operand &a = problem.a, &b = problem.b;
    if (a.scales && b.scales && a.scales->block.columns == 128 && b.scales->block.rows == 128)
      blocks.insert({a.scales->block.rows, b.scales->block.columns});
    if (problem.c) layouts.insert({int(a.layout), int(b.layout), int(problem.c->layout), int(problem.d.layout)});
    pairs.insert({int(a.type), int(b.type)});
  }
  EXPECT_GE(blocks.size(), 12);
  EXPECT_EQ(layouts.size(), 16);
  EXPECT_GE(pairs.size(), 10);
  EXPECT_EQ(empty_axes.size(), 4);
}

}  // namespace
}  // namespace stiletto
