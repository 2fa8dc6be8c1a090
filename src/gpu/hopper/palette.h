// Which few kernels serve every M of one weight shape best.
#pragma once

#include <map>
#include <set>
#include <vector>

namespace stiletto::gpu {

// Plans, each as the numbers of the kernels that it needs, with its time for each of some problems. Where it cannot
// serve, that is infinite.
using PlanTimes = std::map<std::vector<int>, std::vector<double>>;

// At most `most` kernels, whose plans come as close as may be to the fastest for every problem, and closest
// for those of the greatest weights.
std::set<int> choose_palette(const PlanTimes& plans, const std::vector<double>& weights, int most);

}  // namespace stiletto::gpu
