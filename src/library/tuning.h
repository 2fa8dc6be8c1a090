// How tuning records change the choice of a plan.
#pragma once

#include <string>

#include "problem/plan.h"
#include "runtime/device.h"
#include "stiletto/problem.h"

namespace stiletto {

// What a record calls a device.
std::string tuning_device(const GpuProperties& card);
std::string tuning_device(Device device);

// One line for all that decides which plan is fastest. The options are checked; `any_m` only narrows the offers,
// and is no part of it.
std::string tuning_key(const GemmProblem& problem, const PlanOptions& options);

// Moves the plan that the device's record names to the front, if it is among the offers, and says whether it was. Since
// it only picks among them, it cannot break a promise that they all keep, such as batch invariance. A record is read
// once per process; one that cannot be read is reported on stderr and counts as empty.
bool prefer_tuned(Offers& offers, const GemmProblem& problem, const PlanOptions& options, const std::string& device);

}  // namespace stiletto
