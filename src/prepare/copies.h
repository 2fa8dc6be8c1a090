// A copy as a plan of its own, from a call's A to its first output.
#pragma once

#include <memory>

#include "prepare/steps.h"
#include "stiletto/tensor.h"

namespace stiletto::prepare {

// The addresses in `copy` do not count. It is not empty, and may write whole runs as into the workspace.
std::shared_ptr<const Plan> plan_copy(Copy copy, const Site& site);

// Between views of one shape; it converts if their types differ. Of their pointers only the alignment counts.
std::shared_ptr<const Plan> plan_move(const TensorView& from, const TensorView& to, const Site& site);

}  // namespace stiletto::prepare
