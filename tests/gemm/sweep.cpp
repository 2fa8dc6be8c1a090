#include "gemm/sweep.h"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <set>
#include <string>

#include "gemm/plan_kinds.h"
#include "library/backend.h"
#include "library/precompile.h"
#include "runtime/cache.h"
#include "runtime/kernel.h"
#include "runtime/threads.h"

namespace stiletto {
namespace {

// A group's tensors exist at once, because kernels can be compiled ahead only for known strides and alignment.
constexpr std::uint64_t group_size = 160;

std::uint64_t setting(const char* name, std::uint64_t otherwise) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::stoull(text) : otherwise;
}

class Group {
 public:
  explicit Group(std::uint64_t seed) : seed_(seed) {}

  void add(std::uint64_t index, const MakeCase& make_case, Backend backend, const ChooseOperations& choose) {
    std::string label;
    try {
      RandomCase chosen = make_case(seed_, index);
      chosen.planning.backend = backend;
      label = label_of(chosen);
      if (Manifest(chosen.gemm.problem, chosen.planning).operations().empty())
        chosen.planning.split_k = SplitK::automatic;
      std::vector<Operation> offered = Manifest(chosen.gemm.problem, chosen.planning).operations();
      // It says why there is no offer.
      if (offered.empty()) offered.emplace_back(chosen.gemm.problem, chosen.planning);
      const std::vector<Operation> operations = choose(offered, chosen.operation);
      add_runs(index, chosen, operations);

      for (std::uint64_t turn = 1; turn < setting("STILETTO_SWEEP_SIZES", 1); ++turn) {
        const RandomCase other = resized(chosen, turn);
        label = label_of(other);
        offered = Manifest(other.gemm.problem, other.planning).operations();
        std::erase_if(offered, [&](const Operation& operation) {
          return std::ranges::count(operations, operation.name(), &Operation::name) == 0;
        });
        if (!offered.empty()) add_runs(index, other, offered);
      }
    } catch (const Error& error) {
      report(index, label, error.what());
    }
  }

  std::size_t problem_count() const { return tensors_.size(); }

  void compile() const {
    std::vector<Operation> operations;
    std::vector<GemmArguments> arguments;
    for (const Run& run : runs_) {
      operations.push_back(run.operation);
      arguments.push_back(run.tensors->arguments());
    }
    try {
      precompile(operations, arguments);
    } catch (const Error&) {
      // The others must not be left to compile one after another. Running a case reports its own fault.
      parallel_for(std::ssize(operations), [&](std::int64_t index) {
        EXPECT_NO_THROW(precompile({&operations[index], 1}, {&arguments[index], 1})) << "case " << runs_[index].index;
      });
    }
  }

  void run(bool verbose) {
    const auto tell = [&](const std::string& line) {
      if (!verbose) return;
      std::puts(line.c_str());
      std::fflush(stdout);  // The next kernel may never end.
    };
    for (const auto& [index, label, operation, tensors] : runs_) {
      tell(fmt::format("case {}: {}", index, label));
      try {
        const reference::Verdict verdict = tensors->run_and_verify(operation);
        tell("  " + verdict.summary);
        if (!verdict.passed) report(index, label, verdict.summary);
      } catch (const Error& error) {
        report(index, label, error.what());
        // A kernel's fault spoils the context. Then this throws too, and ends the sweep.
        synchronize(operation.device());
      }
    }
  }

 private:
  struct Run {
    std::uint64_t index;
    std::string label;
    Operation operation;
    GemmTensors* tensors;
  };

  static std::string label_of(const RandomCase& chosen) {
    return fmt::format("{} sm_limit={} pdl={} constant_weights={}", describe(chosen.gemm), chosen.planning.sm_limit,
                       chosen.planning.pdl, chosen.planning.constant_weights);
  }

  void add_runs(std::uint64_t index, const RandomCase& chosen, const std::vector<Operation>& operations) {
    GemmTensors& tensors = tensors_.emplace_back(chosen.gemm, operations.front().device());
    for (const Operation& operation : operations) {
      // Arguments that are refused would otherwise keep the whole group from being compiled ahead.
      static_cast<void>(operation.workspace_bytes(tensors.arguments()));
      runs_.push_back({index, label_of(chosen) + " on " + operation.name(), operation, &tensors});
    }
  }

  void report(std::uint64_t index, const std::string& label, const std::string& fault) const {
    const testing::TestInfo& test = *testing::UnitTest::GetInstance()->current_test_info();
    ADD_FAILURE() << fmt::format(
        "STILETTO_SWEEP_SEED={} STILETTO_SWEEP_FIRST={} STILETTO_SWEEP_COUNT=1 gemm_tests --gtest_filter={}.{}  # {}\n "
        " {}",
        seed_, index, test.test_suite_name(), test.name(), label, fault);
  }

  std::uint64_t seed_;
  std::deque<GemmTensors> tensors_;
  std::vector<Run> runs_;
};

}  // namespace

SweepRange sweep_range(std::uint64_t default_count) {
  return {setting("STILETTO_SWEEP_SEED", 0), setting("STILETTO_SWEEP_FIRST", 0),
          setting("STILETTO_SWEEP_COUNT", default_count)};
}

void sweep(Backend backend, std::uint64_t default_count, const MakeCase& make_case, const ChooseOperations& choose) {
  const auto [seed, first, count] = sweep_range(default_count);
  const std::uint64_t end = first + count;
  const std::int64_t compilations_before = compilation_count();
  std::size_t problems = 0;
  for (std::uint64_t start = first; start < end; start += group_size) {
    Group group(seed);
    for (std::uint64_t index = start; index < std::min(end, start + group_size); ++index)
      group.add(index, make_case, backend, choose);
    group.compile();
    group.run(setting("STILETTO_SWEEP_VERBOSE", 0) != 0);
    problems += group.problem_count();
  }
  fmt::print("{} problems ran, and {} kernels were compiled\n", problems, compilation_count() - compilations_before);
}

std::vector<std::shared_ptr<const Plan>> offers_for_h100(const GemmProblem& problem, PlanOptions options) {
  options.backend = Backend::cuda;
  options.tuned = false;
  return ranked_offers(Lowering(problem), options, &h100_properties()).plans;
}

void compile_ahead(const std::vector<KernelSource>& sources) {
  std::set<std::string> keys;
  for (const KernelSource& source : sources) keys.insert(cache_key(source));
  fmt::print("{} kernels\n", keys.size());
  std::fflush(stdout);
  precompile(sources);
}

std::vector<std::shared_ptr<const Plan>> plans_for_h100(const RandomCase& chosen) {
  PlanOptions options = chosen.planning;
  auto offered = offers_for_h100(chosen.gemm.problem, options);
  options.split_k = SplitK::automatic;
  if (offered.empty()) offered = offers_for_h100(chosen.gemm.problem, options);
  std::vector<std::string> names;
  for (const auto& plan : offered) names.push_back(plan->variant());
  std::vector<std::shared_ptr<const Plan>> plans;
  if (!names.empty())
    for (const std::size_t place : first_and_others(names, chosen.operation)) plans.push_back(offered[place]);
  return plans;
}

void expect_kernels_to_compile(SweepRange range, const MakeCase& make_case) {
  parallel_for(static_cast<std::int64_t>(range.count), [&](std::int64_t place) {
    const RandomCase chosen = make_case(range.seed, range.first + place);
    for (const auto& plan : plans_for_h100(chosen))
      for (const KernelSource& source : plan->sources())
        EXPECT_NO_THROW(cached_cubin(source))
            << "case " << range.first + place << ": " << describe(chosen.gemm) << " on " << plan->variant();
  });
}

}  // namespace stiletto
