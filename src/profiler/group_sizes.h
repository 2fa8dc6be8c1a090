#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "profiler/case.h"
#include "profiler/settings.h"

namespace stiletto::profiler {

inline constexpr std::int64_t max_groups = 65536;

// `one`, which has no sizes yet, as a list of products or as one with Groups, as the arguments of grouped_gemm say.
Case in_groups(Case one, Settings& settings);

// Throws Status::not_supported for a list, in the name of `what`.
void require_one_product(const Case& work, std::string_view what);

// What the tensor `groups` holds for groups of these sizes.
std::vector<double> group_table(Grouping kind, const std::vector<Shape>& sizes);

// 0 to count - 1, in an order that follows from the seed on every machine.
std::vector<double> permutation(std::int64_t count, std::uint64_t seed);

}  // namespace stiletto::profiler
