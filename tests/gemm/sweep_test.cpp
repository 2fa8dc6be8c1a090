// Random problems through the public interface. sweep.h says how the environment can choose others.
#include "gemm/sweep.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <set>
#include <vector>

#include "support/backends.h"

namespace stiletto {
namespace {

constexpr std::uint64_t default_count = 320;

class Sweep : public OnEachBackend {};
RUN_ON_EACH_BACKEND(Sweep);

TEST_P(Sweep, RandomProblemsMatchTheReference) {
  sweep(GetParam(), default_count, random_case, [](const std::vector<Operation>& offered, std::uint64_t choice) {
    return std::vector{offered[choice % offered.size()]};
  });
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
