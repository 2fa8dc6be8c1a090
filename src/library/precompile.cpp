#include "library/precompile.h"

#include <cstddef>
#include <utility>
#include <vector>

#include "library/operation_state.h"
#include "runtime/fail.h"
#include "runtime/kernel.h"

namespace stiletto {
namespace {

void add_sources(const Plan& plan, std::vector<KernelSource>& sources) {
  for (KernelSource& source : plan.sources()) sources.push_back(std::move(source));
}

}  // namespace

void precompile(std::span<const Operation> operations) {
  std::vector<KernelSource> sources;
  for (const Operation& operation : operations) add_sources(*Operation::State::of(operation).plan, sources);
  precompile(sources);
}

void precompile(std::span<const Operation> operations, std::span<const GemmArguments> arguments) {
  if (arguments.size() != operations.size())
    fail(Status::invalid_argument, "precompile: there are {} operations, but {} sets of arguments; pass one for each",
         operations.size(), arguments.size());
  std::vector<KernelSource> sources;
  for (std::size_t i = 0; i < operations.size(); ++i)
    add_sources(*Operation::State::of(operations[i]).bind(arguments[i]).plan, sources);
  precompile(sources);
}

}  // namespace stiletto
