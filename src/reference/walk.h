// Leads through every row of every output, in bounded memory and on all cores.
//
// A reduction must be finished before a node reads it, so the nodes fall into stages. Each stage is one sweep over the
// rows, a panel of sums over K at a time. If no reduction runs down columns, a panel goes through all stages while its
// sums are in hand; otherwise a stage that needs them forms them again.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>

#include "reference/evaluator.h"

namespace stiletto::reference {

// Rows are dealt to this many workers on any machine, so that no result depends on the number of cores.
inline constexpr int worker_count = 16;

// One thread at a time uses it.
struct Worker {
  Worker(const Scene& shared_scene, int position) : scene(shared_scene), index(position) {}
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;

  const Scene& scene;
  int index;
  Evaluator<double> truth{scene};
  Evaluator<Interval> worst{scene, {.share = infinity}};
  Evaluator<Interval> likely{scene, {}, &worst}, steady{scene, {.only_steady = true}, &worst};
};

struct OutputRow {
  std::size_t output;
  std::int64_t row;
  bool has_sums;  // Whether the scene holds this row of the sums over K.
};

// Without an accumulation, a worker can give only true values. Under groups, an entry's rows are only its own.
void walk(const GemmProblem& problem, const GemmArguments& arguments, const Call& call,
          std::optional<Accumulation> accumulation, const std::function<void(Worker&, const OutputRow&)>& visit);

}  // namespace stiletto::reference
