// Whether one launch solves a workload.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "profiler/results.h"
#include "profiler/workload.h"
#include "stiletto/compare.h"

namespace stiletto::profiler {

struct Check {
  std::vector<Device> references = {};  // Where float64 is computed. With none the launch is only run.
  bool samples_rows = false;
  std::optional<Tolerance> tolerance = {};  // Against the rounded reference, besides the derived bound.
  // The products as a peer computes them. It may also write the other triangle.
  std::span<const GemmProblem> as_computed = {};
};

// Runs `launch` once into poisoned outputs, and enters the verdict in `row`.
void check_launch(const Launch& launch, const Workload& workload, const Check& check, Row& row);

// Replaces the first copy's outputs by the reference's, rounded once.
void solve_by_reference(const Workload& workload);

// In one piece on the host.
Tensor joined(const TensorView& view, const Pieces& pieces = {});

// Does `work`, and enters what it throws in each row that `rows` then names. Only Status::unavailable gets out. True if
// nothing was thrown.
bool attempt(const std::function<void()>& work, const std::vector<Row*>& rows);

}  // namespace stiletto::profiler
